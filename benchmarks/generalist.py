"""How `generalist` does under many rules.

python -m benchmarks.generalist [--against heuristic generalist-v2] [--held-out]
"""

from pathlib import Path
from typing import Any

import tyro

from ohhell_agents import play_match
from ohhell_agents.evaluation.duplicate import games_within
from ohhell_agents.evaluation.statistics import with_interval
from ohhell_env import PRESETS, Rules, load_rules

EXAMPLES = sorted(Path(__file__).parents[1].glob("examples/rules/*.toml"))


def _scored(made: str, missed: str, players: int = 4, cards: int = 0, **others: Any) -> Rules:
    sizes: Any = {"hand_sizes": [cards]} if cards else {}
    return Rules(players=players, scoring={"made": made, "missed": missed}, **sizes, **others)


RULE_SETS = {
    **{name: Rules.preset(name) for name in PRESETS},
    "2 players, classic (up to 26 cards)": Rules.preset("classic", players=2),
    "3 players, penalty, spades": Rules(players=3, scoring="penalty", trump="spades"),
    "4 players, own scoring: 20 + 10 a trick, or −10 a trick off": _scored("20+10*bid", "-10*off"),
    "5 players, no trump, no hook": Rules.preset("classic", players=5, trump="none", hook=False),
    "6 players, auction, 500 pack": Rules.preset("auction", players=6, deck="500"),
    "7 players, own scoring: 3 + 2·bid·(bid + 1), or −2": _scored("3+2*bid*(bid+1)", "-2", 7),
    "9 players, progressive, 2 decks": Rules(players=9, decks=2, scoring="progressive"),
    "10 players, 73 cards": Rules.preset("five-hundred", deck="500-73"),
    "12 players, 3 decks, cancel": Rules(players=12, decks=3, duplicates="cancel"),
    "river with dealer_leads": Rules(dealer_leads=True),
    "river with break_trump": Rules(break_trump=True),
    "10 cards; 5 a trick bid, 1 an overtrick, −5 a trick bid if short": _scored(
        "5*bid", "5*bid + off if tricks > bid else -5*bid", cards=10
    ),
    "3 players, 12 cards; 10 a trick bid, or −10 a trick short": _scored(
        "10*bid", "10*bid if tricks > bid else -10*off", 3, 12
    ),
    **{path.stem: load_rules(path) for path in EXAMPLES},
}

# Each has a term that the mix of training cannot draw.
HELD_OUT = {
    "doubling": _scored("2**bid", "-off", cards=9),
    "capped loss": _scored("3*bid + 5", "-min(3*off, 7)", 5, 10),
    "sandbags": _scored("10*bid", "10*bid + off - 20*(off>2) if tricks > bid else -10*bid", 4, 13),
    "share of the hand": _scored("60*bid // hand_size + 4", "-30*off // hand_size", 3),
    "product": _scored("bid*bid + 2", "bid*tricks // 2 - 2*off", 3, 16),
    "book of three": _scored("4*max(bid-3, 0) + 2", "4*max(min(bid, tricks)-3, 0) - 3*off", 3, 14),
    "odd bids pay double": _scored("(5 + bid) * (1 + bid % 2)", "0", 4, 8, ranks=8),
    "all or none": _scored("30 if bid % hand_size == 0 else 5 + bid", "-tricks", 4, 5),
    "shoot the moon": _scored("2 - tricks", "12 if tricks > 6 else -tricks", 4, 10, trump="none"),
    "over is half": _scored("8*bid", "8*bid // (1 + off) if tricks > bid else 0", 2, 20),
    "tricks squared": _scored("tricks**2 + 3", "tricks**2 // 2", 6, 10, deck="500"),
    "long contract": _scored("3*bid", "3*bid if tricks > bid else -bid*off", 4, 22, decks=2),
}


def main(
    against: tuple[str, ...] = ("heuristic",),
    decisions: int = 300_000,
    held_out: bool = False,
    agent: str = "generalist",
) -> None:
    """Each match has as many deal sequences as take about `decisions` moves."""
    print(f"| rules | {' | '.join(against)} |\n|---|{'--:|' * len(against)}")
    for name, rules in (HELD_OUT if held_out else RULE_SETS).items():
        games = games_within(decisions, rules)
        matches = (play_match(agent, each, rules, games, seed=1) for each in against)
        margins = (with_interval(each.margin, each.margin_ci95, 2) for each in matches)
        print(f"| {name} | {' | '.join(margins)} |", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
