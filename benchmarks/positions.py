"""The share of staged positions with one right move that each player gets right.

    python -m benchmarks.positions [--agents expert champion]

The right move either makes the bid for certain, where the others may not, or is the only one that
can make it at all. Spades are trumps, and the dealer plays last to the first trick.
"""

from typing import NamedTuple

import tyro

from ohhell_agents import load
from ohhell_agents.models.names import SHIPPED
from ohhell_env import Game, Rules


class Position(NamedTuple):
    hand: str
    bids: str  # the dealer's last
    trick: str
    right: str

    def game(self) -> Game:
        hand, trick = self.hand.split(), self.trick.split()
        fillers = (["6C", "7C"], ["6D", "7D"], ["8C", "8D"])
        hands = [[card, *rest[: len(hand) - 1]] for card, rest in zip(trick, fillers, strict=True)]
        deal = {"hands": [*hands, hand], "turned": "2S"}
        game = Game(Rules(hand_sizes=(len(hand),)), 0, dealer=3, deals=[deal])
        for move in (*(f"bid {bid}" for bid in self.bids.split()), *trick):
            game.step(game.actions.id(move))
        return game


POSITIONS = {
    "ruff low, and keep the ace": Position("AS 3S", "1 0 0 2", "KH 5H 3H", "3S"),
    "overruff just high enough": Position("AS 9S", "0 1 0 2", "5H 8S 3H", "9S"),
    "take a trick when all are needed": Position("AH 4H", "1 0 0 2", "QH 5H 3H", "AH"),
    "ruff when all are needed": Position("5S AD", "1 0 0 2", "KH 5H 3H", "5S"),
    "ruff low, and keep both masters": Position("AS KS 3S", "1 0 0 3", "KH 5H 3H", "3S"),
    "discard, with the bid in trumps": Position("AS KS QC", "0 0 0 2", "9H 5H 3H", "QC"),
    "discard a king, and keep the ace": Position("AS KC", "0 0 0 1", "9H 5H 3H", "KC"),
    "underruff, and keep the ace": Position("AS 7S", "1 1 0 1", "5H 8S 3H", "7S"),
    "drop the king under the ace": Position("KH 2H", "1 0 0 0", "AH 5H 3H", "KH"),
    "discard the ace": Position("AC 2D", "1 0 0 0", "KH 5H 3H", "AC"),
    "drop a trump under a higher one": Position("KS 2D", "0 1 0 0", "9H AS 3H", "KS"),
    "duck": Position("QH 2H", "0 0 0 0", "5H 6H 7H", "2H"),
}


def mistakes(agent: str) -> list[str]:
    """The positions that the agent gets wrong."""
    wrong = []
    for name, position in POSITIONS.items():
        game = position.game()
        if game.actions.name(load(agent, game.rules).act(game.observe())) != position.right:
            wrong.append(name)
    return wrong


def main(
    agents: tuple[str, ...] = ("heuristic", "montecarlo", *SHIPPED, "champion"),
) -> None:
    for agent in agents:
        wrong = mistakes(agent)
        print(f"{agent}: {len(POSITIONS) - len(wrong)} of {len(POSITIONS)}", *wrong, sep="\n  ")


if __name__ == "__main__":
    tyro.cli(main)
