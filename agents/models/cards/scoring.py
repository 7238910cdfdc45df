"""Features of the scoring, which go in front of the others: the stakes of each seat and move.

The others show a few entries of the table of points, and suit hands of up to about seven cards.
These show its shape around every likely result, and what each bid is worth under it.
"""

import math
from typing import Any

import numpy as np

from ohhell_agents.models.cards.features import MOVE, TABLE
from ohhell_agents.models.layout import PLACES, Row, height, place_of, record_of, share_of, width_of
from ohhell_env.engine import Floats, Games, Spec, Specs, State
from ohhell_env.engine.state import INVERSION, NO_TRUMP, NOTHING, PLAY, UNNAMED
from ohhell_env.jit.kernel import kernel, outlined, wide

_MISSES = (-3, -2, -1, 1, 2, 3)
_GUESSES = 4  # at the tricks in the hand, from a little under the estimate upward
_STEERING = 4.0  # how far a player bends its tricks toward those that pay

STAKES = record_of(
    made=5,  # the pay-offs of some bids
    misses=len(_MISSES),  # of a fair bid
    nil_misses=2,
    rules=3,
    leader=PLACES,
    call_tricks=2,  # the least and the most that the hand takes under any trump
    high_bid=2,
    balance=0,  # the hand's likely tricks, less those that it needs
    own_shape=8,  # the pay-off of each number of further tricks, from -1 to 0
    further=(PLACES, 5),
    appetite=(PLACES, 2),  # what the next trick adds, if the rest fall by luck or are steered
    bid=PLACES,
    need=PLACES,
    first_bid=PLACES,
)
OUTLOOK = record_of(
    values=(_GUESSES, 2),  # against the best bid's, by luck and steered
    misses=len(_MISSES),
    over_fair=0,
    tops=3,  # whether it takes the auction so far, and by how much
    call_balance=2,
    trick_pays=2,
    balance=2,  # once the card is played
    suit_tricks=2,  # in the card's suit, at best and at worst
    rest_of_suit=2,  # the best chance to win a trick with it, and to lose one
)
STAKES_WIDTH, OUTLOOK_WIDTH = width_of(STAKES), width_of(OUTLOOK)


@kernel
def describe_stakes(specs: Specs, views: Games, payoffs: Floats, decisions: Any) -> Any:
    """A row for each table and for each move of `decisions`, which `describe_all` gave."""
    tables, cards, moves, lengths, actions = decisions
    stakes = np.zeros((len(tables), STAKES_WIDTH), np.float32)
    outlooks = np.zeros((len(moves), OUTLOOK_WIDTH), np.float32)
    table_rows, card_rows, move_rows = tables.view(TABLE), cards.view(MOVE), moves.view(MOVE)
    stake_rows, outlook_rows = stakes.view(STAKES), outlooks.view(OUTLOOK)
    spec, card, move = specs[0], 0, 0
    for index in range(len(views)):
        view, row, estimate = views[index], stake_rows[index, 0], 3 * table_rows[index, 0].estimate
        pays, end = payoffs[view.size], move + lengths[1, index]
        _describe_scoring(spec, view, pays, row)
        _describe_seats(spec, view, pays, estimate, row)
        if view.trump == UNNAMED:
            _describe_auction(spec, view, row, outlook_rows[move:end])
        if view.phase == PLAY:
            for each in range(move, end):
                played, out = move_rows[each, 0], outlook_rows[each, 0]
                _describe_card(spec, view, row, card_rows[card:], actions[each], played, out)
        elif actions[move] < spec.first_call:
            _describe_bids(spec, view, pays, estimate, outlook_rows[move:end])
        card, move = card + lengths[0, index], end
    return stakes, outlooks


@kernel
def _root(difference: float) -> float:
    """An overtrick may be worth a fiftieth of a bid, and still decide the play."""
    return math.copysign(math.sqrt(abs(difference)), difference)


@outlined
def _worth(pays: Floats, likely: float) -> tuple[float, float]:
    """The mean of `pays` around `likely` tricks: if they fall by luck, and if they are steered."""
    total = mean = steered = 0.0
    for tricks in range(len(pays)):
        weight = 1 / (1 + (tricks - likely) ** 2 / (1.5 + 1.5 * likely)) ** 4
        total, mean = total + weight, mean + weight * pays[tricks]
        steered += weight * math.exp(np.float32(_STEERING * pays[tricks]))
    return mean / total, math.log(steered / total) / _STEERING


@outlined
def _write_misses(pays: Floats, size: int, bid: int, out: Any) -> None:
    for index, off in enumerate(_MISSES):
        out[index] = _root(pays[bid, max(0, min(bid + off, size))] - pays[bid, bid])


@kernel
def _describe_scoring(spec: Spec, view: State, pays: Floats, row: Row) -> None:
    size = wide(view.size)
    fair = min(size // spec.players + 1, size)
    for index, bid in enumerate((1, min(2, size), fair, min(2 * fair, size), size)):
        row.made[index] = _root(pays[bid, bid] - pays[0, 0])
    _write_misses(pays, size, fair, row.misses)
    row.nil_misses[0] = _root(pays[0, 1] - pays[0, 0])
    row.nil_misses[1] = _root(pays[0, fair] - pays[0, 1])
    row.rules[0], row.rules[1], row.rules[2] = spec.must_trump, spec.simultaneous, spec.break_trump
    row.leader[place_of(spec, wide(view.leader))] = 1


@kernel
def _describe_seats(spec: Spec, view: State, pays: Floats, estimate: float, row: Row) -> None:
    left = wide(view.held[0] + view.carried)
    for seat in range(spec.players):
        bid, tricks = view.bids[seat], view.tricks[seat]
        if bid == NOTHING:
            continue
        place, share = place_of(spec, seat), share_of(spec, seat)
        ahead = pays[bid, tricks : tricks + left + 1]
        row.bid[place] += share * bid / 6
        row.need[place] += share * (bid - tricks) / 4
        if view.first_bids[seat] != NOTHING:
            row.first_bid[place] += share * (view.first_bids[seat] - bid) / 3
        for more in range(5):
            row.further[place, more] += share * _root(ahead[min(more + 1, left)] - ahead[0])
        likely = (left - 1) * (estimate / left if seat == 0 else 1 / spec.players)
        won, lost = _worth(ahead[1:], likely), _worth(ahead[:-1], likely)
        row.appetite[place, 0] += share * _root(won[0] - lost[0])
        row.appetite[place, 1] += share * _root(won[1] - lost[1])
        if seat == 0:
            best, worst = np.max(ahead), np.min(ahead)
            for more in range(min(left + 1, 8)):
                row.own_shape[more] = (ahead[more] - best) / max(best - worst, 1e-9)
            row.balance = (estimate - bid + tricks) / 2


@kernel
def _describe_bids(spec: Spec, view: State, pays: Floats, estimate: float, rows: Any) -> None:
    size = wide(view.size)
    for move in range(len(rows)):
        bid, row = view.legal[move] - spec.first_bid, rows[move, 0]
        _write_misses(pays, size, bid, row.misses)
        row.over_fair = (bid - size / spec.players) / 4
        for guess in range(_GUESSES):
            likely = max(0.0, min(estimate + (guess - 1) * math.sqrt(size) / 3, size))
            row.values[guess, 0], row.values[guess, 1] = _worth(pays[bid, : size + 1], likely)
    for guess in range(_GUESSES):
        for way in range(2):
            best = rows[0, 0].values[guess, way]
            for move in range(len(rows)):
                best = max(best, rows[move, 0].values[guess, way])
            for move in range(len(rows)):
                values = rows[move, 0].values
                values[guess, way] = max(2 * _root(values[guess, way] - best), -2) + 1


@kernel
def _describe_auction(spec: Spec, view: State, row: Row, moves: Any) -> None:
    least, most = float(view.size), 0.0
    for call in range(spec.actions - spec.first_call):
        tricks = _tricks_under(spec, view, wide(spec.calls[call]))
        least, most = min(least, tricks), max(most, tricks)
    row.call_tricks[0], row.call_tricks[1] = least / 3, most / 3
    high = NOTHING if view.declarer == NOTHING else view.bids[view.declarer]
    row.high_bid[0], row.high_bid[1] = high / 6, high / view.size
    for move in range(len(moves)):
        action, out = view.legal[move], moves[move, 0]
        if action < spec.first_call:
            bid = action - spec.first_bid
            out.tops[0], out.tops[1] = bid > high, max(-1, min((bid - high) / 4, 1))
            out.tops[2] = (bid > high) * abs(bid - most) / 3
        else:
            spare = _tricks_under(spec, view, wide(spec.calls[action - spec.first_call])) - high
            out.call_balance[0], out.call_balance[1] = spare / 2, abs(spare) / 2


@outlined
def _tricks_under(spec: Spec, view: State, trump: int) -> float:
    """A rough count of the hand's tricks, if this were the trump."""
    tricks = 0.0
    for slot in range(view.held[0]):
        card = wide(view.hands[0, slot])
        level = 1 - height(spec, view, card) if trump == INVERSION else height(spec, view, card)
        if trump < NO_TRUMP and spec.suit[trump, card] == trump:
            tricks += 0.45 + 0.55 * level**3
        else:
            tricks += level ** (spec.players + 1) * (0.7 if trump < NO_TRUMP else 1)
    return tricks


@kernel
def _describe_card(
    spec: Spec, view: State, stakes: Row, cards: Any, card: int, move: Row, row: Row
) -> None:
    suits, wins = spec.suit[view.trump], move.wins_now[2]
    row.trick_pays[0] = wins * stakes.appetite[0, 0]
    row.trick_pays[1] = wins * stakes.appetite[0, 1]
    counted = 0.8 * move.wins_if_led[0] + 0.2 * move.wins_if_led[1] + 0.2 * move.trump
    row.balance[0] = stakes.balance + (wins - counted) / 2
    row.balance[1] = abs(row.balance[0])
    for slot in range(view.held[0]):
        other, chances = view.hands[0, slot], cards[slot, 0].wins_if_led
        if suits[other] == suits[card]:
            row.suit_tricks[0] += chances[0] / 2
            row.suit_tricks[1] += chances[1] / 2
            if other != card:
                row.rest_of_suit[0] = max(row.rest_of_suit[0], chances[0])
                row.rest_of_suit[1] = max(row.rest_of_suit[1], 1 - chances[1])
