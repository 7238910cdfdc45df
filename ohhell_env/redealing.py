"""Deals again the cards that one seat cannot see, with every deal that fits equally likely.

It is exact and in plain NumPy, for one deal at a time. Our own searches need millions, and have a
compiled sampler.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import NOTHING, SUIT_COUNT, Flags, Integers, new_games
from ohhell_env.engine.viewing import dealers_known_card, read_views
from ohhell_env.game import Game

_TUNINGS, _TRIES_AT_ONCE = 50, 128


def redealt_hands(game: Game, seat: int, random: np.random.Generator) -> list[list[int]]:
    """The cards still held, by seat, drawn from what `seat` observes and from nothing else."""
    specs, views, players = spec_of(game.rules), new_games(1), game.rules.players
    read_views(specs, game.observe(seat)["observation"][None], views, True)
    spec, view = specs[0], views[0]  # the observer is its seat 0
    unseen = view["unseen"][: spec["kinds"]]
    hands: list[list[int]] = [[] for _ in range(players)]
    hands[0] += view["hands"][0, : view["held"][0]].tolist()
    if view["dealer"] and (known := dealers_known_card(spec, view)) != NOTHING:
        hands[view["dealer"]].append(int(known))
        unseen[known] -= 1

    cards = random.permutation(np.repeat(np.arange(len(unseen)), unseen))
    suits = spec["suit"][view["trump"], cards]
    sizes = [int(view["held"][other]) - len(hand) for other, hand in enumerate(hands)]
    voids = np.append(view["voids"][:players], 0)  # the stock comes last, and takes any suit
    lengths = _suit_lengths(
        np.array([*sizes, len(cards) - sum(sizes)]),
        (voids[:, None] >> np.arange(SUIT_COUNT)) & 1 == 0,
        np.bincount(suits, minlength=SUIT_COUNT),
        random,
    )
    for suit, ends in enumerate(lengths.cumsum(axis=0).T):
        for hand, share in zip(hands, np.split(cards[suits == suit], ends), strict=False):
            hand += share.tolist()
    return hands[-seat:] + hands[:-seat]


def _suit_lengths(
    sizes: Integers, allowed: Flags, totals: Integers, random: np.random.Generator
) -> Integers:
    """How many cards of each suit each hand gets, as (hands, suits).

    Each place in a hand draws an allowed suit by weight, until the suits come to their `totals`.
    Any weights make all deals equally likely. Tuning them to the totals only saves tries.
    """
    weights = totals.astype(float)
    for _ in range(_TUNINGS):
        chances = _normalized(allowed * weights)
        weights = _normalized(weights * totals / np.maximum(sizes @ chances, 1e-12))
    while True:
        tries = random.multinomial(sizes, chances, (_TRIES_AT_ONCE, len(sizes)))
        if len(fitting := tries[(tries.sum(axis=1) == totals).all(axis=1)]):
            return np.asarray(fitting[0])


def _normalized(rows: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(rows / np.maximum(rows.sum(axis=-1, keepdims=True), 1e-300))
