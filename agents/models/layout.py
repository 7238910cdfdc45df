"""What rows of features are built from, on one scale for any rules. Frozen models depend on it."""

import functools
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ohhell_env import Rules, layout_of
from ohhell_env.cards import ALL_RANKS, RANKS
from ohhell_env.engine import Floats, Spec, State
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import INVERSION
from ohhell_env.jit.kernel import kernel
from ohhell_env.observation import SCORE_SCALE

PLACES = 4
Row: TypeAlias = Any  # one record of floats


def record_of(**shapes: int | tuple[int, ...]) -> np.dtype[np.void]:
    """Fields of float32, where a shape of 0 is one number. It is padded to suit the layers."""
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
def height(spec: Spec, view: State, card: int) -> float:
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


STANDINGS_WIDTH = 8


def game_unit(rules: Rules) -> float:
    """About what a made bid is worth, in the rounds that pay most."""
    return float(payoffs_of(rules).unit.max())


def describe_standings(rules: Rules, observations: Floats) -> Floats:
    """The rounds that are left, and the observer's leads against what those rounds can change."""
    slices, rounds = layout_of(rules).slices, len(rules.hand_sizes)
    share_left, scores = 1 - observations[:, slices["round"]], observations[:, slices["scores"]]
    spread = np.sqrt(share_left * rounds)
    leads = (scores[:, :1] - scores[:, 1:]) * (SCORE_SCALE / game_unit(rules)) / spread
    closest = np.sort(leads, axis=1)[:, [0, min(1, rules.players - 2)]]
    of_note = np.hstack([closest, leads[:, [0, -1]], leads.mean(1, keepdims=True)])
    chance = 1 / (1 + np.exp(-2 * leads.clip(-20, 20)).sum(1, keepdims=True))  # a rough one, to win
    return np.hstack([2 * share_left, 1 / spread, 2 * np.tanh(of_note), 2 * chance], dtype="f4")
