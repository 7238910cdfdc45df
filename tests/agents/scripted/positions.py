"""Rule sets and positions that the scripted players are tried on."""

import random

import numpy as np

from ohhell_env import PRESETS, Game, Rules

RULE_SETS = {
    **{name: Rules.preset(name) for name in PRESETS},
    "two players": Rules(players=2, hand_sizes=(26, 9, 1), scoring="penalty"),
    "twelve players": Rules(players=12, deck="500-73", decks=4, hand_sizes=(24, 3)),
    "no trump": Rules(players=3, trump="none", hook=False),
    "joker auction": Rules(players=7, deck="500", trump="auction", allow_inversion=True),
    "cancelled pairs": Rules(players=5, decks=3, duplicates="cancel", trump="spades"),
    "romanian": Rules(ranks=8, hand_sizes=(8, 5), must_trump=True, hook_from=6),
    "hidden bids": Rules(bidding="simultaneous", trump=["hearts", "none"]),
    "dealer leads": Rules(hand_sizes=(6, 2), trump="auction", dealer_leads=True, break_trump=True),
    "tiny pack": Rules(players=2, ranks=3, suits=2, trump="auction", allow_inversion=True),
}


def peak_round(rules):
    return rules.replace(hand_sizes=(rules.peak,))


def positions(rules, seed):
    """A copy of the game before each move of one random game."""
    game, chooser = Game(rules, seed), random.Random(seed)
    while not game.over:
        yield game.copy()
        game.step(chooser.choice(game.legal_actions()))


def choices(rules, seed):
    return [game for game in positions(rules, seed) if len(game.legal_actions()) > 1]


def as_batch(games):
    seen = [game.observe() for game in games]
    return tuple(np.stack([each[key] for each in seen]) for key in ("observation", "action_mask"))


def staged(hands, moves="", turned=None, **changes):
    """One round from hands like "AS 2C", with the last seat dealing, after moves like "1, AS"."""
    cards = [hand.split() for hand in hands]
    rules = Rules(players=len(cards), hand_sizes=(len(cards[0]),), **changes)
    deal = {"hands": cards} | ({"turned": turned} if turned else {})
    game = Game(rules, 0, dealer=len(cards) - 1, deals=[deal])
    for move in filter(None, moves.split(", ")):
        game.step(game.actions.id(f"bid {move}" if move.isdigit() else move))
    return game


def move_of(agent_class, game):
    return game.actions.name(agent_class(game.rules).act(game.observe()))
