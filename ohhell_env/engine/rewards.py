"""What each seat is paid when a round ends."""

from typing import Any

from numba.extending import register_jitable

from ohhell_env.engine.moves import is_last_round, round_points
from ohhell_env.engine.spec import Spec
from ohhell_env.engine.state import Floats, GameRecord
from ohhell_env.jit.kernel import kernel

REWARDS = ("points", "relative", "win")
_POINTS, _RELATIVE, _WIN = range(len(REWARDS))


@register_jitable
def margin(points: Any, total: Any, players: int) -> Any:
    """A seat's points less the mean of the others'. NumPy's arrays and kernels can both call it."""
    return (points * players - total) / (players - 1)


@kernel
def write_rewards(spec: Spec, game: GameRecord, kind: int, out: Floats) -> None:
    """`kind` indexes `REWARDS`, and `out` has a place for each seat."""
    total, best, leaders = 0, game.scores[0], 0
    for seat in range(spec.players):
        total += round_points(spec, game, seat)
        best = max(best, game.scores[seat])
    for seat in range(spec.players):
        leaders += game.scores[seat] == best
    for seat in range(spec.players):
        points = round_points(spec, game, seat)
        if kind == _POINTS:
            out[seat] = points
        elif kind == _RELATIVE:
            out[seat] = margin(points, total, spec.players)
        else:
            out[seat] = (is_last_round(spec, game) and game.scores[seat] == best) / leaders
