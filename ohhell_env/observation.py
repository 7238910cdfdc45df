"""The layout of an observation: what one seat may know, as named slices of a flat vector.

Seats are relative: 0 is the observer and 1 is the seat on its left.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ohhell_env.actions import TRUMPS
from ohhell_env.cards import JOKER_SUIT
from ohhell_env.rules import Rules, once_for_each

# Policy files record this. It changes when any value of any observation does.
OBSERVATION_VERSION = 1

PHASES = ("bid", "trump", "rebid", "play")
SCORE_SCALE = 100


class Slice(NamedTuple):
    shape: tuple[int, ...]
    low: float = 0.0
    high: float = 1.0


class Layout:
    """Where each named part lies in an observation, and the bounds of its values."""

    def __init__(self, rules: Rules) -> None:
        self.parts = _parts(rules)
        parts = self.parts.values()
        sizes = [math.prod(part.shape) for part in parts]
        edges = itertools.pairwise(itertools.accumulate(sizes, initial=0))
        self.slices = dict(zip(self.parts, itertools.starmap(slice, edges), strict=True))
        self.size = sum(sizes)
        self.low = np.repeat([part.low for part in parts], sizes).astype(np.float32)
        self.high = np.repeat([part.high for part in parts], sizes).astype(np.float32)
        # The full state is seat 0's observation followed by the other seats' hands.
        hidden = (rules.players - 1) * len(rules.pack)
        self.state_size = self.size + hidden
        self.state_low = np.pad(self.low, (0, hidden))
        self.state_high = np.pad(self.high, (0, hidden), constant_values=rules.decks)

    def split(self, observation: NDArray[np.float32]) -> dict[str, NDArray[np.float32]]:
        """Views of each part of one observation, or of a batch, in the part's own shape."""
        batch = observation.shape[:-1]
        return {
            name: observation[..., self.slices[name]].reshape(*batch, *part.shape)
            for name, part in self.parts.items()
        }


@once_for_each
def layout_of(rules: Rules) -> Layout:
    """The size and the parts of a rule set's observations."""
    return Layout(rules)


def _parts(rules: Rules) -> dict[str, Slice]:
    players, peak, cards = rules.players, rules.peak, rules.pack
    suits = rules.suits + any(card.suit == JOKER_SUIT for card in cards)
    copies = Slice((len(cards),), high=rules.decks)
    points = {size: np.array(table) for size, table in rules.outcomes().items()}
    lowest = sum(points[size].min(initial=0) for size in rules.hand_sizes)
    highest = sum(points[size].max(initial=1) for size in rules.hand_sizes)
    return {
        "phase": Slice((len(PHASES),)),
        "round": Slice((1,)),
        "hand_size": Slice((peak,)),
        "scores": Slice((players,), lowest / SCORE_SCALE, highest / SCORE_SCALE),
        "dealer": Slice((players,)),
        "leader": Slice((players,)),
        "turn": Slice((players,)),
        "trump": Slice((len(TRUMPS),)),
        "first_bids": Slice((players if rules.trump == "auction" else 0, peak + 1)),
        "bids": Slice((players, peak + 1)),
        "tricks": Slice((players,)),
        "carried": Slice((int(rules.duplicates == "cancel" and rules.decks > 1),)),
        "voids": Slice((players, suits)),
        "hand": copies,
        "shown": Slice((len(cards) if "turn-up" in rules.trump_rotation else 0,)),
        "trick": copies,
        "played": copies,
        "log_cards": Slice((players * peak,)),
        "log_seats": Slice((players * peak,)),
    }
