"""How `generalist` does under many rules.

python -m benchmarks.generalist [--against generalist-v1] [--decisions 1000000]
"""

from pathlib import Path

import tyro

from ohhell_agents import play_match
from ohhell_agents.evaluation.duplicate import games_within
from ohhell_agents.evaluation.report import with_interval
from ohhell_env import PRESETS, Rules, load_rules

EXAMPLES = sorted(Path(__file__).parents[1].glob("examples/rules/*.toml"))


def _contract(bid: int, tricks: int, hand_size: int) -> int:
    return 20 + 10 * bid if bid == tricks else -10 * abs(bid - tricks)


def _bold_bids(bid: int, tricks: int, hand_size: int) -> int:
    return 3 + bid * (bid + 1) // 2 * 4 if bid == tricks else -2


RULE_SETS = {
    **{name: Rules.preset(name) for name in PRESETS},
    "2 players, classic (up to 26 cards)": Rules.preset("classic", players=2),
    "3 players, penalty, spades": Rules(players=3, scoring="penalty", trump="spades"),
    "4 players, own scoring: 20 + 10 a trick, or −10 a trick off": Rules(scoring=_contract),
    "5 players, no trump, no hook": Rules.preset("classic", players=5, trump="none", hook=False),
    "6 players, auction, 500 pack": Rules.preset("auction", players=6, deck="500"),
    "7 players, own scoring: 3 + 2·bid·(bid + 1), or −2": Rules(players=7, scoring=_bold_bids),
    "9 players, progressive, 2 decks": Rules(players=9, decks=2, scoring="progressive"),
    "10 players, 73 cards": Rules.preset("five-hundred", deck="500-73"),
    "12 players, 3 decks, cancel": Rules(players=12, decks=3, duplicates="cancel"),
    "river with dealer_leads": Rules(dealer_leads=True),
    "river with break_trump": Rules(break_trump=True),
    "10 cards; 5 a trick bid, 1 an overtrick, −5 a trick bid if short": Rules(
        hand_sizes=[10],
        scoring={"made": "5 * bid", "missed": "5 * bid + off if tricks > bid else -5 * bid"},
    ),
    "3 players, 12 cards; 10 a trick bid, or −10 a trick short": Rules(
        players=3,
        hand_sizes=[12],
        scoring={"made": "10 * bid", "missed": "10 * bid if tricks > bid else -10 * off"},
    ),
}


def main(against: str = "heuristic", decisions: int = 300_000) -> None:
    """Each match has as many deal sequences as take about `decisions` moves."""
    print("| rules | sequences | margin | bids made |\n|---|--:|--:|--:|")
    for name, rules in (RULE_SETS | {path.stem: load_rules(path) for path in EXAMPLES}).items():
        match = play_match("generalist", against, rules, games_within(decisions, rules), seed=1)
        margin = with_interval(match.margin, match.margin_ci95, 2)
        print(f"| {name} | {match.games:,} | {margin} | {match.bid_accuracy:.0%} |", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
