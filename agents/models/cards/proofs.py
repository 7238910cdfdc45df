"""Rules out cards that are provably worse for the seat's own points than another.

Such a mistake is too rare or too cheap for rewards to train it away, but any player can see it.
The proofs let the others hold any unseen card of a suit that they have not shown out of.

In a trick, a card's *threat* is the number of unseen cards that may still beat it, or `_BEATEN`.
Of two cards in the same trick, the one under less threat wins whenever the other does.
"""

from typing import Any

import numpy as np

from ohhell_env.engine import Floats, Games, Spec, Specs, State
from ohhell_env.engine.moves import is_legal
from ohhell_env.engine.state import MAX_CARDS, MAX_KINDS, NOTHING, PLAY
from ohhell_env.engine.tricks import DUTIES, led_suit, strength, suits_due, takes_lead, trump_suit
from ohhell_env.engine.viewing import count_unseen
from ohhell_env.jit.kernel import kernel, outlined, wide
from ohhell_env.rules import MAX_HAND

# With at most this many cards, every line of play is tried, and lines are compared deal by deal.
_ENDING, _COMPARED = 4, 3
_WORTH = 0.2  # in pay-offs; less may be well spent on spoiling another seat's bid
_BEATEN, _DUTIES = MAX_CARDS, len(DUTIES)

# A hand is a set of the view's slots, with a bit for each.
_TRICK = np.dtype(
    [
        ("leads", np.int64),  # whether the seat does
        ("threats", np.int64, MAX_HAND),
        ("due", np.int64, _DUTIES),  # the slots that meet each duty
    ]
)
_NOTES = np.dtype(
    [
        ("suits", np.int64, MAX_HAND),
        ("above", np.int64, MAX_HAND),  # unseen cards of the slot's suit
        ("trump_suit", np.int64),
        ("trumps", np.int64),  # unseen
        # By the hand that is left, the further tricks taken, and whether the seat is on lead:
        ("floor", np.float32, (2**_ENDING, _ENDING + 1, 2)),  # the pay-off that it can force
        ("ceiling", np.float32, (2**_ENDING, _ENDING + 1, 2)),  # the most that it can hope for
        ("as_good", np.uint8, (2**_ENDING, 2**_ENDING, _ENDING + 1, 2)),  # as a second hand
    ],
    align=True,
)


@kernel
def rule_out_blunders(specs: Specs, views: Games, payoffs: Floats) -> None:
    """Takes them out of each view's legal moves."""
    # A kernel would free an array of its own while one of its records was still in use.
    _rule_out(specs, views, payoffs, np.empty(1, _NOTES), np.empty(2 + MAX_KINDS, _TRICK))


@outlined
def _rule_out(specs: Specs, views: Games, payoffs: Floats, room: Any, tricks: Any) -> None:
    spec, notes, now = specs[0], room[0], tricks[0]
    for index in range(len(views)):
        view = views[index]
        if view.phase != PLAY or view.legal_count == 1 or spec.cancel:  # any card may be cancelled
            continue
        pays, cards = payoffs[view.size, view.bids[0], view.tricks[0] :], wide(view.held[0])
        _count_higher_cards(spec, view, notes)
        _describe_trick(spec, view, notes, wide(view.leader or spec.players), now)
        if cards <= _ENDING:
            later = tricks[1 : 1 + _list_later_tricks(spec, view, notes, tricks[1:])]
            _find_bounds(notes, later, pays, cards)
            _compare_hands(notes, later, cards)
        for slot in range(cards):
            for other in range(cards if is_legal(view, wide(view.hands[0, slot])) else 0):
                if other != slot and is_legal(view, wide(view.hands[0, other])):
                    wrong = _is_wrong_end(notes, now, pays, cards, slot, other)
                    if wrong or (cards <= _ENDING and _is_outdone(notes, now, cards, slot, other)):
                        _drop(view, wide(view.hands[0, slot]))
                        break


@kernel
def _drop(view: State, card: int) -> None:
    kept = 0
    for move in range(view.legal_count):
        view.legal[kept] = view.legal[move]
        kept += view.legal[move] != card
    view.legal_count = kept


@kernel
def _count_higher_cards(spec: Spec, view: State, notes: Any) -> None:
    count_unseen(spec, view, wide(0), view.unseen)
    suits, ranks = spec.suit[view.trump], spec.rank[view.trump]
    notes.trump_suit, notes.trumps = trump_suit(view), 0
    for card in range(spec.kinds):
        notes.trumps += view.unseen[card] * (suits[card] == notes.trump_suit)
    for slot in range(view.held[0]):
        own, above = view.hands[0, slot], 0
        for card in range(spec.kinds):
            above += view.unseen[card] * ((suits[card] == suits[own]) & (ranks[card] > ranks[own]))
        notes.suits[slot], notes.above[slot] = suits[own], above


@kernel
def _suits_held(view: State, end: int) -> Any:
    """A bit for each suit that one of the seats 1 to `end - 1` may hold."""
    suits = 0
    for seat in range(1, end):
        suits |= ~view.voids[seat]
    return suits


@outlined
def _describe_trick(spec: Spec, view: State, notes: Any, end: int, trick: Any) -> None:
    """The view's open trick, to which the seats 1 to `end - 1` may yet play."""
    held, trumps = _suits_held(view, end), notes.trump_suit
    trick.leads = led_suit(spec, view) == NOTHING
    for slot in range(view.held[0]):
        suit = notes.suits[slot]
        threat = notes.above[slot] * (held >> suit & 1)
        threat += notes.trumps * (held >> trumps & 1) * (suit != trumps)
        ahead = takes_lead(spec, view, wide(view.hands[0, slot]))
        trick.threats[slot] = threat if ahead else _BEATEN
    for duty in range(_DUTIES):
        due, trick.due[duty] = suits_due(spec, view, duty), 0
        for slot in range(view.held[0]):
            trick.due[duty] |= (due >> notes.suits[slot] & 1) << slot


@kernel
def _list_later_tricks(spec: Spec, view: State, notes: Any, tricks: Any) -> int:
    """The seat's own lead, and each lead of the others that differs. Returns their number."""
    start, plays, players = view.trick_start, view.plays, wide(spec.players)
    view.trick_start = plays
    _describe_trick(spec, view, notes, players, tricks[0])
    view.plays, held, count, last = plays + 1, _suits_held(view, players), 1, NOTHING
    for lead in range(spec.kinds):
        led = wide(spec.suit[view.trump, lead])
        if view.unseen[lead] > 0 and held >> led & 1:
            kind, power = led, strength(spec, view, lead, led)
            for slot in range(view.held[0]):
                kind += 8 * (strength(spec, view, wide(view.hands[0, slot]), led) > power)
            if kind != last:
                view.log_cards[plays] = lead
                _describe_trick(spec, view, notes, players * (players > 2), tricks[count])
                count, last = count + 1, kind
    view.trick_start, view.plays = start, plays
    return count


@kernel
def _legal(trick: Any, hand: int) -> Any:
    """The slots that are sure to be legal, and those that may be: a ban on a lead may be lifted."""
    legal = hand
    for duty in range(_DUTIES - 1, -1, -1):
        legal = (hand & trick.due[duty]) or legal
    return legal, hand if trick.leads else legal


@kernel
def _size(hand: int) -> int:
    return (hand & 1) + (hand >> 1 & 1) + (hand >> 2 & 1) + (hand >> 3)


@kernel
def _find_bounds(notes: Any, tricks: Any, pays: Floats, cards: int) -> None:
    for hand in range(2**cards - 1):
        for taken in range(cards - _size(hand) + 1):
            for index in range(len(tricks)):
                trick, (sure, possible) = tricks[index], _legal(tricks[index], hand)
                floor = ceiling = np.float32(-np.inf) if hand else pays[taken]
                for slot in range(cards):
                    if possible >> slot & 1:
                        low, high = _bounds(notes, trick, hand, taken, slot)
                        floor = max(floor, low) if sure >> slot & 1 else floor
                        ceiling = max(ceiling, high)
                at = hand, taken, trick.leads
                notes.floor[at] = floor if index < 2 else min(floor, notes.floor[at])
                notes.ceiling[at] = ceiling if index < 2 else max(ceiling, notes.ceiling[at])


@kernel
def _bounds(notes: Any, trick: Any, hand: int, taken: int, slot: int) -> Any:
    """The floor and the ceiling of playing `slot`."""
    can, must = wide(trick.threats[slot] < _BEATEN), wide(trick.threats[slot] == 0)
    best, worst = (hand - (1 << slot), taken + can, can), (hand - (1 << slot), taken + must, must)
    floor = min(notes.floor[best], notes.floor[worst])
    return floor, max(notes.ceiling[best], notes.ceiling[worst])


@kernel
def _compare_hands(notes: Any, tricks: Any, cards: int) -> None:
    for hand in range(2**cards - 1):
        for other in range(2**cards - 1):
            for taken in range((cards - _size(hand) + 1) * (_size(hand) == _size(other))):
                as_good = notes.as_good[hand, other, taken]
                as_good[0] = as_good[1] = hand == other or cards <= _COMPARED
                for index in range(len(tricks) if hand != other else 0):
                    trick = tricks[index]
                    if as_good[trick.leads]:
                        as_good[trick.leads] = _has_answers(notes, trick, hand, other, taken)


@kernel
def _has_answers(notes: Any, trick: Any, hand: int, other: int, taken: int) -> bool:
    """Whether `hand` has a card as good as each that `other` may play."""
    ours, theirs = _legal(trick, hand)[0], _legal(trick, other)[1]
    for rival in range(_COMPARED):
        answered = not theirs >> rival & 1
        for slot in range(_COMPARED):
            if ours >> slot & 1 and not answered:
                answered = _is_as_good(notes, trick, taken, hand, slot, other, rival)
        if not answered:
            return False
    return True


@outlined
def _is_as_good(
    notes: Any, trick: Any, taken: int, hand: int, slot: int, other: int, rival: int
) -> bool:
    """Whether `slot` from `hand` pays as much as `rival` from `other`, on every deal."""
    ours, theirs = trick.threats[slot], trick.threats[rival]
    if trick.leads and notes.suits[slot] != notes.suits[rival]:
        # The others would answer with other cards, unless they are down to their last. Then a
        # trump, or the top of a suit, wins whenever a card under more threat does.
        safer = slot if ours < theirs or (ours == theirs and notes.above[rival]) else rival
        if _size(hand) > 1 or (notes.above[safer] and notes.suits[safer] != notes.trump_suit):
            floor = _bounds(notes, trick, hand, taken, slot)[0]
            return bool(floor >= _bounds(notes, trick, other, taken, rival)[1])
    hand, other = hand - (1 << slot), other - (1 << rival)
    # Each way in which the trick can end: the cards under at most this threat take it.
    for limit in (-1, ours, theirs):
        if limit < _BEATEN and (limit >= 0 or min(ours, theirs) > 0):
            wins, rival_wins = wide(ours <= limit), wide(theirs <= limit)
            floor = notes.floor[hand, taken + wins, wins]
            alike = wins == rival_wins and notes.as_good[hand, other, taken + wins, wins]
            if not alike and floor < notes.ceiling[other, taken + rival_wins, rival_wins]:
                return False
    return True


@kernel
def _is_outdone(notes: Any, trick: Any, cards: int, slot: int, other: int) -> Any:
    """Whether `other` never pays less than `slot`, and may pay far more."""
    hand, none = 2**cards - 1, wide(0)
    ceiling = _bounds(notes, trick, hand, none, other)[1]
    return (
        ceiling - _bounds(notes, trick, hand, none, slot)[0] > _WORTH
        and _is_as_good(notes, trick, none, hand, other, hand, slot)
        and not _is_as_good(notes, trick, none, hand, slot, hand, other)
    )


@kernel
def _is_wrong_end(notes: Any, trick: Any, pays: Floats, cards: int, slot: int, other: int) -> Any:
    """In a hand of any size, of two cards of a suit that are sure to do the same in this trick, a
    seat that then wants no trick keeps the lower, and one that wants them all keeps the higher."""
    threat, is_lower = trick.threats[slot], notes.above[slot] > notes.above[other]
    if threat != trick.threats[other] or notes.suits[slot] != notes.suits[other]:
        return False
    wrong = threat in (0, _BEATEN) and notes.above[slot] != notes.above[other]
    first = wide(threat == 0)
    wanted = first if is_lower else first + cards - 1
    for tricks in range(first, first + cards):
        wrong &= tricks == wanted or pays[wanted] > pays[tricks] + _WORTH
    return wrong
