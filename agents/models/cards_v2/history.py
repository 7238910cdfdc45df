"""What `cards-v1` leaves out: how each opponent has bid and played, move by move."""

from typing import Any

from ohhell_agents.models.cards_v1.beliefs import Belief, height
from ohhell_agents.models.cards_v1.feature_layout import (
    PLACES,
    Row,
    place_of,
    record_of_floats,
    share_of,
)
from ohhell_env.engine.bidding import has_hook
from ohhell_env.engine.kernel import kernel
from ohhell_env.engine.spec import Spec
from ohhell_env.engine.state import NOTHING, SUIT_COUNT, Floats, GameRecord
from ohhell_env.engine.tricks import trump_suit, winning_play

_RECENT = 4  # plays of each opponent
_PLAY, _SUIT = 12, 9  # numbers for one play, and for one opponent's plays in one suit

TABLE_HISTORY = record_of_floats(
    must_trump=0,
    hidden_bids=0,
    pack=2,  # the ranks and the suits that a short pack lacks
    shown_height=0,
    bid_context=(PLACES - 1, 3),  # the bids before its own, and the hook just above or below
    recent=(PLACES - 1, _RECENT, _PLAY),  # the latest first
)
CARD_HISTORY = record_of_floats(
    suit=(PLACES - 1, _SUIT),  # each opponent's plays in this card's suit
    unseen_in_suit=0,
    gaps=2,  # unseen cards between this one and the next above and below it in the hand
)
SUITS_SHAPE = (SUIT_COUNT, PLACES - 1, _SUIT)


@kernel
def describe_history(spec: Spec, view: GameRecord, belief: Belief, suits: Floats, row: Row) -> None:
    """Also fills `suits`, which `describe_card_history` takes each card's part of."""
    row.must_trump, row.hidden_bids = spec.must_trump, spec.simultaneous
    row.pack[0], row.pack[1] = (13 - spec.ranks) / 6, max(4 - spec.suits, 0) / 2
    if view.shown != NOTHING:
        row.shown_height = height(spec, view, view.shown)
    _describe_bids(spec, view, row)
    for suit in range(SUIT_COUNT):
        for place in range(PLACES - 1):
            for index in range(_SUIT):
                suits[suit, place, index] = 0
    for seat in range(spec.players):
        belief.tricks[seat] = 0
    for play in range(view.plays):
        trick, seat = play // spec.players, view.log_seats[play]
        if trick > 0 and play % spec.players == 0 and view.winners[trick - 1] != NOTHING:
            belief.tricks[view.winners[trick - 1]] += 1
        if seat != 0:
            _describe_play(spec, view, belief, play, suits, row)


@kernel
def _describe_bids(spec: Spec, view: GameRecord, row: Row) -> None:
    total = 0
    for earlier in range(spec.players):
        seat = (view.dealer + 1 + earlier) % spec.players
        bid = view.bids[seat]
        if bid != NOTHING and seat != 0:
            out, share = row.bid_context[place_of(spec, seat) - 1], share_of(spec, seat)
            out[0] += share * max(-2, min((total - earlier * view.size / spec.players) / 2, 2))
            if seat == view.dealer and has_hook(spec, view):
                out[1] += share * (view.size - total == bid + 1)
                out[2] += share * (view.size - total == bid - 1)
        total += max(bid, 0)


@kernel
def _describe_play(
    spec: Spec, view: GameRecord, belief: Belief, play: int, suits: Floats, row: Row
) -> None:
    seat, card, trick = view.log_seats[play], view.log_cards[play], play // spec.players
    place, share, start = place_of(spec, seat) - 1, share_of(spec, seat), trick * spec.players
    suit, level = spec.suit[view.trump, card], height(spec, view, card)
    leads, need = play == start, view.bids[seat] - belief.tricks[seat]
    follows = not leads and suit == spec.suit[view.trump, view.log_cards[start]]
    takes_lead = not leads and winning_play(spec, view, start, play + 1) == play
    # The unseen cards on either side of it are those that the seat could have played instead.
    below = (belief.place[card] - belief.suit_start[suit]) / 6 / spec.decks
    above = (belief.suit_start[suit + 1] - belief.place[card]) / 6 / spec.decks

    out = suits[suit, place]
    out[0] += share / 2
    keep = 1 - share  # the rest describe the latest play
    out[1], out[2] = keep * out[1] + share * below, keep * out[2] + share * above
    out[3], out[4] = keep * out[3] + share * leads, keep * out[4] + share * takes_lead
    out[5] = keep * out[5] + share * (not leads and not follows)
    out[6], out[7] = keep * out[6] + share * (need > 0), keep * out[7] + share * (need == 0)

    age = view.size - view.held[seat] - 1 - trick
    if age < _RECENT:
        out = row.recent[place, age]
        out[0] += share * leads
        out[1] += share * follows
        out[2] += share * (not leads and not follows)
        out[3] += share * (suit == trump_suit(view))
        out[4] += share * takes_lead
        out[5] += share * (play == start + spec.players - 1)
        out[6] += share * (need > 0)
        out[7] += share * (need == 0)
        out[8] += share * max(-1, min(need / (view.size - trick), 1))
        out[9] += share * level
        out[10] += share * below
        out[11] += share * above


@kernel
def describe_card_history(
    spec: Spec, view: GameRecord, belief: Belief, suits: Floats, card: int, row: Row
) -> None:
    suit, at = spec.suit[view.trump, card], belief.place[card]
    first: Any = belief.suit_start[suit]
    end: Any = belief.suit_start[suit + 1]
    for place in range(PLACES - 1):
        out, played = row.suit[place], suits[suit, place]
        for index in range(_SUIT - 1):
            out[index] = played[index]
        if played[0] > 0:  # how far above this card the latest one stood
            out[_SUIT - 1] = played[1] - (at - first) / 6 / spec.decks
    row.unseen_in_suit = (end - first) / 12 / spec.decks
    for slot in range(view.held[0]):
        other = view.hands[0, slot]
        if spec.suit[view.trump, other] == suit:
            if spec.rank[view.trump, other] > spec.rank[view.trump, card]:
                end = min(end, belief.place[other])
            elif other != card:
                first = max(first, belief.place[other])
    row.gaps[0], row.gaps[1] = (end - at) / 6 / spec.decks, (at - first) / 6 / spec.decks
