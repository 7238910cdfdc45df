"""Decides who sits where in each rollout: the rules, how many tables, and any opponents."""

import copy
import math
import warnings

import numpy as np
from torch import nn

from ohhell_agents.core.agent import Agent, is_program
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.evaluation.lineup import name_of
from ohhell_agents.loading import AgentLike, load
from ohhell_agents.models.agent import PolicyAgent, policy_agent
from ohhell_agents.models.base import Model
from ohhell_agents.runtime.imports import import_path
from ohhell_agents.scripted.amateur_v1 import AmateurAgent
from ohhell_agents.scripted.random_agent import RandomAgent
from ohhell_agents.scripted.styles_v1 import SecretStyle
from ohhell_agents.training.config import PAST, Settings
from ohhell_agents.training.mix import mixed_rules
from ohhell_agents.training.rollout import Tables
from ohhell_agents.training.rounds import Rounds
from ohhell_agents.training.run_folder import kept_opponents
from ohhell_env import Rules

POOL_SIZE = 8
SNAPSHOTS = 20  # evenly spaced over the budget
_LEAST_RULE_SETS, _STEPS_A_RULE_SET = 8, 4096  # in each batch of a mix
_CHOICE_SHARE = 0.65  # about this share of cards are a real choice


class Matchmaker:
    """Seats one rank's part of each batch."""

    def __init__(self, settings: Settings, model: Model, ranks: int) -> None:
        self._settings, self._model, self._ranks = settings, model, ranks
        self._rules, self._agents = settings.fixed_rules, kept_opponents(settings)
        places = POOL_SIZE if PAST in self._agents else 0
        self._past = [copy.deepcopy(model).eval() for _ in range(places)]
        self.pool = nn.ModuleList(earlier.network for earlier in self._past)
        self._loaded = [
            None if agent == PAST else load(agent, self._rules or Rules(), settings.seed)
            for agent in self._agents
        ]

    @property
    def users_agents(self) -> dict[str, Agent]:
        """The opponents that may keep something from one rollout to the next, by a name each."""
        return {
            f"opponent {index} ({import_path(agent)})": agent
            for index, agent in enumerate(self._loaded)
            if agent is not None and not _is_ours(agent)
        }

    def warm_up(self, rules: Rules) -> None:
        """Has each of our own opponents play a round, so that its kernels are compiled."""
        longest = np.argmax(rules.hand_sizes, keepdims=True)
        for name, agent in zip(self._agents, self._loaded, strict=True):
            if _is_ours(agent) and isinstance(name, str) and not is_program(name):
                Rounds(rules, longest, 0, entrants=[Entrant(name_of(name), agent)], seating=0)

    def keep(self, snapshot: int) -> None:
        """Puts the current policy in the pool, in place of the oldest."""
        if self.pool:
            state = copy.deepcopy(self._model.network.state_dict())  # extra state would be shared
            self.pool[snapshot % POOL_SIZE].load_state_dict(state)

    def seat(self, random: np.random.Generator) -> list[Tables]:
        """The tables of one rollout, with a group for self-play and one for opponents."""
        settings, agents = self._settings, self._agents
        share = settings.opponent_share if agents else 0.0
        draws = max(_LEAST_RULE_SETS, settings.batch // _STEPS_A_RULE_SET)
        rule_sets = (
            [self._rules]
            if self._rules
            else [mixed_rules(random) for _ in range(math.ceil(draws / self._ranks))]
        )
        groups = []

        def add(rules: Rules, count: float, *opponents: Entrant) -> None:
            seed, pool = int(random.integers(2**63)), (opponents, settings.opponent_weights)
            episodes = settings.whole_games, self._model.memory_size > 0
            groups.append(Tables(rules, math.ceil(count), settings.reward, seed, *pool, *episodes))

        for rules in rule_sets:
            choices_each = 1 + _CHOICE_SHARE * (np.mean(rules.hand_sizes) - 1)
            choices_each *= len(rules.hand_sizes) if settings.whole_games else 1
            learners = share + (1 - share) * rules.players
            tables = settings.batch / self._ranks / len(rule_sets) / (choices_each * learners)
            if share < 1:
                add(rules, tables * (1 - share))
            if opponents := [
                Entrant(name_of(agent), self._opponent(agent, loaded, rules, random))
                for agent, loaded in zip(agents, self._loaded, strict=True)
            ]:
                add(rules, tables * share, *opponents)
        return groups

    def _opponent(
        self, agent: AgentLike, loaded: Agent | None, rules: Rules, random: np.random.Generator
    ) -> Agent:
        """Our own agents get a new seed, since a checkpoint would not restore their generators."""
        seed = int(random.integers(2**63))
        if loaded is None:
            earlier = self._past[random.integers(POOL_SIZE)]
            return policy_agent(earlier.policy(rules), rules, seed, 1)
        if self._rules and isinstance(loaded, PolicyAgent) and _is_ours(loaded):
            return policy_agent(loaded.policy, rules, seed, loaded.temperature)
        if type(loaded) in (RandomAgent, AmateurAgent, SecretStyle):
            return type(loaded)(rules, seed)  # type: ignore[call-arg]
        if self._rules:
            return loaded
        with warnings.catch_warnings(action="ignore"):  # a mix is bound to hold other rules
            return load(agent, rules, seed)


def _is_ours(agent: object) -> bool:
    return type(agent).__module__.startswith("ohhell_agents.")
