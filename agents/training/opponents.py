"""Decides who sits where in each batch: the rules, how many tables, and any opponents."""

import copy
import math
from collections.abc import Sequence

import numpy as np
from torch import nn

from ohhell_agents.core.agent import Agent
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.evaluation.lineup import may_copy
from ohhell_agents.loading import AgentSpec
from ohhell_agents.models.agent import policy_agent
from ohhell_agents.models.base import Model
from ohhell_agents.runtime.imports import import_path
from ohhell_agents.training.mix import mixed_rules
from ohhell_agents.training.ranks import World
from ohhell_agents.training.rollout import Episodes
from ohhell_agents.training.settings import PAST, Settings, choices_a_round
from ohhell_env import Rules
from ohhell_env.actions import TRUMPS
from ohhell_env.engine.state import MAX_KINDS, MAX_MOVES

_MOST_ACTIONS = MAX_KINDS + MAX_MOVES + len(TRUMPS)  # under any rules of a mix
_POOL_SIZE, _SNAPSHOTS = 8, 20  # the snapshots are evenly spaced over the budget
_LEAST_RULE_SETS, _STEPS_A_RULE_SET = 8, 4096  # in each batch of a mix


class Matchmaker:
    """Seats one rank's part of each batch. Among `opponents`, None is the run's own past."""

    def __init__(
        self, settings: Settings, opponents: Sequence[AgentSpec | None], model: Model, world: World
    ) -> None:
        self._settings, self._specs = settings, opponents
        self._model, self._ranks = model, world.size
        self._rules = rules = settings.fixed_rules
        self.actions = 0 if rules else _MOST_ACTIONS  # the width that masks are padded to
        self.names = [PAST if spec is None else str(spec) for spec in opponents]
        self._past = [copy.deepcopy(model).eval() for _ in range(_POOL_SIZE * (None in opponents))]
        self.pool = nn.ModuleList(earlier.network for earlier in self._past)
        warn = rules is not None and world.rank == 0  # a mix is bound to hold other rules
        self._loaded = [
            None if spec is None else spec.load(rules or Rules(), settings.seed, warn=warn)
            for spec in opponents
        ]
        # These may keep something from one batch to the next, which a checkpoint must hold.
        self.stateful_agents = {
            f"opponent {index} ({import_path(agent)})": agent
            for index, agent in enumerate(self._loaded)
            if agent is not None and not may_copy(agent)
        }

    def take_snapshots(self, before: float, progress: float) -> None:
        """For each mark that a batch has passed, the policy takes the place of the oldest."""
        marks = range(int(before * _SNAPSHOTS), int(progress * _SNAPSHOTS))
        for mark in marks if self.pool else ():
            state = copy.deepcopy(self._model.network.state_dict())  # extra state would be shared
            self.pool[mark % _POOL_SIZE].load_state_dict(state)

    def seat(self, random: np.random.Generator, progress: float) -> list[Episodes]:
        """The tables of one rollout, with a group for self-play and one for opponents."""
        settings, groups, indices = self._settings, [], range(len(self.names))
        share = settings.opponent_share if self._specs else 0.0

        def add(rules: Rules, count: float, *opponents: Entrant) -> None:
            deals = rules, math.ceil(count), settings.reward, int(random.integers(2**63))
            kind = settings.whole_games, self._model.memory_size > 0, self.actions
            groups.append(Episodes(*deals, opponents, settings.opponent_weights, *kind))

        for rules, tables in self.tables(random, share):
            if share < 1:
                add(rules, tables * (1 - share))
            if share > 0:
                agents = (self._opponent(n, rules, random, progress) for n in indices)
                add(rules, tables * share, *map(Entrant, self.names, agents))
        return groups

    def tables(self, random: np.random.Generator, share: float) -> list[tuple[Rules, float]]:
        """How many for each rule set of a batch, with opponents at that share of them."""
        batch, tables = self._settings.batch, []
        draws = math.ceil(max(_LEAST_RULE_SETS, batch // _STEPS_A_RULE_SET) / self._ranks)
        rule_sets = [self._rules] if self._rules else [mixed_rules(random) for _ in range(draws)]
        for rules in rule_sets:
            rounds = len(rules.hand_sizes) if self._settings.whole_games else 1
            choices = choices_a_round(rules) * rounds * (share + (1 - share) * rules.players)
            tables.append((rules, batch / self._ranks / len(rule_sets) / choices))
        return tables

    def _opponent(
        self, index: int, rules: Rules, random: np.random.Generator, progress: float
    ) -> Agent:
        """It is seeded for each batch, so that a resumed run repeats an unbroken one."""
        spec, agent, seed = self._specs[index], self._loaded[index], int(random.integers(2**63))
        if spec is None or agent is None:
            taken = min(max(int(progress * _SNAPSHOTS), 1), _POOL_SIZE)
            return policy_agent(self._past[random.integers(taken)].policy(rules), rules, seed, 1)
        if not self._rules or spec.name.family == "amateur":  # whose habits follow from its seed
            return spec.load(rules, seed, warn=False)
        if may_copy(agent):
            Entrant(str(spec), agent).reseed(seed)
        return agent
