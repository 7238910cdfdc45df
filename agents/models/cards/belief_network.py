"""The belief network, compiled: it works out each opponent's hand from that seat's moves.

The beliefs weigh each card by itself. This also knows what goes together, such as that a seat which
bid one and has played its ace is unlikely to hold a trump as well. It reads a row for each opponent
and one for each of its suits, which opens with the answers that it is to correct.
"""

import math
from typing import Any

import numpy as np

from ohhell_agents.models.cards.beliefs import (
    Belief,
    form_belief,
    holds_none,
    likely_length,
    new_belief,
)
from ohhell_agents.models.compiled import add, add_spread, linear, relu, with_sums
from ohhell_agents.models.layout import Row, height, payoffs_of, record_of_floats, width_of
from ohhell_env import Rules
from ohhell_env.engine.dealing import first_bidder, has_hook
from ohhell_env.engine.spec import Spec, Specs, spec_of
from ohhell_env.engine.state import (
    INVERSION,
    NO_TRUMP,
    NOTHING,
    PLAY,
    UNNAMED,
    Floats,
    GameRecord,
    Games,
    Integers,
)
from ohhell_env.engine.tricks import led_suit, trump_suit, winning_play
from ohhell_env.jit.kernel import kernel, wide

# A suit's unseen cards fall into bands: six heights, below or above the seat's latest card of it.
_HEIGHTS = 6
BANDS = 2 * _HEIGHTS
# A suit's answers are the seat's cards in each band, and then these chances: that it is void; if
# not, that it has several, and that it has nothing else; and if it is, that it has a trump.
VOID, SEVERAL, ONLY, CAN_TRUMP, ANSWERS = range(BANDS, BANDS + 5)

_PLAY = 19  # numbers for one play
_TINY = 1e-9

SUIT = record_of_floats(
    answers=ANSWERS,
    trump=0,
    led=0,
    unseen=0,
    likely_length=0,
    times_led=0,
    played=0,
    plays=(2, _PLAY),  # the seat's latest two cards of the suit
)
SEAT = record_of_floats(
    players=2,
    size=8,
    held=8,
    trump=3,  # none, inversion, not yet named
    rules=4,
    dealt_share=0,
    shown_height=0,
    payoffs=4,
    bid=7,
    need=7,
    others_need=0,
    earlier_bids=3,  # how many there were, their sum, and that against a fair share
    hooked=2,  # just above its bid, and just below
    dealer=0,
    declarer=0,
    first_bid=0,  # in an auction, against its final one
    has_played=0,
)
SUIT_WIDTH, SEAT_WIDTH = width_of(SUIT), width_of(SEAT)

_SMALL, _WIDTH = 64, 128
LAYERS = {  # by their names in policy files
    "reader.suit": (SUIT_WIDTH, _SMALL),
    "reader.seat": (SEAT_WIDTH + _SMALL, _WIDTH),
    "reader.trunk": (_WIDTH, _WIDTH),
    "reader.context": (_WIDTH, _SMALL),
    "reader.mix": (_SMALL, _SMALL),
    "reader.answer": (_SMALL, ANSWERS),
}
_SUIT, _SEAT, _TRUNK, _CONTEXT, _MIX, _ANSWER = range(len(LAYERS))
LIMIT = 10  # of a correction, in log odds


@kernel
def correct_belief(
    spec: Spec,
    view: GameRecord,
    belief: Belief,
    payoffs: Floats,
    weights: Floats,
    layers: Integers,
) -> Floats:
    """Returns a row for each opponent's suit, with the chances from VOID on."""
    suits, seats = _describe_opponents(spec, view, belief, payoffs)
    lengths = np.empty(len(seats), np.int64)
    for seat in range(len(seats)):
        lengths[seat] = spec.suits
    embedded = relu(linear(weights, layers[_SUIT], suits))
    hidden = relu(linear(weights, layers[_SEAT], with_sums(seats, embedded, lengths)))
    context = linear(weights, layers[_CONTEXT], relu(linear(weights, layers[_TRUNK], hidden)))
    mixed = relu(add_spread(linear(weights, layers[_MIX], embedded), context, lengths))
    answers = linear(weights, layers[_ANSWER], mixed)
    for row in range(len(answers)):
        for place in range(ANSWERS):
            prior, correction = suits[row, place], answers[row, place]
            factor = np.float32(0)
            if prior > 0:  # comparisons also keep NaN out, whatever the weights
                correction = min(correction, LIMIT) if correction > -LIMIT else -LIMIT
                factor = np.float32(math.exp(np.float32(correction)))
            is_chance = place >= BANDS
            answers[row, place] = (
                1 - (1 - prior) / (1 - prior + prior * factor) if is_chance else factor
            )
    for seat in range(1, spec.players):
        _correct(spec, view, belief, seat, answers)
    return answers


@kernel
def _correct(spec: Spec, view: GameRecord, belief: Belief, seat: int, factors: Floats) -> None:
    total = np.float32(0)
    for suit in range(spec.suits):
        row = suit_row(spec, seat, suit)
        for place in range(belief.suit_start[suit], belief.suit_start[suit + 1]):
            total += belief.chance[seat, place] * factors[row, belief.bands[seat, place]]
            belief.below[seat, place + 1] = total
    scale = np.float32(view.held[seat] / max(total, 1e-12))
    for place in range(belief.count):
        belief.below[seat, place + 1] *= scale


@kernel
def _describe_opponents(
    spec: Spec, view: GameRecord, belief: Belief, payoffs: Floats
) -> tuple[Floats, Floats]:
    """The rows of the suits, seat by seat, and of the seats. It also fills `belief.bands`."""
    suit_rows = np.zeros(((spec.players - 1) * spec.suits, SUIT_WIDTH), np.float32)
    seat_rows = np.zeros((spec.players - 1, SEAT_WIDTH), np.float32)
    suits, seats = suit_rows.view(SUIT), seat_rows.view(SEAT)
    for seat in range(1, spec.players):
        _describe_round(spec, view, belief, payoffs, seats[seat - 1, 0])
        _describe_seat(spec, view, seat, seats[seat - 1, 0])
        for suit in range(spec.suits):
            start = belief.suit_start[suit]
            for place in range(start, belief.suit_start[suit + 1]):
                belief.bands[seat, place] = belief.heights[place] + (place > start + 1)
    _describe_plays(spec, view, belief, suits)
    for seat in range(1, spec.players):
        for suit in range(spec.suits):
            row = suits[suit_row(spec, seat, suit), 0]
            _describe_suit(spec, view, belief, seat, suit, row)
    return suit_rows, seat_rows


@kernel
def suit_row(spec: Spec, seat: int, suit: int) -> int:
    return wide((seat - 1) * spec.suits + suit)


@kernel
def _describe_round(
    spec: Spec, view: GameRecord, belief: Belief, payoffs: Floats, row: Row
) -> None:
    row.players[0], row.players[1] = 4 / spec.players - 1, (spec.players - 4) / 6
    row.size[min(view.size, 7) - 1], row.size[7] = 1, view.size / 13
    row.trump[0], row.trump[1] = view.trump == NO_TRUMP, view.trump == INVERSION
    row.trump[2] = view.trump == UNNAMED
    row.rules[0], row.rules[1] = spec.must_trump, spec.simultaneous
    row.rules[2], row.rules[3] = spec.cancel, (spec.decks - 1) / 2
    row.dealt_share = min(view.held[0] * (spec.players - 1) / max(belief.count, 1), 1)
    if view.shown != NOTHING:
        row.shown_height = height(spec, view, wide(view.shown))
    row.payoffs[0], row.payoffs[1] = payoffs[0, 0], payoffs[0, 1]
    row.payoffs[2], row.payoffs[3] = payoffs[1, 0], payoffs[1, 1]


@kernel
def _describe_seat(spec: Spec, view: GameRecord, seat: int, row: Row) -> None:
    held, bid = view.held[seat], view.bids[seat]
    row.held[max(min(held, 7) - 1, 0)], row.held[7] = 1, held / 13
    row.dealer, row.declarer = seat == view.dealer, seat == view.declarer
    row.has_played = view.phase == PLAY and held < view.held[0]
    if bid == NOTHING:
        return
    need, total = bid - view.tricks[seat], 0
    row.bid[min(bid, 4)], row.bid[5] = 1, bid / view.size
    row.bid[6] = (bid - view.size / spec.players) / 3
    row.need[max(-1, min(need, 4)) + 1], row.need[6] = 1, max(-1, min(need / max(held, 1), 2))
    if view.first_bids[seat] != NOTHING:
        row.first_bid = (view.first_bids[seat] - bid) / 3
    for earlier in range(spec.players):
        other = (first_bidder(spec, view) + earlier) % spec.players
        if other == seat:
            row.earlier_bids[0], row.earlier_bids[1] = earlier / spec.players, total / view.size
            row.earlier_bids[2] = max(-2, min((total - earlier * view.size / spec.players) / 2, 2))
        else:
            total += max(view.bids[other], 0)
            row.others_need += max(view.bids[other] - view.tricks[other], 0) / view.size
    if seat == view.dealer and has_hook(spec, view):
        row.hooked[0], row.hooked[1] = view.size - total == bid + 1, view.size - total == bid - 1


@kernel
def _describe_plays(spec: Spec, view: GameRecord, belief: Belief, suits: Any) -> None:
    """Goes back through the log, so that each suit's latest play comes first."""
    for seat in range(spec.players):
        belief.tricks[seat] = view.tricks[seat]
    for play in range(view.plays - 1, -1, -1):
        seat, card = wide(view.log_seats[play]), wide(view.log_cards[play])
        suit, turn = wide(spec.suit[view.trump, card]), play % spec.players
        if turn == spec.players - 1 and view.winners[play // spec.players] != NOTHING:
            belief.tricks[view.winners[play // spec.players]] -= 1
        if turn == 0:
            for other in range(1, spec.players):
                suits[suit_row(spec, other, suit), 0].times_led += 0.5
        if seat == 0:
            continue
        row = suits[suit_row(spec, seat, suit), 0]
        if row.played == 0:
            for place in range(belief.place[card], belief.suit_start[suit + 1]):
                belief.bands[seat, place] += _HEIGHTS
        if row.played < 1:
            _describe_play(spec, view, belief, play, row.plays[wide(row.played > 0)])
        row.played += 0.5


@kernel
def _describe_play(spec: Spec, view: GameRecord, belief: Belief, play: int, out: Any) -> None:
    """`belief.tricks` are those that each seat had at the time."""
    seat, card, trick = view.log_seats[play], wide(view.log_cards[play]), play // spec.players
    start, suit = trick * spec.players, spec.suit[view.trump, card]
    need, left = view.bids[seat] - belief.tricks[seat], view.size - trick
    follows = suit == spec.suit[view.trump, view.log_cards[start]]
    out[0 if play == start else 1 if follows else 2] = 1
    out[3] = play == start + spec.players - 1
    out[4 + max(-1, min(need, 2)) + 1], out[8] = 1, max(0, min(need / left, 1))
    out[9], out[10] = height(spec, view, card), height(spec, view, card) ** 4
    out[11], out[12] = 2 / (left + 1), 1 / (left - view.held[seat])
    out[13] = start < view.trick_start and view.winners[trick] == seat
    best = winning_play(spec, view, start, play)
    if best != NOTHING:
        rival, to_beat = view.log_seats[best], wide(view.log_cards[best])
        out[14] = winning_play(spec, view, start, play + 1) == play
        out[15] = height(spec, view, to_beat)
        out[16] = spec.suit[view.trump, to_beat] == trump_suit(view)
        out[17] = view.bids[rival] > belief.tricks[rival]
    for later in range(1, start + spec.players - play):
        other = (seat + later) % spec.players
        out[18] += (view.bids[other] > belief.tricks[other]) / (spec.players - 1)


@kernel
def _describe_suit(
    spec: Spec, view: GameRecord, belief: Belief, seat: int, suit: int, row: Row
) -> None:
    start, end, held = belief.suit_start[suit], belief.suit_start[suit + 1], view.held[seat]
    for place in range(start, end):
        row.answers[belief.bands[seat, place]] += belief.chance[seat, place]
    length = likely_length(belief, seat, suit)
    row.trump, row.led = suit == trump_suit(view), suit == led_suit(spec, view)
    row.unseen, row.likely_length = (end - start) / 12 / spec.decks, length / 2
    void = row.answers[VOID] = holds_none(view, seat, length)
    single = length * void / max(1 - length / max(held, 1), _TINY)
    row.answers[SEVERAL] = (held > 1) * max(0, 1 - single / max(1 - void, _TINY)) * (void < 1)
    only = holds_none(view, seat, np.float32(held) - length)
    row.answers[ONLY] = min(only / max(1 - void, _TINY), 1)
    if not row.trump and void > 0:
        neither = holds_none(view, seat, length + likely_length(belief, seat, trump_suit(view)))
        row.answers[CAN_TRUMP] = 1 - neither / void


def examples_of(rules: Rules, views: Games, games: Games, factors: Floats) -> list[Floats]:
    """For each view, the rows of the suits and of the seats, and the suits' true answers.

    `games` are the true games behind `views`, so this is for training only.
    """
    specs, opponents = spec_of(rules), rules.players - 1
    rows = opponents * specs["suits"].item()
    shapes = ((rows, SUIT_WIDTH), (opponents, SEAT_WIDTH), (rows, ANSWERS))
    out = [np.zeros((len(views), *shape), np.float32) for shape in shapes]
    _fill(specs, views, games, payoffs_of(rules).table, new_belief(), factors, *out)
    return out


@kernel
def _fill(
    specs: Specs,
    views: Games,
    games: Games,
    payoffs: Floats,
    scratch: Any,
    factors: Floats,
    suits: Floats,
    seats: Floats,
    truth: Floats,
) -> None:
    spec, belief = specs[0], scratch[0]
    for index in range(len(views)):
        view = views[index]
        form_belief(spec, view, factors, belief)
        suit_rows, seat_rows = _describe_opponents(spec, view, belief, payoffs[view.size])
        add(suits[index], suit_rows)
        add(seats[index], seat_rows)
        for seat in range(1, spec.players):
            _answer(spec, games[index], belief, seat, truth[index])


@kernel
def _answer(spec: Spec, game: GameRecord, belief: Belief, seat: int, truth: Floats) -> None:
    owner = (seat + game.turn) % spec.players
    for suit in range(spec.suits):
        row, length, trumps = truth[suit_row(spec, seat, suit)], 0, 0
        for slot in range(game.held[owner]):
            card = game.hands[owner, slot]
            trumps += spec.suit[game.trump, card] == trump_suit(game)
            if spec.suit[game.trump, card] == suit:
                _count(belief, seat, wide(card), row)
                length += 1
        row[VOID], row[SEVERAL] = length == 0, length > 1
        row[ONLY], row[CAN_TRUMP] = length == game.held[owner], trumps > 0


@kernel
def _count(belief: Belief, seat: int, card: int, row: Floats) -> None:
    """A card's copies can lie in two bands, and the one that is held could be any of them."""
    start, total = belief.place[card], 0.0
    for place in range(start, start + belief.copies[card]):
        total += belief.chance[seat, place]
    for place in range(start, start + belief.copies[card]):
        row[belief.bands[seat, place]] += belief.chance[seat, place] / max(total, 1e-30)
