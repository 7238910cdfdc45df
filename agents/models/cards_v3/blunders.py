"""Rules out cards that are provably worse for the seat's own points than another.

Such a mistake is too rare or too cheap for rewards to train it away, but any player can see it.
The proofs let the others hold any unseen card of a suit that they have not shown out of.
"""

from typing import Any

import numpy as np

from ohhell_env.engine.duties import DUTIES, suits_due
from ohhell_env.engine.moves import is_legal
from ohhell_env.engine.spec import Spec, Specs
from ohhell_env.engine.state import (
    MAX_KINDS,
    NOTHING,
    PLAY,
    SUIT_COUNT,
    Floats,
    GameRecord,
    Games,
    Integers,
)
from ohhell_env.engine.tricks import led_suit, strength, takes_lead, trump_suit
from ohhell_env.engine.viewing import count_unseen
from ohhell_env.jit.kernel import kernel, outlined, wide

ENDING = 4  # with at most this many cards, every line of play is tried
_WORTH = 0.2  # in pay-offs; less may be well spent on spoiling another seat's bid

# A trick, as sets of the hand's slots: those that can take it, those that can lose it, and then
# those that meet each duty.
_WINS, _LOSES, _DUE = range(3)
_DUTIES = len(DUTIES)
_FLOOR, _CEILING = range(2)  # the pay-off that the seat can force, and the most it can hope for


@kernel
def rule_out_blunders(specs: Specs, views: Games, payoffs: Floats) -> None:
    """Takes them out of each view's legal moves."""
    spec, tops = specs[0], np.empty(SUIT_COUNT, np.int64)
    tricks = np.empty((1 + MAX_KINDS, _DUE + _DUTIES), np.int64)
    bounds = np.empty((2**ENDING, ENDING + 1, 2, 2), np.float32)
    for index in range(len(views)):
        view = views[index]
        if view.phase != PLAY or view.legal_count == 1 or spec.cancel:  # any card may be cancelled
            continue
        pays = payoffs[view.size, view.bids[0], view.tricks[0] :]
        _find_tops(spec, view, tops)
        wins, loses = _open_trick(spec, view, tops)
        _drop(view, _wrong_ends_of_suits(spec, view, pays, wins, loses))
        if view.held[0] <= ENDING and view.legal_count > 1:
            _solve(view, tricks[: _list_tricks(spec, view, tops, tricks)], pays, bounds)
            _drop(view, _outdone(view, bounds, wins, loses))


@kernel
def _drop(view: GameRecord, slots: int) -> None:
    kept = 0
    for move in range(view.legal_count):
        card = view.legal[kept] = view.legal[move]
        stays = True
        for slot in range(view.held[0]):
            stays &= not (slots >> slot & 1 and view.hands[0, slot] == card)
        kept += stays
    view.legal_count = kept


@kernel
def _find_tops(spec: Spec, view: GameRecord, tops: Integers) -> None:
    """Counts the unseen cards, and notes the highest of each suit."""
    count_unseen(spec, view, wide(0), view.unseen)
    suits, ranks = spec.suit[view.trump], spec.rank[view.trump]
    for suit in range(SUIT_COUNT):
        tops[suit] = NOTHING
    for card in range(spec.kinds):
        top = tops[suits[card]]
        if view.unseen[card] > 0 and (top == NOTHING or ranks[card] > ranks[top]):
            tops[suits[card]] = card


@kernel
def _suits_held(view: GameRecord, end: int) -> Any:
    """A bit for each suit that one of the seats 1 to `end - 1` may hold."""
    suits = 0
    for seat in range(1, end):
        suits |= ~view.voids[seat]
    return suits


@outlined
def _can_be_beaten(
    spec: Spec, view: GameRecord, tops: Integers, card: int, led: int, held: int
) -> Any:
    beaten = False
    for suit in (led, wide(trump_suit(view))):
        if held >> suit & 1 and tops[suit] != NOTHING:
            beaten |= strength(spec, view, tops[suit], led) > strength(spec, view, card, led)
    return beaten


@kernel
def _open_trick(spec: Spec, view: GameRecord, tops: Integers) -> tuple[int, int]:
    """The slots that can take the trick on the table, and those that can lose it."""
    wins = loses = 0
    held, led = _suits_held(view, wide(view.leader or spec.players)), led_suit(spec, view)
    for slot in range(view.held[0]):
        card = wide(view.hands[0, slot])
        if is_legal(view, card):
            suit = wide(spec.suit[view.trump, card]) if led == NOTHING else led
            leads = takes_lead(spec, view, card)
            wins |= leads << slot
            loses |= (not leads or _can_be_beaten(spec, view, tops, card, suit, held)) << slot
    return wins, loses


@kernel
def _wrong_ends_of_suits(spec: Spec, view: GameRecord, pays: Floats, wins: int, loses: int) -> Any:
    """Of two cards of a suit that are sure to do the same in this trick, a seat that then wants
    no trick keeps the lower, and one that wants them all keeps the higher."""
    wrong, later, suits = 0, view.held[0] - 1, spec.suit[view.trump]
    for taken in range(2):
        alike = wins & ~loses if taken else loses & ~wins
        wants_none = wants_all = True
        for more in range(later):
            wants_none &= pays[taken] > pays[taken + more + 1] + _WORTH
            wants_all &= pays[taken + later] > pays[taken + more] + _WORTH
        for slot in range(view.held[0] if wants_none or wants_all else 0):
            for other in range(view.held[0] if alike >> slot & 1 else 0):
                card, rival = wide(view.hands[0, slot]), wide(view.hands[0, other])
                if alike >> other & 1 and suits[card] == suits[rival]:
                    low, high = (card, rival) if wants_none else (rival, card)
                    wrong |= _is_weaker(spec, view, low, high) << slot
    return wrong


@kernel
def _is_weaker(spec: Spec, view: GameRecord, low: int, high: int) -> Any:
    """Whether `low` ranks below `high`, with an unseen card that tells them apart."""
    suits, ranks, apart = spec.suit[view.trump], spec.rank[view.trump], False
    for card in range(spec.kinds if ranks[low] < ranks[high] else 0):
        between = suits[card] == suits[low] and ranks[low] <= ranks[card] <= ranks[high]
        apart |= between and view.unseen[card] > 0
    return apart


@kernel
def _list_tricks(spec: Spec, view: GameRecord, tops: Integers, tricks: Integers) -> int:
    """The seat's own lead, and then each different lead of the others. Returns their number."""
    start, plays, suits = view.trick_start, view.plays, spec.suit[view.trump]
    held, count, last_led = _suits_held(view, wide(spec.players)), 0, NOTHING
    for lead in range(NOTHING, spec.kinds):
        own = lead == NOTHING
        if not (own or (view.unseen[lead] > 0 and held >> suits[lead] & 1)):
            continue
        wins = loses = 0
        for slot in range(view.held[0]):
            card = wide(view.hands[0, slot])
            led = wide(suits[card if own else lead])
            leads = own or strength(spec, view, card, led) > strength(spec, view, lead, led)
            followed = own or spec.players > 2
            beaten = not leads or (followed and _can_be_beaten(spec, view, tops, card, led, held))
            wins, loses = wins | leads << slot, loses | beaten << slot
        if own or suits[lead] != last_led or wins != tricks[count - 1, _WINS]:
            tricks[count, _WINS], tricks[count, _LOSES] = wins, loses
            view.log_cards[plays], view.trick_start, view.plays = lead, plays, plays + (not own)
            _note_duties(spec, view, tricks[count, _DUE:])
            count, last_led = count + 1, NOTHING if own else wide(suits[lead])
    view.trick_start, view.plays = start, plays
    return count


@kernel
def _note_duties(spec: Spec, view: GameRecord, out: Integers) -> None:
    for duty in range(_DUTIES):
        due, out[duty] = suits_due(spec, view, duty), 0
        for slot in range(view.held[0]):
            out[duty] |= (due >> spec.suit[view.trump, view.hands[0, slot]] & 1) << slot


@kernel
def _solve(view: GameRecord, tricks: Integers, pays: Floats, bounds: Floats) -> None:
    """Fills `bounds`, by the slots still held, the further tricks taken, and who leads."""
    cards = wide(view.held[0])
    for hand in range(2**cards - 1):
        played = cards
        for slot in range(cards):
            played -= hand >> slot & 1
        for taken in range(played + 1):
            for index in range(len(tricks)):
                floor = ceiling = pays[taken]
                if hand:
                    floor, ceiling = _best_card(bounds, tricks[index], hand, taken, index == 0)
                out = bounds[hand, taken, wide(index == 0)]
                out[_FLOOR] = floor if index < 2 else min(floor, out[_FLOOR])
                out[_CEILING] = ceiling if index < 2 else max(ceiling, out[_CEILING])


@kernel
def _best_card(bounds: Floats, trick: Integers, hand: int, taken: int, leads: bool) -> Any:
    legal = hand
    for duty in range(_DUTIES - 1, -1, -1):
        legal = (hand & trick[_DUE + duty]) or legal
    floor = ceiling = np.float32(-np.inf)
    for slot in range(ENDING):
        # A ban on leading trumps may have been lifted by then, so hope ignores it.
        if (hand if leads else legal) >> slot & 1:
            low, high = _after(bounds, hand, taken, slot, trick[_WINS], trick[_LOSES])
            floor, ceiling = max(floor, low) if legal >> slot & 1 else floor, max(ceiling, high)
    return floor, ceiling


@kernel
def _after(bounds: Floats, hand: int, taken: int, slot: int, wins: int, loses: int) -> Any:
    """The floor and the ceiling of playing `slot`."""
    rest, best, worst = hand - (1 << slot), wins >> slot & 1, 1 - (loses >> slot & 1)
    return (
        min(bounds[rest, taken + best, best, _FLOOR], bounds[rest, taken + worst, worst, _FLOOR]),
        max(
            bounds[rest, taken + best, best, _CEILING], bounds[rest, taken + worst, worst, _CEILING]
        ),
    )


@kernel
def _outdone(view: GameRecord, bounds: Floats, wins: int, loses: int) -> Any:
    """The slots that can get no more than another is sure of, and may get far less than it."""
    wrong, cards = 0, wide(view.held[0])
    for slot in range(cards):
        for other in range(cards):
            if is_legal(view, wide(view.hands[0, slot])) and is_legal(
                view, wide(view.hands[0, other])
            ):
                low, high = _after(bounds, 2**cards - 1, wide(0), slot, wins, loses)
                floor, ceiling = _after(bounds, 2**cards - 1, wide(0), other, wins, loses)
                wrong |= (floor >= high and ceiling > low + _WORTH) << slot
    return wrong
