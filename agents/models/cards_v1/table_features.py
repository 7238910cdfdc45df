"""Describes what is common to all of a decision's moves: the rules, the round and each seat."""

from typing import Any

from ohhell_agents.models.cards_v1.beliefs import Belief, expected, holds_none
from ohhell_agents.models.cards_v1.card_features import likely_trumps, write_chances_to_hold
from ohhell_agents.models.layout import Row, place_of, share_of
from ohhell_env.cards import JOKER_SUIT
from ohhell_env.engine.bidding import has_hook
from ohhell_env.engine.spec import Spec
from ohhell_env.engine.state import INVERSION, NO_TRUMP, NOTHING, PLAY, Floats, GameRecord
from ohhell_env.engine.tricks import led_suit, trump_suit, winning_play
from ohhell_env.jit.kernel import kernel, wide


@kernel
def describe_table(spec: Spec, view: GameRecord, belief: Belief, payoffs: Floats, row: Row) -> None:
    """`payoffs` is [bid, tricks] for this hand size."""
    _describe_round(spec, view, belief, payoffs, row)
    _describe_hand(spec, view, row)
    _describe_bids(spec, view, payoffs, row)
    _describe_opponents(spec, view, belief, row)
    if view.phase == PLAY:
        _describe_play(spec, view, belief, row)


@kernel
def _write_count(count: int, out: Any) -> None:
    """One-hot from 1 to 8 or more, and then as a number."""
    out[min(count, 8) - 1], out[8] = 1, count / 13


@kernel
def _describe_round(
    spec: Spec, view: GameRecord, belief: Belief, payoffs: Floats, row: Row
) -> None:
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
def _describe_hand(spec: Spec, view: GameRecord, row: Row) -> None:
    for suit in range(spec.suits):
        length = 0
        for slot in range(view.held[0]):
            length += spec.suit[view.trump, view.hands[0, slot]] == suit
        if suit == trump_suit(view):
            row.trump_length[min(length, 5)], row.trump_length[6] = 1, length / 4
        elif suit != JOKER_SUIT:
            row.side_lengths[min(length, 4)] += 0.5


@kernel
def _describe_bids(spec: Spec, view: GameRecord, payoffs: Floats, row: Row) -> None:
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
        best = worst = payoffs[bid, tricks]
        for total in range(tricks, tricks + left + 1):
            best, worst = max(best, payoffs[bid, total]), min(worst, payoffs[bid, total])
        row.at_stake[place] += share * (best - worst)
    row.surplus[max(-4, min(surplus, 3)) + 4], row.surplus[8] = 1, max(-3, min(surplus / 4, 3))
    row.bids_to_come = max(view.bids_left - 1, 0) / spec.players
    if view.bids[0] != NOTHING:
        for further in range(5):
            total = view.tricks[0] + (min(further, left) if further < 4 else left)
            row.further_payoffs[further] = payoffs[view.bids[0], total]


@kernel
def _describe_opponents(spec: Spec, view: GameRecord, belief: Belief, row: Row) -> None:
    led = led_suit(spec, view)
    for seat in range(1, spec.players):
        place, share = place_of(spec, seat) - 1, share_of(spec, seat)
        trumps = likely_trumps(view, belief, seat)
        row.likely_trumps[place] += share * trumps / 2
        row.has_trump[place] += share * (1 - holds_none(view, seat, trumps))
        for suit in range(spec.suits):
            start, end = belief.suit_start[suit], belief.suit_start[suit + 1]
            few = (end - start + 3) // 4
            row.likely_tops[place] += share * expected(belief, seat, end - few, end) / 2
            row.likely_lows[place] += share * expected(belief, seat, start, start + few) / 2
            if suit == led:
                length = expected(belief, seat, start, end)
                row.void_in_led[place] += share * holds_none(view, seat, length)


@kernel
def _describe_play(spec: Spec, view: GameRecord, belief: Belief, row: Row) -> None:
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
        write_chances_to_hold(spec, view, belief, card, row.best_card_holds)
