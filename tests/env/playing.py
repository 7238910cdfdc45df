"""What the environment's tests share: random rules, random moves and ways to compare."""

import random

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from ohhell_env import Game, Rules
from ohhell_env.cards import SUIT_NAMES
from ohhell_env.rules import SWITCHES
from ohhell_env.scoring import SCORINGS


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def house_scoring(bid, tricks, hand_size):
    return 5 * hand_size + bid if bid == tricks else 2 * tricks - 3 * bid


FORMULAS = [
    {"made": "10 + bid^2", "missed": "-5 * off * (off + 1) / 2"},
    {"made": "10 + bid if bid else max(2, hand_size // players)", "missed": 0},
]


def random_rules(generator):
    """Any options together. Full deals come up often, since several rules bear only on them."""
    table = {
        "players": generator.choice([2, 3, 4, 4, 4, 5, 6, 7, 8, 9, 10, 11, 12]),
        "deck": generator.choice(["standard", "standard", "500", "500-73"]),
        "decks": generator.choice([1, 1, 2, 2, 3, 4]),
    }
    if table["deck"] == "standard" and generator.random() < 0.5:
        table["suits"] = generator.choice([1, 2, 3, 4, 4])
        fewest = -(-table["players"] // (table["suits"] * table["decks"]))
        table["ranks"] = generator.randint(max(2, fewest), 13)
    fixed = [*SUIT_NAMES[: table.get("suits", 4)], "none"]
    rotation = generator.choices([*fixed, "turn-up"], k=generator.randint(1, 3))
    trump = generator.choice([*["turn-up", "auction"] * 2, rotation[0], "none", rotation])
    largest = Rules(**table).largest_hand
    sizes = [1, min(2, largest), min(3, largest), generator.randint(1, largest), largest]
    return Rules(
        **table,
        hand_sizes=generator.choices(sizes, k=generator.randint(1, 3)),
        duplicates=generator.choice(["first", "cancel"]),
        trump=trump,
        hook_from=generator.choice([1, 1, 2, 4]),
        bidding="turns" if trump == "auction" else generator.choice(["turns", "simultaneous"]),
        full_deal=generator.choice(["dealer-card", "none"]),
        scoring=generator.choice([*SCORINGS, house_scoring, *FORMULAS]),
        zero_multiplier=generator.choice([None, 0, 5]),
        **{switch: generator.random() < 0.5 for switch in SWITCHES},
    )


# Drawing from a seed spreads the examples more evenly than drawing each field would.
seeds = st.integers(0, 2**64 - 1)
any_rules = seeds.map(lambda seed: random_rules(random.Random(seed)))


def positions(game, seed=0):
    """Plays `game` out at random, and yields it before each move."""
    generator = random.Random(seed)
    while not game.over:
        yield game
        game.step(generator.choice(game.legal_actions()))


def random_actions(masks, generator):
    return (masks * (1 + generator.random(masks.shape, np.float32))).argmax(axis=-1)


def sights(game):
    """Each seat's observation and mask, in a form that `==` compares."""
    seen = (game.observe(seat) for seat in range(game.rules.players))
    return [(each["observation"].tobytes(), each["action_mask"].tobytes()) for each in seen]


def table(*hands, turned=None, **fields):
    """One round on these hands, written like "AS 2C". The last seat deals, so seat 0 starts."""
    cards = [hand.split() for hand in hands]
    rules = Rules(players=len(hands), hand_sizes=[len(cards[0])], **fields)
    return Game(rules, 0, dealer=len(hands) - 1, deals=[{"hands": cards, "turned": turned}])


def play(game, moves):
    """Makes moves written like "bid 1, trump S, AS"."""
    for move in moves.split(","):
        game.step(game.actions.id(move))
    return game


def past_bidding(game):
    while game.round.phase != "play":
        game.step(game.legal_actions()[0])
    return game


def legal(game):
    return {game.actions.name(action) for action in game.legal_actions()}
