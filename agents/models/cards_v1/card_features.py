"""Describes one held card: its standing in its suit, and its chances against each opponent."""

from typing import Any

from ohhell_agents.models.cards_v1.beliefs import Belief, expected, holds_none
from ohhell_agents.models.layout import Row, height, place_of, share_of
from ohhell_env.engine.moves import is_legal
from ohhell_env.engine.spec import Spec
from ohhell_env.engine.state import NOTHING, PLAY, GameRecord
from ohhell_env.engine.tricks import led_suit, takes_lead, trump_suit
from ohhell_env.jit.kernel import kernel, wide


@kernel
def describe_card(spec: Spec, view: GameRecord, belief: Belief, card: int, row: Row) -> None:
    suit = spec.suit[view.trump, card]
    below = belief.place[card] - belief.suit_start[suit]
    above = belief.suit_start[suit + 1] - belief.place[card] - belief.copies[card]
    row.is_card, row.trump, row.height = 1, suit == trump_suit(view), height(spec, view, card)
    row.unseen_above[min(above, 3)], row.unseen_above[4] = 1, above / 6 / spec.decks
    row.unseen_below[0], row.unseen_below[1] = below == 0, below / 6 / spec.decks
    row.unseen_copies = belief.copies[card]
    _describe_suit_in_hand(spec, view, card, row)
    _describe_as_lead(spec, view, belief, card, row)
    if view.phase == PLAY and is_legal(view, card):
        row.legal, row.follows = 1, suit == led_suit(spec, view)
        if takes_lead(spec, view, card):
            need = view.bids[0] - view.tricks[0]
            row.takes_lead, row.wanted[0], row.wanted[1] = 1, need > 0, need == 0
            write_chances_to_hold(spec, view, belief, card, row.wins_now)


@kernel
def write_chances_to_hold(
    spec: Spec, view: GameRecord, belief: Belief, card: int, out: Any
) -> None:
    """The chances that `card` survives the seats yet to play to this trick: if they all try to
    win, if they all try to lose, and if each plays for its bid."""
    led = led_suit(spec, view)
    led = spec.suit[view.trump, card] if led == NOTHING else led
    out[0] = out[1] = out[2] = 1
    for seat in range(1, view.leader or spec.players):
        can_beat, must_beat, _ = _threat(spec, view, belief, seat, card, led)
        survive(view, seat, can_beat, must_beat, out)


@kernel
def _describe_suit_in_hand(spec: Spec, view: GameRecord, card: int, row: Row) -> None:
    suits, ranks = spec.suit[view.trump], spec.rank[view.trump]
    length = above = below = 0
    lowest = highest = card
    for slot in range(view.held[0]):
        other = view.hands[0, slot]
        if suits[other] == suits[card]:
            length += 1
            above += ranks[other] > ranks[card]
            below += ranks[other] < ranks[card]
            lowest = other if ranks[other] < ranks[lowest] else lowest
            highest = other if ranks[other] > ranks[highest] else highest
    row.length, row.singleton = length / 3, length == 1
    row.mine_above[0], row.mine_above[1] = above == 0, above / 3
    row.mine_below[0], row.mine_below[1] = below == 0, below / 3
    row.lowest_height, row.highest_height = height(spec, view, lowest), height(spec, view, highest)


@kernel
def _describe_as_lead(spec: Spec, view: GameRecord, belief: Belief, card: int, row: Row) -> None:
    suit = wide(spec.suit[view.trump, card])
    row.wins_if_led[0] = row.wins_if_led[1] = row.wins_if_led[2] = 1
    for seat in range(1, spec.players):
        can_beat, must_beat, void = _threat(spec, view, belief, seat, card, suit)
        survive(view, seat, can_beat, must_beat, row.wins_if_led)
        place, share = place_of(spec, seat) - 1, share_of(spec, seat)
        row.can_cover[place] += share * can_beat
        row.must_cover[place] += share * must_beat
        row.void[place] += share * void
        length = expected(belief, seat, belief.suit_start[suit], belief.suit_start[suit + 1])
        row.likely_length[place] += share * length / 2
        if suit != trump_suit(view):
            trumps = likely_trumps(view, belief, seat)
            row.can_trump[place] += share * (void - holds_none(view, seat, length + trumps))


@kernel
def likely_trumps(view: GameRecord, belief: Belief, seat: int) -> Any:
    trumps = trump_suit(view)
    return expected(belief, seat, belief.suit_start[trumps], belief.suit_start[trumps + 1])


@kernel
def _threat(
    spec: Spec, view: GameRecord, belief: Belief, seat: int, card: int, led: int
) -> tuple[float, float, float]:
    """The chances that `seat` can beat `card`, that it has to, and that it cannot follow suit."""
    suit = spec.suit[view.trump, card]
    length = expected(belief, seat, belief.suit_start[led], belief.suit_start[led + 1])
    higher = expected(
        belief, seat, belief.place[card] + belief.copies[card], belief.suit_start[suit + 1]
    )
    void = holds_none(view, seat, length)
    if suit == led:
        can_beat = 1 - holds_none(view, seat, higher)
        must_beat = holds_none(view, seat, length - higher) - void
        winning_trumps = 0.0 if suit == trump_suit(view) else likely_trumps(view, belief, seat)
    else:
        can_beat, must_beat, winning_trumps = 0.0, 0.0, higher
    can_beat += void - holds_none(view, seat, length + winning_trumps)
    must_beat += holds_none(view, seat, max(view.held[seat], 1) - winning_trumps) * (
        view.held[seat] > 0
    )
    return can_beat, must_beat, void


@kernel
def survive(view: GameRecord, seat: int, can_beat: float, must_beat: float, out: Any) -> None:
    out[0] *= 1 - can_beat
    out[1] *= 1 - must_beat
    out[2] *= 1 - (must_beat if view.bids[seat] == view.tricks[seat] else can_beat)
