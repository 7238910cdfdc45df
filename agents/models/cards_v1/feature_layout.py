"""The network's inputs by name. Each record is a row of float32, whatever the rules.

Seats fall into four places: the observer, its left, the seats between, and its right. The seats
between are averaged, so four players are described exactly and any other number fits.
"""

from typing import Any, TypeAlias

import numpy as np

from ohhell_env.engine.spec import Spec
from ohhell_env.engine.state import Floats
from ohhell_env.jit.kernel import kernel

PLACES = 4
Row: TypeAlias = Any  # one TABLE or MOVE record


def record_of_floats(**shapes: int | tuple[int, ...]) -> np.dtype[np.void]:
    """A shape of 0 is a single number. The width is padded to suit the matrix routines."""
    fields = np.dtype([(name, np.float32, shape or ()) for name, shape in shapes.items()])
    return np.dtype([*fields.descr, ("padding", np.float32, (-width_of(fields) % 16 or 16,))])


def width_of(record: np.dtype[np.void]) -> int:
    return record.itemsize // 4


def blank_rows(count: int, record: np.dtype[np.void]) -> Floats:
    """A matrix of zeros, which `.view(record)` turns into a column of records."""
    return np.zeros((count, width_of(record)), np.float32)


TABLE = record_of_floats(
    # The rules and the round
    phase=4,
    players=2,
    size=9,
    cards_left=9,
    no_trump=0,
    inversion=0,
    hook=0,
    cancel=0,
    extra_decks=0,
    dealt_share=0,  # of the unseen cards
    carried=0,
    sample_payoffs=5,
    # The table as a whole
    surplus=9,  # tricks wanted less tricks left, one-hot and as a number
    bids_to_come=0,
    after_me=3,  # seats yet to play to this trick: all, hungry ones, satisfied ones
    leads=0,
    plays_last=0,
    trump_led=0,
    trumped=0,
    best_card_holds=3,
    winner_need=4,
    unseen_trumps=0,
    # The observer's hand
    trump_length=7,
    side_lengths=5,
    estimate=0,  # of the tricks in it
    further_payoffs=5,
    # Each place
    bid=(PLACES, 5),
    bid_share=PLACES,
    need=(PLACES, 6),
    need_share=PLACES,
    needs_all=PLACES,
    cannot_make=PLACES,
    next_trick_pays=PLACES,
    at_stake=PLACES,
    dealer=PLACES,
    declarer=PLACES,
    has_played=PLACES,
    winning=PLACES,
    trumps_played=PLACES,
    likely_trumps=PLACES - 1,
    has_trump=PLACES - 1,
    likely_tops=PLACES - 1,
    likely_lows=PLACES - 1,
    void_in_led=PLACES - 1,
)

_CARD_FIELDS: dict[str, int | tuple[int, ...]] = {
    "is_card": 0,
    "trump": 0,
    "height": 0,
    "unseen_above": 5,  # one-hot up to three, and as a number
    "unseen_below": 2,
    "unseen_copies": 0,
    # The rest of its suit in the hand
    "length": 0,
    "singleton": 0,
    "mine_above": 2,
    "mine_below": 2,
    "lowest_height": 0,
    "highest_height": 0,
    # In this trick
    "legal": 0,
    "follows": 0,
    "takes_lead": 0,
    "wanted": 2,  # takes the lead when a trick is needed, and when none is
    "wins_now": 3,  # if the others try to win, try to lose, or play for their bids
    # If it were led, against each other place
    "wins_if_led": 3,
    "can_cover": PLACES - 1,
    "must_cover": PLACES - 1,
    "void": PLACES - 1,
    "can_trump": PLACES - 1,
    "likely_length": PLACES - 1,
}
CARD_WIDTH = width_of(record_of_floats(**_CARD_FIELDS))

MOVE = record_of_floats(
    **_CARD_FIELDS,
    is_bid=0,
    bid=9,
    bid_share=0,
    over_estimate=2,
    total=3,  # of the bids with this one, against the hand size
    payoffs=5,  # for two tricks under to two over
    chance_made=0,
    likely_payoff=0,
    repeats=0,  # the first pass's bid
    call=3,  # a suit, no trump, inversion
    call_length=2,
    call_strength=2,
)


@kernel
def place_of(spec: Spec, seat: int) -> int:
    return seat if seat < 2 else 3 if seat == spec.players - 1 else 2


@kernel
def share_of(spec: Spec, seat: int) -> float:
    """A seat's weight within its place."""
    return 1 / (spec.players - 3) if place_of(spec, seat) == 2 else 1.0
