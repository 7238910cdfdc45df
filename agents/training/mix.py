"""Random rule sets, for training one policy that can sit at any table."""

from typing import Any

import numpy as np

from ohhell_env import Rules
from ohhell_env.rules import MAX_HAND
from ohhell_env.scoring import MAX_POINTS, SCORINGS, ScoringFunction

_PLAYERS = {2: 9, 3: 14, 4: 38, 5: 11, 6: 7, 7: 5, 8: 5, 9: 3, 10: 4, 11: 1, 12: 3}
_SIZES_EACH = 3
# In each hundred draws. They are what most people play, and long hands have the most to learn.
_PRESETS = {"classic": 45, "auction": 4, "river": 4, "progressive": 3, "cancellation": 2}


def mixed_rules(random: np.random.Generator) -> Rules:
    """One draw from the mix."""
    names, draw = np.repeat([*_PRESETS], [*_PRESETS.values()]), random.integers(100)
    return Rules.preset(str(names[draw])) if draw < len(names) else random_rules(random)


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
    trump = pick({"turn-up": 11, "auction": 5, "clubs": 2, "none": 3})
    return table.replace(
        # One draw past the peak makes full deals, which play differently, twice as common.
        hand_sizes=np.minimum(random.integers(1, peak + 2, _SIZES_EACH), peak),
        duplicates=pick({"first": 1, "cancel": 1}),
        trump=trump,
        must_trump=pick({True: 1, False: 5}),
        dealer_leads=pick({True: 1, False: 7}),
        break_trump=pick({True: 1, False: 7}),
        bidding=pick({"turns": 6, "simultaneous": trump != "auction"}),
        hook_from=pick({1: 9, 4: 1}),
        full_deal=pick({"dealer-card": 3, "none": 1}),
        allow_no_trump=pick({True: 3, False: 1}),
        allow_inversion=pick({True: 3, False: 1}),
        hook=pick({True: 4, False: 1}),
        scoring=pick({**dict(zip(SCORINGS, (4, 7, 2, 1), strict=True)), _any_scoring(random): 9}),
    )


def _any_scoring(random: np.random.Generator) -> ScoringFunction:
    """A table of points in general: a reward for the bid, a slope in tricks, and a cost on each
    side of the bid, with terms of any relative size, and now and then bumps in all of them."""

    def size(chance: float, least: float, most: float) -> float:
        """A term that is present with some chance, and as likely at one scale as at another."""
        return float((random.random() < chance) * least * (most / least) ** random.random())

    def sign(positive: float) -> int:
        return 1 if random.random() < positive else -1

    def cost() -> tuple[float, ...]:
        return (
            size(0.2, 1, 20),
            size(0.5, 1, 15),
            random.choice([1, 1, 1, 1.5, 2]),
            size(0.3, 1, 10),
        )

    bonus, per_bid, per_square = size(0.7, 1, 25), size(0.75, 1, 12), size(0.2, 0.3, 3)
    nil, per_card = size(0.35, 2, 40) * sign(0.7), size(0.2, 0.5, 4)
    per_card_for_nil_only = random.random() < 0.6
    per_trick, per_overtrick = size(0.4, 1, 10) * sign(0.75), size(0.5, 0.5, 5) * sign(0.7)
    kept_over = random.choice([0, 1, random.random()], p=[0.55, 0.37, 0.08])
    kept_near, nil_can_go_over = size(0.12, 0.2, 1), random.random() < 0.5
    under = cost()
    over = under if random.random() < 0.6 else cost()
    over = (0, 0, 1, 0) if kept_over and random.random() < 0.75 else over
    bumps = size(0.15, 0.5, 5) * random.normal(size=(3, 2 * MAX_HAND + 1))

    def points(bid: int, tricks: int, hand_size: int) -> int:
        reward = bonus + per_bid * bid + per_square * bid**2 + nil * (bid == 0)
        reward += per_card * hand_size * (bid == 0 or not per_card_for_nil_only)
        total = per_trick * tricks + bumps[0, tricks] + bumps[1, tricks - bid]
        if tricks == bid:
            total += reward + bumps[2, bid]
        else:
            off, is_over = abs(tricks - bid), tricks > bid
            flat, per_miss, power, per_lost_bid = over if is_over else under
            total += kept_near * reward * (off == 1) / 2
            total -= flat + per_miss * off**power + per_lost_bid * bid
            if is_over and kept_over and (bid or nil_can_go_over):
                total += kept_over * reward + per_overtrick * off
        return round(max(-MAX_POINTS, min(total, MAX_POINTS)))

    return points
