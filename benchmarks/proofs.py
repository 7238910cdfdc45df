"""Proves that one card is worse than another at making a bid, near the end of a `river` round.

It uses the engine and no player. The enumeration lets the others play any card that is still
unseen, and lets any of them lead after a trick that the seat lost. That covers every real deal.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from ohhell_agents import sample_games
from ohhell_env import Game, Rules
from ohhell_env.actions import TRUMPS
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import NOTHING, new_games
from ohhell_env.engine.tricks import strength
from ohhell_env.game import Observation

RULES = Rules()
SUIT = [card.suit for card in RULES.pack]
_TRIES = 100  # deals in which to find one that tells two cards apart


class Trick(NamedTuple):
    """An open trick, as it comes to the seat."""

    led: int = NOTHING  # a suit
    best: int = 0  # the strength to beat
    last: bool = False  # whether nobody plays after the seat


class Holding(NamedTuple):
    cards: frozenset[int]
    wanted: int  # the tricks that the bid still needs

    def after(self, card: int, won: bool) -> "Holding":
        return Holding(self.cards - {card}, self.wanted - won)


class Proof:
    def __init__(self, cards: frozenset[int], unseen: set[int], trump: int) -> None:
        self._trump = trump
        # Unseen cards of a suit are alike if none of the seat's cards lies between them.
        self._others = {(SUIT[c], sum(own < c for own in cards)): c for c in unseen}.values()
        self._followed = {
            Trick(SUIT[lead], max(strengths(trump, SUIT[lead])[c] for c in (lead, other)), last)
            for lead, other, last in itertools.product(self._others, self._others, (False, True))
        }
        self._no_worse = functools.cache(self._no_worse_holding)
        self._ends = functools.cache(self._ends_of_holding)
        self._results = functools.cache(self._results_of_trick)

    def no_worse(self, trick: Trick, a: Holding, card_a: int, b: Holding, card_b: int) -> bool:
        """Whether `card_a` from `a` makes the bid whenever `card_b` from `b` does."""
        if trick.led == NOTHING and SUIT[card_a] != SUIT[card_b] and len(a.cards) > 1:
            # The others would answer with other cards, so the two cannot be compared play by play.
            return self._certain(trick, a, card_a) or not self._possible(trick, b, card_b)
        return all(
            self._no_worse(a.after(card_a, won_a), b.after(card_b, won_b), won_a)
            if won_a == won_b
            else self._ends(a.after(card_a, won_a), won_a)[0]
            or not self._ends(b.after(card_b, won_b), won_b)[1]
            for won_a, won_b in self._results(trick, card_a, card_b)
        )

    def _no_worse_holding(self, a: Holding, b: Holding, leads: bool) -> bool:
        if not a.cards:
            return a.wanted == 0 or b.wanted != 0
        return all(
            any(self.no_worse(trick, a, card_a, b, card_b) for card_a in self._legal(trick, a))
            for trick in self._tricks(leads)
            for card_b in self._legal(trick, b)
        )

    def _ends_of_holding(self, held: Holding, leads: bool) -> tuple[bool, bool]:
        """Whether the bid is certain, and whether it is possible."""
        if not held.cards:
            return held.wanted == 0, held.wanted == 0
        options = [(trick, self._legal(trick, held)) for trick in self._tricks(leads)]
        return (
            all(any(self._certain(t, held, card) for card in cards) for t, cards in options),
            any(self._possible(t, held, card) for t, cards in options for card in cards),
        )

    def _certain(self, trick: Trick, held: Holding, card: int) -> bool:
        return all(self._ends(held.after(card, w), w)[0] for (w,) in self._results(trick, card))

    def _possible(self, trick: Trick, held: Holding, card: int) -> bool:
        return any(self._ends(held.after(card, w), w)[1] for (w,) in self._results(trick, card))

    def _results_of_trick(self, trick: Trick, *cards: int) -> set[tuple[bool, ...]]:
        """Whether each of `cards` takes the trick, for every way in which it can end."""
        powers = [strengths(self._trump, SUIT[c] if trick.led < 0 else trick.led) for c in cards]
        later = [] if trick.last else list(self._others)
        # Of the later cards only the strongest matters, for each suit that might be the one led.
        led = 1 if trick.led != NOTHING else len({SUIT[card] for card in cards})
        return {
            tuple(
                power[card] > max([trick.best, *(power[other] for other in others)])
                for card, power in zip(cards, powers, strict=True)
            )
            for count in range(led + 1)
            for others in itertools.combinations(later, count)
        }

    def _tricks(self, leads: bool) -> set[Trick]:
        return {Trick()} if leads else self._followed

    def _legal(self, trick: Trick, held: Holding) -> list[int]:
        suits = _suits_allowed(frozenset(SUIT[card] for card in held.cards), trick.led)
        return [card for card in held.cards if SUIT[card] in suits]


def wrong_cards(observation: Observation) -> set[int]:
    """The legal cards for which another makes the bid whenever they do, and on some more deals."""
    (game,) = sample_games(observation, RULES, seed=0)
    now, ids = game.round, game.actions.id
    held = Holding(frozenset(map(ids, now.hands[0])), int(now.bids[0] or 0) - now.tricks[0])
    seen = {*held.cards, ids(now.shown), *(ids(move.name) for move in now.moves)}
    trump, table, trick = TRUMPS.index(str(now.trump)), [ids(p.card) for p in now.trick], Trick()
    if table:
        best = max(strengths(trump, SUIT[table[0]])[card] for card in table)
        trick = Trick(SUIT[table[0]], best, len(table) == RULES.players - 1)
    proof = Proof(held.cards, set(range(len(SUIT))) - seen, trump)
    return {
        worse
        for better, worse in itertools.permutations(game.legal_actions(), 2)
        if proof.no_worse(trick, held, better, held, worse)
        and not proof.no_worse(trick, held, worse, held, better)
        and any(can_make(each, better) > can_make(each, worse) for each in _deals(observation))
    }


def can_make(game: Game, card: int) -> bool:
    """Whether seat 0 can make its bid after `card`, if the others play their first legal cards."""
    game, before = game.copy(), game.scores[0]
    over = game.step(card)
    while not over and game.turn:
        over = game.step(game.legal_actions()[0])
    return game.scores[0] > before if over else any(can_make(game, c) for c in game.legal_actions())


@functools.cache
def strengths(trump: int, led: int) -> list[int]:
    games = new_games(1)
    games["trump"] = trump
    return [strength(spec_of(RULES)[0], games[0], card, led) for card in range(len(SUIT))]


def _deals(observation: Observation) -> Iterator[Game]:
    for seed in range(_TRIES // 10):
        yield from sample_games(observation, RULES, 10, seed)


@functools.cache
def _suits_allowed(suits: frozenset[int], led: int) -> frozenset[int]:
    """Which of the suits in a hand the engine lets it play."""
    if led == NOTHING:
        return suits
    own = [RULES.pack[SUIT.index(suit)].name for suit in suits]
    theirs = [card.name for card in RULES.pack if card.suit == led][-len(own) :]
    rules = Rules(players=2, hand_sizes=(len(own),), trump="none", hook=False)
    game = Game(rules, 0, dealer=1, deals=[{"hands": [theirs, own]}])
    for move in ("bid 0", "bid 0", theirs[0]):
        game.step(game.actions.id(move))
    return frozenset(SUIT[card] for card in game.legal_actions())
