"""Random rule sets, for training one policy that can sit at any table."""

from typing import Any

import numpy as np

from ohhell_env import Rules
from ohhell_env.scoring import SCORINGS, ScoringFunction

_PLAYERS = {2: 9, 3: 14, 4: 28, 5: 12, 6: 9, 7: 6, 8: 7, 9: 3, 10: 6, 11: 2, 12: 4}
_SIZES_EACH = 3


def random_rules(random: np.random.Generator) -> Rules:
    """Any option can come up, and common ones come up more often."""

    def pick(weights: dict[Any, int]) -> Any:
        chances = np.array([*weights.values()]) / sum(weights.values())
        return [*weights][random.choice(len(weights), p=chances)]

    players = pick(_PLAYERS)
    decks = pick({1: 14 if players < 7 else 7, 2: 4, 3: 1, 4: 1})
    table = Rules(players, deck=pick({"standard": 8, "500": 2, "500-73": 1}), decks=decks)
    if table.deck == "standard" and pick({True: 1, False: 3}):
        suits = pick({4: 9, 3: 1, 2: 1, 1: 1})
        ranks = pick({8: 2, int(random.integers(2, 14)): 3})
        table = Rules(players, decks=decks, suits=suits, ranks=max(ranks, -(-players // suits)))
    peak = min(table.largest_hand, pick({7: 6, 13: 12, 26: 2}))
    # A rotation plays like its entries, and one fixed suit like another.
    trump = pick({"turn-up": 11, "auction": 4, "clubs": 2, "none": 3})
    return table.replace(
        # One draw past the peak makes full deals, which play differently, twice as common.
        hand_sizes=np.minimum(random.integers(1, peak + 2, _SIZES_EACH), peak),
        duplicates=pick({"first": 1, "cancel": 1}),
        trump=trump,
        must_trump=pick({True: 1, False: 5}),
        bidding=pick({"turns": 6, "simultaneous": trump != "auction"}),
        hook_from=pick({1: 9, 4: 1}),
        full_deal=pick({"dealer-card": 3, "none": 1}),
        allow_no_trump=pick({True: 3, False: 1}),
        allow_inversion=pick({True: 3, False: 1}),
        hook=pick({True: 4, False: 1}),
        scoring=pick({**dict(zip(SCORINGS, (4, 6, 3, 2), strict=True)), _house_scoring(random): 5}),
    )


def _house_scoring(random: np.random.Generator) -> ScoringFunction:
    """A family that takes in most house rules, from Spades-like contracts to avoiding tricks."""

    def among(*values: int) -> int:
        return int(random.choice(values))

    bonus, per_bid, per_square = (
        among(0, 1, 5, 10, 10, 20),
        among(0, 1, 2, 5, 10),
        among(0, 0, 1),
    )
    nil_bonus, nil_per_card = among(0, 0, 0, -5, 5, 20), among(0, 0, 0, 1, 5)
    per_trick, per_lost_bid = among(0, 0, 0, 1, 1, 3, -1, -3), among(0, 0, 0, 1, 10)
    per_under, per_over = (among(0, 0, 1, 2, 5, 10),) * 2
    if random.random() < 0.3:
        per_over = among(-1, 0, 1, 5)
    overtricks_count, miss_power = random.random() < 0.15, among(1, 1, 1, 2)

    def points(bid: int, tricks: int, hand_size: int) -> int:
        total = per_trick * tricks
        if tricks == bid or (overtricks_count and tricks > bid > 0):
            total += bonus + per_bid * bid + per_square * bid**2
            total += 0 if bid else nil_bonus + nil_per_card * hand_size
        else:
            total -= per_lost_bid * bid
        per_miss = per_over if tricks > bid else per_under
        return int(total - per_miss * abs(tricks - bid) ** miss_power)

    return points
