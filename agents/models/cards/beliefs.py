"""Who probably holds each unseen card, judged from the bids and from the order of play.

Each bid and card is evidence of the cards that its seat holds: a seat that needed a trick and let
one go probably has no winner. Evidence is sorted into classes, and each class has a factor
that multiplies the odds of the seat holding such a card. Training fits the factors to its own
games, and the policy file stores them as `tell_factors`.
"""

import math
from typing import Any, TypeAlias

import numpy as np

from ohhell_agents.models.layout import height
from ohhell_env.engine.spec import Spec, Specs
from ohhell_env.engine.state import (
    INVERSION,
    MAX_CARDS,
    MAX_KINDS,
    NOTHING,
    SUIT_COUNT,
    Floats,
    GameRecord,
    Games,
)
from ohhell_env.engine.tricks import strength, trump_suit, winning_play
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
_TINY = np.float32(1e-12)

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
        ("bands", np.uint8, (MAX_PLAYERS, MAX_CARDS)),  # the belief network's
        ("wins", np.float32, 3),  # the features'
    ],
    align=True,
)
Belief: TypeAlias = Any  # one BELIEF record


def new_belief() -> Any:
    """Room for one. A kernel that made its own would free it while the record was still in use."""
    return np.empty(1, BELIEF)


@kernel
def form_belief(spec: Spec, view: GameRecord, factors: Floats, belief: Belief) -> None:
    _list_unseen(spec, view, belief)
    belief.moves = 0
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
def holds_none(view: GameRecord, seat: int, expected_cards: float) -> float:
    """The chance that a seat holds no card of a set, if each of its cards were a separate draw."""
    draws = view.held[unsigned(seat)]
    miss, chance = max(1 - expected_cards / max(draws, 1), 0.0), 1.0
    for bit in range(_HAND_BITS):  # by squaring, and with no branch to mispredict
        chance *= miss if draws >> bit & 1 else 1.0
        miss *= miss
    return chance


@kernel
def _list_unseen(spec: Spec, view: GameRecord, belief: Belief) -> None:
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
def _list_plays(spec: Spec, view: GameRecord, belief: Belief) -> None:
    for seat in range(spec.players):
        belief.tricks[seat] = 0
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
    spec: Spec, view: GameRecord, belief: Belief, start: int, play: int, appetite: int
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
def _list_bids(spec: Spec, view: GameRecord, belief: Belief) -> None:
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
def _weigh(spec: Spec, view: GameRecord, factors: Floats, belief: Belief) -> None:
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
def _fit_to_hands(spec: Spec, view: GameRecord, belief: Belief) -> None:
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
    even, odd = _TINY, values[count - 1] if count % 2 else np.float32(0)
    for pair in range(count // 2):
        even, odd = even + values[2 * pair], odd + values[2 * pair + 1]
    return even + odd


@kernel
def _fit_to_cards(spec: Spec, belief: Belief) -> None:
    """Scales each card's chances to add up to one."""
    totals = belief.totals
    for place in range(belief.count):
        totals[place] = _TINY
    for seat in range(spec.players):
        for place in range(belief.count):
            totals[place] += belief.chance[seat, place]
    for seat in range(spec.players):
        for place in range(belief.count):
            belief.chance[seat, place] /= totals[place]


@kernel
def tally_evidence(
    specs: Specs, views: Games, games: Games, factors: Floats, scratch: Any, tally: Any
) -> None:
    """For each class, adds the cards really held to `tally[0]` and those expected to `tally[1]`.

    `games` are the true games behind `views`, so this is for training only.
    """
    spec, belief = specs[0], scratch[0]
    for row in range(len(views)):
        view, game = views[row], games[row]
        form_belief(spec, view, factors, belief)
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
