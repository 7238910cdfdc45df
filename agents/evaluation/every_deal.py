"""Every deal of a one-round game, and how large its tree is."""

import math
import random
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ohhell_env import Game, Rules
from ohhell_env.engine.spec import TURN_UP, spec_of
from ohhell_env.engine.state import NOTHING

_PROBES = 200


class Deals(NamedTuple):
    hands: NDArray[np.int8]  # (deals, players, hand size), each hand sorted; the last seat deals
    shown: NDArray[np.int8]  # (deals,)
    probability: NDArray[np.float64]  # (deals,)


def every_deal(rules: Rules) -> Deals:
    size = rules.peak
    cards, weights = np.zeros((1, 0), np.int8), np.ones(1)
    for place in range(rules.players * size):
        choices, hand = _left(rules, cards), cards[:, place - place % size :]
        if hand.size:  # a sorted hand stands for all of its orders, and copies make those fewer
            choices[np.arange(len(rules.pack)) < hand[:, -1:]] = 0
        cards, weights = _extended(cards, weights, choices)
        weights /= np.count_nonzero(cards[:, place - place % size :] == cards[:, -1:], axis=1)
    if spec_of(rules)[0]["round_trump"][0] != TURN_UP:
        cards = np.pad(cards, ((0, 0), (0, 1)), constant_values=NOTHING)
    elif cards.shape[1] < rules.cards:
        cards, weights = _extended(cards, weights, _left(rules, cards))
    else:  # one of the dealer's
        cards, weights = _extended(cards, weights, rules.decks - _left(rules, cards[:, -size:]))
    hands = cards[:, :-1].reshape(-1, rules.players, size).copy()
    return Deals(hands, cards[:, -1].copy(), weights / weights.sum())


def estimated_endings(rules: Rules) -> int:
    """The leaves of the tree, by Knuth's method: the mean of 1 / P(game) over random games."""
    generator, total = random.Random(0), 0
    for seed in range(_PROBES):
        game = Game(rules, seed)
        weight = _one_in(rules, game)
        while not game.over:
            legal = game.legal_actions()
            weight *= len(legal)
            game.step(generator.choice(legal))
        total += weight
    return total // _PROBES


def _one_in(rules: Rules, game: Game) -> int:
    """The game's deal comes up once in this many."""
    deal, ways, all_ways = game.round, 1, 1
    stock, stock_size = Counter(dict.fromkeys(game.actions.names, rules.decks)), rules.cards
    for hand in map(Counter, deal.dealt):
        ways *= math.prod(math.comb(stock[card], copies) for card, copies in hand.items())
        all_ways *= math.comb(stock_size, deal.hand_size)
        stock, stock_size = stock - hand, stock_size - deal.hand_size
    if deal.shown is not None:
        ways *= stock[deal.shown] if stock_size else deal.dealt[deal.dealer].count(deal.shown)
        all_ways *= stock_size or deal.hand_size
    return all_ways // ways


def _left(rules: Rules, cards: NDArray[np.int8]) -> NDArray[np.int8]:
    """(rows, kinds): the copies of each card that are not in the row."""
    left = np.full((len(cards), len(rules.pack)), rules.decks, np.int8)
    for column in cards.T:
        left[np.arange(len(cards)), column] -= 1
    return left


def _extended(
    cards: NDArray[np.int8], weights: NDArray[np.float64], choices: NDArray[np.int8]
) -> tuple[NDArray[np.int8], NDArray[np.float64]]:
    rows, added = np.nonzero(choices)
    longer = np.column_stack([cards[rows], added.astype(np.int8)])
    return longer, weights[rows] * choices[rows, added]
