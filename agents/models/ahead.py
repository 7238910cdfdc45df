"""Starts compiling a card model's kernels on spare cores, while the rest of a program loads."""

from functools import partial

import numpy as np

from ohhell_agents.models.cards_v1.beliefs import TELL_CLASSES, new_belief, tally_tells
from ohhell_agents.models.cards_v1.open_hands import describe_open_hands
from ohhell_agents.models.compiled import CompiledPolicy
from ohhell_env import Rules
from ohhell_env.engine.ahead import compile_ahead
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import new_games


def compile_features(policy: type[CompiledPolicy], training: bool) -> None:
    rules, none, factors = Rules(), new_games(0), np.ones(TELL_CLASSES, np.float32)
    calls = [partial(policy.kernels[0], *policy.no_views())]
    if training:
        scratch, tally = new_belief(), np.zeros((2, TELL_CLASSES), np.float32)
        calls += [
            partial(tally_tells, spec_of(rules), none, none, factors, scratch, tally),
            partial(describe_open_hands, rules, none),
        ]
    compile_ahead(*calls)
