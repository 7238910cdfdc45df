"""Who probably holds each unseen card, judged from the bids and from the order of play.

Each bid and card is evidence of the cards that its seat holds: a seat that needed a trick and let
one go probably has no winner. Evidence is sorted into classes, and each class has a factor
that multiplies the odds of the seat holding such a card. Training fits the factors to its own
games, and the policy file stores them as `tell_factors`.

That weighs each card by itself. The *belief network* corrects it by what goes together, such as
that a seat which bid one and has played its ace is unlikely to hold a trump as well. It reads a row
for each opponent and one for each of its suits, which opens with the answers that it is to correct.
"""

import math
from typing import Any, TypeAlias

import numpy as np

from ohhell_agents.models.compiled import add, add_spread, linear, relu, with_sums
from ohhell_agents.models.layout import Row, height, record_of, width_of
from ohhell_env.engine import Floats, Games, Spec, Specs, State
from ohhell_env.engine.dealing import first_bidder, has_hook
from ohhell_env.engine.state import (
    INVERSION,
    MAX_CARDS,
    MAX_KINDS,
    NO_TRUMP,
    NOTHING,
    PLAY,
    SUIT_COUNT,
    UNNAMED,
    new_games,
)
from ohhell_env.engine.tricks import led_suit, strength, trump_suit, winning_play
from ohhell_env.engine.viewing import count_unseen, dealers_known_card
from ohhell_env.jit.kernel import kernel, unsigned, wide
from ohhell_env.rules import MAX_HAND, MAX_PLAYERS

# A play's class: the seat's appetite, its place in the trick, whether it followed, whether its
# card was a winner and a trump; then whether the other card would have won, and how they compare.
_PLAY_CLASSES = math.prod((4, 3, 2, 2, 2, 2, 6))
# A bid's class: the table's size, tricks still needed, cards left; then the card's kind and height.
_BID_CLASSES = math.prod((3, 6, 5, 2, 5))
EVIDENCE_CLASSES = _PLAY_CLASSES + _BID_CLASSES

_MAX_MOVES_SEEN = MAX_CARDS + MAX_PLAYERS
_HIGH = 3  # the `height` from which a card counts as high
_HAND_BITS = MAX_HAND.bit_length()
_NO_WEIGHT, _TINY = np.float32(1e-12), 1e-9  # these keep divisors above zero

# A suit's unseen cards fall into bands: six heights, below or above the seat's latest card of it.
_HEIGHTS = 6
BANDS = 2 * _HEIGHTS
# A suit's answers are the seat's cards in each band, and then these chances: that it is void; if
# not, that it has several, and that it has nothing else; and if it is, that it has a trump.
VOID, SEVERAL, ONLY, CAN_TRUMP, ANSWERS = range(BANDS, BANDS + 5)

BELIEF = np.dtype(
    [
        ("count", np.int64),  # of unseen cards, which are listed by suit and then from low to high
        ("suit_start", np.int64, SUIT_COUNT + 1),
        ("place", np.int64, MAX_KINDS),  # where a card's unseen copies start, or would
        ("copies", np.int8, MAX_KINDS),
        ("cards", np.int8, MAX_CARDS),
        ("heights", np.int8, MAX_CARDS),
        ("tricks", np.int64, MAX_PLAYERS),
        ("moves", np.int64),  # of the others, each of which is a piece of evidence
        ("move_seat", np.int64, _MAX_MOVES_SEEN),
        ("move_range", np.int64, (_MAX_MOVES_SEEN, 2)),  # the unseen cards that it bears on
        ("move_class", np.uint16, (_MAX_MOVES_SEEN, MAX_CARDS)),
        ("chance", np.float32, (MAX_PLAYERS, MAX_CARDS)),  # row 0 is the undealt stock
        ("totals", np.float32, MAX_CARDS),
        ("below", np.float32, (MAX_PLAYERS, MAX_CARDS + 1)),  # running sums of `chance`
        ("corrected", np.bool_),  # by the belief network, which fills the next two
        ("bands", np.uint8, (MAX_PLAYERS, MAX_CARDS)),
        ("answers", np.float32, (MAX_PLAYERS, SUIT_COUNT, ANSWERS)),  # factors, then chances
        ("wins", np.float32, 3),  # the features'
    ],
    align=True,
)
Belief: TypeAlias = Any  # one BELIEF record
Truth: TypeAlias = tuple[Games, Floats]  # the true games behind some first views, and their tally
NO_TRUTH: Truth = new_games(0), np.zeros((2, 0), np.float32)


def new_belief() -> Belief:
    """Room for one. A kernel that made its own would free it while the record was still in use."""
    return np.empty(1, BELIEF)


@kernel
def form_belief(spec: Spec, view: State, factors: Floats, belief: Belief) -> None:
    _list_unseen(spec, view, belief)
    belief.moves, belief.corrected = 0, False
    _list_plays(spec, view, belief)
    _list_bids(spec, view, belief)
    _weigh(spec, view, factors, belief)
    for _ in range(2):
        _fit_to_hands(spec, view, belief)
        _fit_to_cards(spec, belief)
    _fit_to_hands(spec, view, belief)
    for seat in range(1, spec.players):
        total = belief.below[seat, 0] = np.float32(0)
        for place in range(belief.count):
            total += belief.chance[seat, place]
            belief.below[seat, place + 1] = total


@kernel
def expected(belief: Belief, seat: int, start: int, end: int) -> Any:
    """How many of the unseen cards `start` to `end - 1` the seat probably holds."""
    row = unsigned(seat)
    return belief.below[row, unsigned(end)] - belief.below[row, unsigned(start)]


@kernel
def likely_length(belief: Belief, seat: int, suit: int) -> Any:
    return expected(belief, seat, belief.suit_start[suit], belief.suit_start[suit + 1])


@kernel
def holds_none(view: State, seat: int, expected_cards: float) -> float:
    """The chance that a seat holds no card of a set, if each of its cards were a separate draw."""
    draws = view.held[unsigned(seat)]
    miss, chance = max(1 - expected_cards / max(draws, 1), 0.0), 1.0
    for bit in range(_HAND_BITS):  # by squaring, and with no branch to mispredict
        chance *= miss if draws >> bit & 1 else 1.0
        miss *= miss
    return chance


@kernel
def _list_unseen(spec: Spec, view: State, belief: Belief) -> None:
    count_unseen(spec, view, wide(0), belief.copies)
    ordinary = spec.kinds - (spec.suits == SUIT_COUNT)
    count = first = 0
    for suit in range(SUIT_COUNT):
        belief.suit_start[suit] = count
        end = first
        while end < ordinary and spec.suit[view.trump, end] == suit:
            end += 1
        has_joker = ordinary < spec.kinds and spec.suit[view.trump, ordinary] == suit
        for step in range(end - first + has_joker):
            card = end - 1 - step if view.trump == INVERSION else first + step
            card = unsigned(card if step < end - first else ordinary)
            belief.place[card] = count
            level = min(wide(height(spec, view, wide(card)) ** 2 * 4.5), 4)  # finer at the top
            # Writing every copy and keeping the unseen ones spares a branch that would be random.
            for copy in range(spec.decks):
                place = unsigned(count + copy)
                belief.cards[place], belief.heights[place] = card, level
            count += belief.copies[card]
        first = end
    belief.count = belief.suit_start[SUIT_COUNT] = count


@kernel
def _add_move(belief: Belief, seat: int, start: int, end: int) -> Any:
    move = belief.moves
    belief.move_seat[move] = seat
    belief.move_range[move, 0], belief.move_range[move, 1] = start, end
    belief.moves += 1
    return move


@kernel
def _list_plays(spec: Spec, view: State, belief: Belief) -> None:
    belief.tricks[:] = 0
    for trick in range(view.size):
        start = trick * spec.players
        for play in range(start, min(start + spec.players, view.plays)):
            seat = view.log_seats[play]
            if seat != 0:
                need, left = view.bids[seat] - belief.tricks[seat], view.size - trick
                appetite = wide(need >= 0) + (need > 0) + (need >= left)
                _add_play(spec, view, belief, start, play, appetite)
        if start >= view.trick_start:
            return
        if view.winners[trick] != NOTHING:
            belief.tricks[view.winners[trick]] += 1


@kernel
def _add_play(
    spec: Spec, view: State, belief: Belief, start: int, play: int, appetite: int
) -> None:
    card, trumps, leads = wide(view.log_cards[play]), trump_suit(view), play == start
    suit, rank = spec.suit[view.trump, card], spec.rank[view.trump, card]
    led = wide(spec.suit[view.trump, view.log_cards[start]])
    best = winning_play(spec, view, start, play)
    to_beat = 0 if best == NOTHING else strength(spec, view, wide(view.log_cards[best]), led)
    # Any lead is winning so far, so for a lead "wins" stands for "is high".
    wins = height(spec, view, card) > 0.8 if leads else strength(spec, view, card, led) > to_beat
    turn = wide(play > start) + (play == start + spec.players - 1)
    followed = suit == led and not leads
    play_class = (((appetite * 3 + turn) * 2 + followed) * 2 + wins) * 2 + (suit == trumps)

    first, last = (suit, suit + 1) if followed else (0, SUIT_COUNT)
    seat, starts, ranks = wide(view.log_seats[play]), belief.suit_start, spec.rank[view.trump]
    classes = belief.move_class[_add_move(belief, seat, starts[first], starts[last])]
    for other_suit in range(first, last):
        relation = 0 if other_suit == suit else 4 if other_suit == trumps else 2
        for place in range(unsigned(starts[other_suit]), unsigned(starts[other_suit + 1])):
            other, is_high = wide(belief.cards[place]), belief.heights[place] >= _HIGH
            would_win = is_high if leads else strength(spec, view, other, led) > to_beat
            higher = ranks[unsigned(other)] > rank
            classes[place] = (play_class * 2 + would_win) * 6 + relation + higher


@kernel
def _list_bids(spec: Spec, view: State, belief: Belief) -> None:
    crowd, trumps = wide(spec.players > 3) + (spec.players > 5), trump_suit(view)
    first_trump, trumps_end = belief.suit_start[trumps], belief.suit_start[trumps + 1]
    for seat in range(1, spec.players):
        held = view.held[seat]
        if view.bids[seat] != NOTHING and held > 0:
            need = max(-1, min(view.bids[seat] - view.tricks[seat], 4)) + 1
            cards_left = held - 1 if held < 4 else 3 + (held > 5)
            seat_class = _PLAY_CLASSES + ((crowd * 6 + need) * 5 + cards_left) * 10
            classes = belief.move_class[_add_move(belief, seat, belief.suit_start[0], belief.count)]
            for place in range(belief.count):
                is_trump = (place >= first_trump) & (place < trumps_end)
                classes[place] = seat_class + is_trump * 5 + belief.heights[place]


@kernel
def _weigh(spec: Spec, view: State, factors: Floats, belief: Belief) -> None:
    for seat in range(spec.players):
        for place in range(belief.count):
            belief.chance[seat, place] = 1
        for suit in range(SUIT_COUNT):
            if seat != 0 and view.voids[seat] >> suit & 1:
                for place in range(belief.suit_start[suit], belief.suit_start[suit + 1]):
                    belief.chance[seat, place] = 0
    for move in range(belief.moves):
        chances, classes = belief.chance[belief.move_seat[move]], belief.move_class[move]
        for place in range(belief.move_range[move, 0], belief.move_range[move, 1]):
            chances[np.uint64(place)] *= factors[classes[np.uint64(place)]]
    known = dealers_known_card(spec, view)
    if known != NOTHING and view.dealer != 0 and belief.copies[known] > 0:
        for seat in range(spec.players):
            belief.chance[seat, belief.place[known]] *= seat == view.dealer


@kernel
def _fit_to_hands(spec: Spec, view: State, belief: Belief) -> None:
    """Scales each seat's chances to add up to the cards that it holds."""
    stock = belief.count
    for seat in range(1, spec.players):
        stock -= view.held[seat]
    for seat in range(spec.players):
        chances = belief.chance[seat]
        scale = np.float32(view.held[seat] if seat else stock) / _total(chances, belief.count)
        for place in range(belief.count):
            chances[place] *= scale


@kernel
def _total(values: Floats, count: int) -> Any:
    # Two sums halve the wait for each addition, which is most of the time taken here.
    even, odd = _NO_WEIGHT, values[count - 1] if count % 2 else np.float32(0)
    for pair in range(count // 2):
        even, odd = even + values[2 * pair], odd + values[2 * pair + 1]
    return even + odd


@kernel
def _fit_to_cards(spec: Spec, belief: Belief) -> None:
    """Scales each card's chances to add up to one."""
    totals = belief.totals
    for place in range(belief.count):
        totals[place] = _NO_WEIGHT
    for seat in range(spec.players):
        for place in range(belief.count):
            totals[place] += belief.chance[seat, place]
    for seat in range(spec.players):
        for place in range(belief.count):
            belief.chance[seat, place] /= totals[place]


@kernel
def tally_evidence(spec: Spec, belief: Belief, game: State, tally: Floats) -> None:
    """For each class, adds the cards held in the true `game` to `tally[0]`, and those that were
    expected to `tally[1]`. This is for training only."""
    for move in range(belief.moves):
        seat, classes = belief.move_seat[move], belief.move_class[move]
        start, end = belief.move_range[move, 0], belief.move_range[move, 1]
        for place in range(start, end):
            tally[1, classes[place]] += belief.chance[seat, place]
        owner = (seat + game.turn) % spec.players
        for slot in range(game.held[owner]):
            place = belief.place[game.hands[owner, slot]]
            if start <= place < end:
                tally[0, classes[place]] += 1


# The belief network

_PLAY = 19  # numbers for one play

SUIT = record_of(
    answers=ANSWERS,
    trump=0,
    led=0,
    unseen=0,
    likely_length=0,
    times_led=0,
    played=0,
    plays=(2, _PLAY),  # the seat's latest two cards of the suit
)
SEAT = record_of(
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
def correct_belief(spec: Spec, view: State, belief: Belief, payoffs: Floats, network: Any) -> None:
    """`network` is its packed weights and layers."""
    suits, seats = _describe_opponents(spec, view, belief, payoffs)
    (weights, layers), lengths = network, np.full(len(seats), wide(spec.suits))
    embedded = relu(linear(weights, layers[_SUIT], suits))
    hidden = relu(linear(weights, layers[_SEAT], with_sums(seats, embedded, lengths)))
    context = linear(weights, layers[_CONTEXT], relu(linear(weights, layers[_TRUNK], hidden)))
    mixed = relu(add_spread(linear(weights, layers[_MIX], embedded), context, lengths))
    corrections = linear(weights, layers[_ANSWER], mixed)
    for seat in range(1, spec.players):
        for suit in range(spec.suits):
            row = _suit_row(spec, seat, suit)
            _correct_answers(suits[row], corrections[row], belief.answers[seat, suit])
        _correct_cards(spec, view, belief, seat)
    belief.corrected = True


@kernel
def _correct_answers(priors: Floats, corrections: Floats, out: Floats) -> None:
    for place in range(ANSWERS):
        prior, correction, factor = priors[place], corrections[place], np.float32(0)
        if prior > 0:  # comparisons also keep NaN out, whatever the weights
            correction = min(correction, LIMIT) if correction > -LIMIT else -LIMIT
            factor = np.float32(math.exp(np.float32(correction)))
        out[place] = factor if place < BANDS else 1 - (1 - prior) / (1 - prior + prior * factor)


@kernel
def _correct_cards(spec: Spec, view: State, belief: Belief, seat: int) -> None:
    total = np.float32(0)
    for suit in range(spec.suits):
        factors = belief.answers[seat, suit]
        for place in range(belief.suit_start[suit], belief.suit_start[suit + 1]):
            total += belief.chance[seat, place] * factors[belief.bands[seat, place]]
            belief.below[seat, place + 1] = total
    scale = np.float32(view.held[seat] / max(total, 1e-12))
    for place in range(belief.count):
        belief.below[seat, place + 1] *= scale


@kernel
def _describe_opponents(
    spec: Spec, view: State, belief: Belief, payoffs: Floats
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
            row = suits[_suit_row(spec, seat, suit), 0]
            _describe_suit(spec, view, belief, seat, suit, row)
    return suit_rows, seat_rows


@kernel
def _suit_row(spec: Spec, seat: int, suit: int) -> int:
    return wide((seat - 1) * spec.suits + suit)


@kernel
def _describe_round(spec: Spec, view: State, belief: Belief, payoffs: Floats, row: Row) -> None:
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
def _describe_seat(spec: Spec, view: State, seat: int, row: Row) -> None:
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
def _describe_plays(spec: Spec, view: State, belief: Belief, suits: Any) -> None:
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
                suits[_suit_row(spec, other, suit), 0].times_led += 0.5
        if seat == 0:
            continue
        row = suits[_suit_row(spec, seat, suit), 0]
        if row.played == 0:
            for place in range(belief.place[card], belief.suit_start[suit + 1]):
                belief.bands[seat, place] += _HEIGHTS
        if row.played < 1:
            _describe_play(spec, view, belief, play, row.plays[wide(row.played > 0)])
        row.played += 0.5


@kernel
def _describe_play(spec: Spec, view: State, belief: Belief, play: int, out: Any) -> None:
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
def _describe_suit(spec: Spec, view: State, belief: Belief, seat: int, suit: int, row: Row) -> None:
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


@kernel
def examples_of(
    specs: Specs, views: Games, games: Games, payoffs: Floats, factors: Floats, scratch: Any
) -> tuple[Floats, Floats, Floats]:
    """For each view, the rows of the suits and of the seats, and the suits' true answers.

    `games` are the true games behind `views`, so this is for training only.
    """
    spec, belief, opponents = specs[0], scratch[0], specs[0].players - 1
    suits = np.zeros((len(views), opponents * spec.suits, SUIT_WIDTH), np.float32)
    seats = np.zeros((len(views), opponents, SEAT_WIDTH), np.float32)
    truth = np.zeros((len(views), opponents * spec.suits, ANSWERS), np.float32)
    for index in range(len(views)):
        view = views[index]
        form_belief(spec, view, factors, belief)
        suit_rows, seat_rows = _describe_opponents(spec, view, belief, payoffs[view.size])
        add(suits[index], suit_rows)
        add(seats[index], seat_rows)
        for seat in range(1, spec.players):
            _answer(spec, games[index], belief, seat, truth[index])
    return suits, seats, truth


@kernel
def _answer(spec: Spec, game: State, belief: Belief, seat: int, truth: Floats) -> None:
    owner = (seat + game.turn) % spec.players
    for suit in range(spec.suits):
        row, length, trumps = truth[_suit_row(spec, seat, suit)], 0, 0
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
