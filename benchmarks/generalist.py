"""How `generalist` does against `heuristic` under many rules: `python -m benchmarks.generalist`."""

from ohhell_agents import play_match
from ohhell_agents.evaluation.report import with_interval
from ohhell_env import PRESETS, Rules

GAMES = 200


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
}


def main() -> None:
    print("| rules | margin | bids made |\n|---|--:|--:|")
    for name, rules in RULE_SETS.items():
        match = play_match("generalist", "heuristic", rules, GAMES, seed=1)
        margin = with_interval(match.margin, match.margin_ci95)
        print(f"| {name} | {margin} | {match.bid_accuracy:.0%} |", flush=True)


if __name__ == "__main__":
    main()
