"""Decides who sits where for each batch: the rules, how many tables, and any opponents."""

import copy
import math
import warnings

import numpy as np
from torch import nn

from ohhell_agents.agent import Agent
from ohhell_agents.arena import Entrant
from ohhell_agents.loading import load
from ohhell_agents.policy.agent import PolicyAgent
from ohhell_agents.policy.network import Network
from ohhell_agents.training.mix import random_rules
from ohhell_agents.training.rollout import Seating
from ohhell_agents.training.settings import PAST, Settings
from ohhell_env import Rules

POOL_SIZE = 8
_MIXED_RULE_SETS = 8  # in each batch
_CHOICE_SHARE = 0.65  # about this share of cards are a real choice


class Host:
    def __init__(self, settings: Settings, network: Network) -> None:
        self._settings, self._network = settings, network
        self._rules = settings.fixed_rules
        places = POOL_SIZE if PAST in settings.opponents else 0
        self.pool = nn.ModuleList(copy.deepcopy(network) for _ in range(places))
        rules = self._rules or Rules()
        self._loaded = {
            name: load(name, rules, settings.seed) for name in settings.opponents if name != PAST
        }

    def remember(self, snapshot: int) -> None:
        """Puts the current policy in the pool, in place of the oldest."""
        if self.pool:
            self.pool[snapshot % POOL_SIZE].load_state_dict(self._network.state_dict())

    def seatings(self, random: np.random.Generator) -> list[Seating]:
        names = self._settings.opponents
        share = self._settings.opponent_share if names else 0.0
        rule_sets = (
            [self._rules]
            if self._rules
            else [random_rules(random) for _ in range(_MIXED_RULE_SETS)]
        )
        seatings = []
        for rules in rule_sets:
            choices_each = 1 + _CHOICE_SHARE * (np.mean(rules.hand_sizes) - 1)
            learners = share + (1 - share) * rules.players
            tables = self._settings.batch_size / len(rule_sets) / (choices_each * learners)
            if share < 1:
                seatings.append(Seating(rules, math.ceil(tables * (1 - share))))
            for name in names:
                opponent = Entrant(name, self._opponent(name, rules, random))
                seatings.append(Seating(rules, math.ceil(tables * share / len(names)), opponent))
        return seatings

    def _opponent(self, name: str, rules: Rules, random: np.random.Generator) -> Agent:
        seed = int(random.integers(2**63))
        if name == PAST:
            earlier = self.pool[int(random.integers(POOL_SIZE))]
            assert isinstance(earlier, Network)
            return PolicyAgent(earlier, rules, seed, temperature=1)
        # `random` has a generator of its own, which a checkpoint would not restore.
        if self._rules and name != "random":
            return self._loaded[name]
        with warnings.catch_warnings(action="ignore"):  # a mix is bound to hold other rules
            return load(name, rules, seed)
