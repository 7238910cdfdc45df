"""What every row of features is built from. Frozen models depend on these values.

Seats fall into four places: the observer, its left, the seats between, and its right. The seats
between are averaged, so four players are described exactly and any other number fits.
"""

from typing import Any, TypeAlias

import numpy as np

from ohhell_env.cards import ALL_RANKS, RANKS
from ohhell_env.engine.spec import Spec
from ohhell_env.engine.state import INVERSION, GameRecord
from ohhell_env.jit.kernel import kernel

PLACES = 4
Row: TypeAlias = Any  # one record of floats


def record_of_floats(**shapes: int | tuple[int, ...]) -> np.dtype[np.void]:
    """A shape of 0 is a single number. The width is padded to suit the matrix routines."""
    fields = np.dtype([(name, np.float32, shape or ()) for name, shape in shapes.items()])
    return np.dtype([*fields.descr, ("padding", np.float32, (-width_of(fields) % 16 or 16,))])


def width_of(record: np.dtype[np.void]) -> int:
    return record.itemsize // 4


@kernel
def place_of(spec: Spec, seat: int) -> int:
    return seat if seat < 2 else 3 if seat == spec.players - 1 else 2


@kernel
def share_of(spec: Spec, seat: int) -> float:
    """A seat's weight within its place."""
    return 1 / (spec.players - 3) if place_of(spec, seat) == 2 else 1.0


@kernel
def height(spec: Spec, view: GameRecord, card: int) -> float:
    """A card's rank from 0 for the lowest to 1 for the ace, with no gap for ranks not in play."""
    length = spec.ranks
    if length < ALL_RANKS:  # a short pack
        place = card % length
        return float((length - 1 - place if view.trump == INVERSION else place) / (length - 1))
    rank = spec.rank[view.trump, card]
    missing = len(RANKS) - length
    if rank > (3 if view.trump == INVERSION else length - 4):
        rank = max(rank - missing, 3)
    return float(rank / (length - 1))
