"""What a round pays. The engine gets every scoring, named or a user's own, as a table."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ohhell_env.errors import OhHellError, in_range, quoted

ScoringFunction: TypeAlias = Callable[[int, int, int], int]
ScoreTable: TypeAlias = tuple[tuple[tuple[int, ...], ...], ...]  # [hand_size - 1][bid][tricks]

SCORINGS = ("exact", "basic", "progressive", "penalty")
MAX_POINTS = 10_000  # a round's limit keeps a whole game's score exact in a float32 observation


def named_scoring(name: str, zero_multiplier: int) -> ScoringFunction:
    """One of `SCORINGS` as a function of bid, tricks and hand size."""

    def points(bid: int, tricks: int, hand_size: int) -> int:
        if tricks != bid:
            return {"exact": 0, "penalty": -abs(tricks - bid)}.get(name, tricks)
        if name == "progressive":
            return 10 + bid**2 if bid else zero_multiplier * hand_size
        return 10 + bid

    return points


def tabulate(function: ScoringFunction, peak: int) -> ScoreTable:
    """Calls a scoring function once for each outcome of each hand size up to `peak`."""

    def points(bid: int, tricks: int, size: int) -> int:
        case = f"scoring for bid {bid}, {tricks} tricks and hand size {size}"
        try:
            value = function(bid, tricks, size)
        except Exception as error:
            raise OhHellError(f"{case} failed: {error!r}") from error
        return in_range(case, value, -MAX_POINTS, MAX_POINTS)

    return tuple(
        tuple(
            tuple(points(bid, tricks, size) for tricks in range(size + 1))
            for bid in range(size + 1)
        )
        for size in range(1, peak + 1)
    )


def checked_table(table: Any, peak: int) -> ScoreTable:
    """Checks a saved table, and cuts it to the hand sizes up to `peak`."""
    if not isinstance(table, Sequence):
        raise OhHellError(
            f"scoring must be one of {', '.join(SCORINGS)}, two formulas, a function or a "
            f"table, not {quoted(table)}"
        )
    if len(table) < peak:
        raise OhHellError(
            f"scoring has points for hands of up to {len(table)} cards, "
            f"but hand_sizes goes up to {peak}"
        )
    for size, rows in enumerate(table[:peak], start=1):
        if not (_has_length(rows, size + 1) and all(_has_length(row, size + 1) for row in rows)):
            raise OhHellError(
                f"scoring for hand size {size} must be {size + 1} rows (bids) "
                f"of {size + 1} points (tricks)"
            )
    return tabulate(lambda bid, tricks, size: table[size - 1][bid][tricks], peak)


def _has_length(value: object, length: int) -> bool:
    return isinstance(value, Sequence) and len(value) == length
