"""Each seat's reward when a round ends."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ohhell_env.engine import Doubles, Floats, Integers, Spec, State
from ohhell_env.engine.moves import is_last_round, round_points
from ohhell_env.jit.kernel import inlined, kernel

REWARDS = ("points", "relative", "win")
_POINTS, _RELATIVE, _WIN = range(len(REWARDS))


@inlined
def margin(points: Any, total: Any, players: int) -> Any:
    """A seat's points less the mean of the others'. NumPy's arrays and kernels can both call it."""
    return (points * players - total) / (players - 1)


@kernel
def write_rewards(spec: Spec, game: State, kind: int, out: Floats) -> None:
    """`kind` indexes `REWARDS`, and `out` has a place for each seat."""
    total = 0
    for seat in range(spec.players):
        total += round_points(spec, game, seat)
    for seat in range(spec.players):
        points = round_points(spec, game, seat)
        if kind == _POINTS:
            out[seat] = points
        elif kind == _RELATIVE:
            out[seat] = margin(points, total, spec.players)
        else:
            out[seat] = is_last_round(spec, game) * win_share(game.scores, spec.players, seat)


@kernel
def win_share(scores: Integers, players: int, seat: int) -> float:
    """Equal totals share the win."""
    leads, leaders = True, 0
    for other in range(players):
        leads &= scores[seat] >= scores[other]
        leaders += scores[seat] == scores[other]
    return leads / leaders


def win_shares(scores: ArrayLike) -> Doubles:
    """Each seat's `win_share`, for final scores whose last axis is the seats."""
    leads = np.equal(scores, np.max(scores, axis=-1, keepdims=True))
    return np.asarray(leads / leads.sum(axis=-1, keepdims=True))
