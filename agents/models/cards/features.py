"""Turns views into the network's inputs: a row for each decision, held card and legal move.

Each record is a row of float32, whatever the rules. No feature says which suit is which.
"""

from typing import Any

import numpy as np

from ohhell_agents.models.cards.beliefs import (
    CAN_TRUMP,
    ONLY,
    SEVERAL,
    VOID,
    Belief,
    correct_belief,
    expected,
    form_belief,
    holds_none,
    likely_length,
    tally_evidence,
)
from ohhell_agents.models.layout import PLACES, Row, height, place_of, record_of, share_of, width_of
from ohhell_env.cards import JOKER_SUIT
from ohhell_env.engine import Floats, Games, Spec, Specs, State
from ohhell_env.engine.dealing import has_hook
from ohhell_env.engine.moves import is_legal
from ohhell_env.engine.state import INVERSION, NO_TRUMP, NOTHING, PLAY
from ohhell_env.engine.tricks import led_suit, takes_lead, trump_suit, winning_play
from ohhell_env.jit.kernel import kernel, wide

TABLE = record_of(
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
CARD_WIDTH = width_of(record_of(**_CARD_FIELDS))

MOVE = record_of(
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
TABLE_WIDTH, MOVE_WIDTH = width_of(TABLE), width_of(MOVE)
_TINY = 1e-9


@kernel
def describe_all(
    specs: Specs, views: Games, payoffs: Floats, room: Any, factors: Floats, network: Any
) -> Any:
    """The arrays of `Decisions`. `network` is the belief network, or None.

    `room` has a belief, and then a `Truth`, whose games reach only its tally.
    """
    scratch, truth, tally = room
    lengths, held, legal = np.empty((2, len(views)), np.int64), 0, 0
    for index in range(len(views)):
        lengths[0, index], lengths[1, index] = views[index].held[0], views[index].legal_count
        held, legal = held + lengths[0, index], legal + lengths[1, index]
    table_rows = np.zeros((len(views), TABLE_WIDTH), np.float32)
    card_rows = np.zeros((held, MOVE_WIDTH), np.float32)
    move_rows, actions = np.zeros((legal, MOVE_WIDTH), np.float32), np.empty(legal, np.int64)
    tables, cards, moves = table_rows.view(TABLE), card_rows.view(MOVE), move_rows.view(MOVE)
    spec, belief, card, move = specs[0], scratch[0], 0, 0
    for index in range(len(views)):
        view, table = views[index], tables[index, 0]
        pays = payoffs[view.size]  # by bid and tricks
        form_belief(spec, view, factors, belief)
        if index < len(truth):
            tally_evidence(spec, belief, truth[index], tally)
        if network is not None:
            correct_belief(spec, view, belief, pays, network)
        _describe_round(spec, view, belief, pays, table)
        _describe_lengths(spec, view, table)
        _describe_bids(spec, view, pays, table)
        _describe_opponents(spec, view, belief, table)
        if view.phase == PLAY:
            _describe_play(spec, view, belief, table)
        estimate = _describe_hand(spec, view, belief, cards[card:])
        table.estimate = estimate / 3
        for slot in range(view.legal_count):
            actions[move] = action = view.legal[slot]
            if action >= spec.first_call:
                _describe_call(spec, view, spec.calls[action - spec.first_call], moves[move, 0])
            elif action >= spec.first_bid:
                _describe_bid(spec, view, pays, estimate, action - spec.first_bid, moves[move, 0])
            else:
                held = 0
                while view.hands[0, held] != action:
                    held += 1
                moves[move, 0] = cards[card + held, 0]
            move += 1
        card += lengths[0, index]
    return table_rows, card_rows, move_rows, lengths, actions


@kernel
def _write_count(count: int, out: Any) -> None:
    """One-hot from 1 to 8 or more, and then as a number."""
    out[min(count, 8) - 1], out[8] = 1, count / 13


@kernel
def _describe_round(spec: Spec, view: State, belief: Belief, payoffs: Floats, row: Row) -> None:
    row.phase[view.phase] = 1
    row.players[0], row.players[1] = 4 / spec.players - 1, (spec.players - 4) / 6
    _write_count(wide(view.size), row.size)
    _write_count(wide(view.held[0]), row.cards_left)
    row.no_trump, row.inversion = view.trump == NO_TRUMP, view.trump == INVERSION
    row.hook, row.cancel, row.extra_decks = has_hook(spec, view), spec.cancel, (spec.decks - 1) / 2
    row.carried = view.carried
    row.dealt_share = min(view.held[0] * (spec.players - 1) / max(belief.count, 1), 1)
    trumps = trump_suit(view)
    row.unseen_trumps = (belief.suit_start[trumps + 1] - belief.suit_start[trumps]) / 12
    row.sample_payoffs[0], row.sample_payoffs[1] = payoffs[0, 0], payoffs[0, 1]
    row.sample_payoffs[2], row.sample_payoffs[3] = payoffs[1, 0], payoffs[1, 1]
    fair = min(view.size // spec.players + 1, view.size)
    row.sample_payoffs[4] = payoffs[fair, fair]


@kernel
def _describe_lengths(spec: Spec, view: State, row: Row) -> None:
    for suit in range(spec.suits):
        length = 0
        for slot in range(view.held[0]):
            length += spec.suit[view.trump, view.hands[0, slot]] == suit
        if suit == trump_suit(view):
            row.trump_length[min(length, 5)], row.trump_length[6] = 1, length / 4
        elif suit != JOKER_SUIT:
            row.side_lengths[min(length, 4)] += 0.5


@kernel
def _describe_bids(spec: Spec, view: State, payoffs: Floats, row: Row) -> None:
    left = view.held[0] + view.carried
    surplus = -left
    for seat in range(spec.players):
        place, share = place_of(spec, seat), share_of(spec, seat)
        row.dealer[place] += seat == view.dealer
        row.declarer[place] += seat == view.declarer
        bid, tricks = view.bids[seat], view.tricks[seat]
        if bid == NOTHING:
            continue
        need = bid - tricks
        surplus += max(need, 0)
        row.bid[place, min(bid, 4)] += share
        row.bid_share[place] += share * bid / view.size
        row.need[place, max(-1, min(need, 4)) + 1] += share
        row.need_share[place] += share * max(-1, min(need / left, 2))
        row.needs_all[place] += share * (need == left)
        row.cannot_make[place] += share * (need > left)
        row.next_trick_pays[place] += share * (payoffs[bid, tricks + 1] - payoffs[bid, tricks])
        row.at_stake[place] += share * np.ptp(payoffs[bid, tricks : tricks + left + 1])
    row.surplus[max(-4, min(surplus, 3)) + 4], row.surplus[8] = 1, max(-3, min(surplus / 4, 3))
    row.bids_to_come = max(view.bids_left - 1, 0) / spec.players
    if view.bids[0] != NOTHING:
        for further in range(5):
            total = view.tricks[0] + (min(further, left) if further < 4 else left)
            row.further_payoffs[further] = payoffs[view.bids[0], total]


@kernel
def _describe_opponents(spec: Spec, view: State, belief: Belief, row: Row) -> None:
    trumps, led = trump_suit(view), led_suit(spec, view)
    for seat in range(1, spec.players):
        place, share = place_of(spec, seat) - 1, share_of(spec, seat)
        row.likely_trumps[place] += share * likely_length(belief, seat, trumps) / 2
        if trumps < spec.suits:
            row.has_trump[place] += share * (1 - _void(view, belief, seat, trumps))
        if led != NOTHING:
            row.void_in_led[place] += share * _void(view, belief, seat, led)
        for suit in range(spec.suits):
            start, end = belief.suit_start[suit], belief.suit_start[suit + 1]
            few = (end - start + 3) // 4
            row.likely_tops[place] += share * expected(belief, seat, end - few, end) / 2
            row.likely_lows[place] += share * expected(belief, seat, start, start + few) / 2


@kernel
def _describe_play(spec: Spec, view: State, belief: Belief, row: Row) -> None:
    trumps, led = trump_suit(view), led_suit(spec, view)
    row.leads, row.plays_last, row.trump_led = view.leader == 0, view.leader == 1, led == trumps
    for seat in range(1, view.leader or spec.players):
        row.after_me[0] += 1 / 3
        row.after_me[1] += (view.bids[seat] > view.tricks[seat]) / 3
        row.after_me[2] += (view.bids[seat] == view.tricks[seat]) / 3
    for play in range(view.plays):
        seat = wide(view.log_seats[play])
        place, share = place_of(spec, seat), share_of(spec, seat)
        row.has_played[place] += share * (play >= view.trick_start)
        is_trump = spec.suit[view.trump, view.log_cards[play]] == trumps
        row.trumps_played[place] += share * is_trump / 2
    best = winning_play(spec, view, wide(view.trick_start), wide(view.plays))
    if best != NOTHING:
        seat, card = wide(view.log_seats[best]), wide(view.log_cards[best])
        need = view.bids[seat] - view.tricks[seat]
        row.winning[place_of(spec, seat)] = 1
        row.winner_need[max(-1, min(need, 2)) + 1] = 1
        row.trumped = spec.suit[view.trump, card] != led
        _write_chances(spec, view, belief, card, False, row.best_card_holds)


@kernel
def _describe_hand(spec: Spec, view: State, belief: Belief, cards: Any) -> float:
    """Returns a rough count of its tricks, which always takes the cards to be independent."""
    estimate = 0.0
    for slot in range(view.held[0]):
        card, row = wide(view.hands[0, slot]), cards[slot, 0]
        _describe_card(spec, view, belief, card, row)
        if belief.corrected:
            _write_chances(spec, view, belief, card, True, belief.wins)
        wins = belief.wins if belief.corrected else row.wins_if_led
        estimate += 0.8 * wins[0] + 0.2 * wins[1] + 0.2 * row.trump
    return estimate


@kernel
def _describe_card(spec: Spec, view: State, belief: Belief, card: int, row: Row) -> None:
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
            _write_chances(spec, view, belief, card, False, row.wins_now)


@kernel
def _describe_suit_in_hand(spec: Spec, view: State, card: int, row: Row) -> None:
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
def _describe_as_lead(spec: Spec, view: State, belief: Belief, card: int, row: Row) -> None:
    suit, trumps = wide(spec.suit[view.trump, card]), trump_suit(view)
    row.wins_if_led[0] = row.wins_if_led[1] = row.wins_if_led[2] = 1
    for seat in range(1, spec.players):
        can_beat, must_beat, void = _threat(spec, view, belief, seat, card, suit, belief.corrected)
        _survive(view, seat, can_beat, must_beat, row.wins_if_led)
        place, share = place_of(spec, seat) - 1, share_of(spec, seat)
        row.can_cover[place] += share * can_beat
        row.must_cover[place] += share * must_beat
        row.void[place] += share * void
        length = likely_length(belief, seat, suit)
        row.likely_length[place] += share * length / 2
        if belief.corrected:
            row.can_trump[place] += share * void * belief.answers[seat, suit, CAN_TRUMP]
        elif suit != trumps:
            neither = holds_none(view, seat, length + likely_length(belief, seat, trumps))
            row.can_trump[place] += share * (void - neither)


@kernel
def _write_chances(
    spec: Spec, view: State, belief: Belief, card: int, rough: bool, out: Any
) -> None:
    """The chances that `card` survives the seats yet to play to this trick: if they all try to win,
    if they all try to lose, and if each plays for its bid.

    The `rough` ones are for a lead, and do without the belief network's chances.
    """
    led, joint = led_suit(spec, view), belief.corrected and not rough
    led = wide(spec.suit[view.trump, card]) if rough or led == NOTHING else led
    out[0] = out[1] = out[2] = 1
    for seat in range(1, spec.players if rough else view.leader or spec.players):
        can_beat, must_beat, _ = _threat(spec, view, belief, seat, card, led, joint)
        _survive(view, seat, can_beat, must_beat, out)


@kernel
def _survive(view: State, seat: int, can_beat: float, must_beat: float, out: Any) -> None:
    out[0] *= 1 - can_beat
    out[1] *= 1 - must_beat
    out[2] *= 1 - (must_beat if view.bids[seat] == view.tricks[seat] else can_beat)


@kernel
def _void(view: State, belief: Belief, seat: int, suit: int) -> Any:
    if belief.corrected:
        return belief.answers[seat, suit, VOID]
    return holds_none(view, seat, likely_length(belief, seat, suit))


@kernel
def _threat(
    spec: Spec, view: State, belief: Belief, seat: int, card: int, led: int, joint: bool
) -> Any:
    """The chances that `seat` can beat `card`, that it has to, and that it cannot follow suit."""
    suit, trumps = wide(spec.suit[view.trump, card]), trump_suit(view)
    above = belief.place[card] + belief.copies[card]
    higher = expected(belief, seat, above, belief.suit_start[suit + 1])
    if joint:
        return _joint_threat(spec, view, belief, seat, suit, led, higher)
    length = likely_length(belief, seat, led)
    void = holds_none(view, seat, length)
    if suit == led:
        can_beat = 1 - holds_none(view, seat, higher)
        must_beat = holds_none(view, seat, length - higher) - void
        winning_trumps = 0.0 if suit == trumps else likely_length(belief, seat, trumps)
    else:
        can_beat, must_beat, winning_trumps = 0.0, 0.0, higher
    can_beat += void - holds_none(view, seat, length + np.float64(winning_trumps))
    held = view.held[seat]
    must_beat += holds_none(view, seat, max(held, 1) - winning_trumps) * (held > 0)
    return can_beat, must_beat, void


@kernel
def _joint_threat(
    spec: Spec, view: State, belief: Belief, seat: int, suit: int, led: int, higher: float
) -> Any:
    """By the belief network's answers, which do not take the seat's cards to be independent."""
    length, trumps = likely_length(belief, seat, suit), trump_suit(view)
    share = max(0.0, min(higher / max(length, _TINY), 1.0))

    # Given that it holds the suit, it has either one card of it or `many`.
    chances = belief.answers[seat, suit]
    holds, several = 1 - chances[VOID], chances[SEVERAL]
    many = max(2.0, (length / max(holds, _TINY) - 1 + several) / max(several, _TINY))
    many = min(many, max(view.held[seat], 2))
    some_higher = 1 - (1 - several) * (1 - share) - several * (1 - share) ** many
    all_higher = (1 - several) * share + several * share**many

    of_led, can_trump, must_trump = belief.answers[seat, led], 0.0, 0.0
    if led != trumps and trumps < spec.suits:
        of_trumps = belief.answers[seat, trumps]
        can_trump = of_led[VOID] * of_led[CAN_TRUMP]
        must_trump = can_trump if spec.must_trump else (1 - of_trumps[VOID]) * of_trumps[ONLY]
    if suit == led:
        return holds * some_higher + can_trump, holds * all_higher + must_trump, of_led[VOID]
    return can_trump * some_higher, must_trump * all_higher, of_led[VOID]


@kernel
def _describe_bid(
    spec: Spec, view: State, payoffs: Floats, estimate: float, bid: int, row: Row
) -> None:
    """`payoffs` is [bid, tricks] for this hand size, and `estimate` a rough count of tricks."""
    row.is_bid, row.bid_share, row.repeats = 1, bid / view.size, bid == view.first_bids[0]
    row.bid[min(bid, 7)], row.bid[8] = 1, bid / 8
    row.over_estimate[0] = (bid - estimate) / 3
    row.over_estimate[1] = abs(bid - estimate) / 3
    surplus = bid - view.size
    for seat in range(1, spec.players):
        surplus += max(view.bids[seat], 0)
    row.total[0], row.total[1] = surplus > 0, surplus == 0
    row.total[2] = max(-2, min(surplus / 4, 2))
    for offset in range(5):
        row.payoffs[offset] = payoffs[bid, max(0, min(bid + offset - 2, view.size))]
    # A bell curve around the estimate turns any scoring into one comparable number.
    total = payoff = 0.0
    for tricks in range(view.size + 1):
        weight = 1 / (1 + (tricks - estimate) ** 2 / (2 + estimate)) ** 4
        total += weight
        payoff += weight * payoffs[bid, tricks]
        if tricks == bid:
            row.chance_made = weight
    row.chance_made /= total
    row.likely_payoff = 2 * payoff / total


@kernel
def _describe_call(spec: Spec, view: State, trump: int, row: Row) -> None:
    row.call[0], row.call[1], row.call[2] = trump < NO_TRUMP, trump == NO_TRUMP, trump == INVERSION
    for slot in range(view.held[0]):
        card = wide(view.hands[0, slot])
        level = height(spec, view, card)
        power = (1 - level if trump == INVERSION else level) ** 3
        is_trump = spec.suit[trump, card] == trump
        row.call_length[0] += is_trump / 4
        row.call_length[1] += 2 * is_trump / view.size
        row.call_strength[0 if is_trump else 1] += power / 2
