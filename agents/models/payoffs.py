"""Pay-offs on a common scale, so that one network can play under any scoring."""

import functools
from typing import NamedTuple

import numpy as np

from ohhell_env import Rules
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import Floats

_LIMIT = 4  # far-fetched bids can pay many times the usual range


class Payoffs(NamedTuple):
    table: Floats  # [hand size, bid, tricks], about -0.5 to 0.5 for likely outcomes
    unit: Floats  # [hand size]: the points that one unit stands for


@functools.lru_cache(maxsize=256)
def payoffs_of(rules: Rules) -> Payoffs:
    points = spec_of(rules)[0]["points"]
    table, unit = np.zeros(points.shape, np.float32), np.ones(len(points), np.float32)
    for size in set(rules.hand_sizes):
        likely = min(size, size // rules.players + 2) + 1
        usual, every = points[size, :likely, :likely], points[size, : size + 1, : size + 1]
        unit[size] = np.ptp(usual) or np.ptp(every) or 1
        table[size] = np.clip((points[size] - usual.mean()) / unit[size], -_LIMIT, _LIMIT)
    return Payoffs(table, unit)
