"""What both tables say: of a moment, which is the round after a deal or a move, and as advice."""

from collections.abc import Sequence
from typing import NamedTuple

from ohhell_env import Rules
from ohhell_env.cards import SUIT_SYMBOLS, SUITS
from ohhell_env.errors import printable
from ohhell_env.rounds import HIDDEN_BID, Round
from ohhell_env.text import TRUMP_WORDS, Face, cancelled, cards_on_table, heading

LONGEST_NAME = 24
DO, DONE = ("bid", "name", "play"), ("bid", "named", "played")
DOING = ("bidding", "naming", "playing")


def tell(rules: Rules, moment: Round, names: Sequence[str], face: Face) -> str:
    """What has just happened. The past tense suits "You" and a name alike."""
    if not moment.moves:
        return f"{heading(rules, moment)}. {names[moment.dealer]} dealt."
    seat, move = moment.moves[-1]
    told = f"{names[seat]} {'bid in secret' if move == HIDDEN_BID else deed(move, face, DONE)}."
    if rules.bidding == "simultaneous" and move.startswith("bid") and not moment.sealed:
        bids = (f"{name}: {bid}" for name, bid in zip(names, moment.bids, strict=True))
        told += f" All bids are in. {', '.join(bids)}."
    if move in cancelled(rules, cards_on_table(moment)):
        told += " Identical cards cancel."
    if moment.trick or not moment.finished_tricks:
        return told
    winner = moment.finished_tricks[-1].winner
    if winner is None:
        return f"{told} No card won, so the trick is carried."
    return f"{told} {names[winner]} took the trick."


def deed(move: str, face: Face, verbs: tuple[str, str, str]) -> str:
    """A move in words, such as "played Q♠"."""
    kind, _, detail = move.partition(" ")
    if kind == "trump":
        return f"{verbs[1]} {'no trump' if detail == 'none' else TRUMP_WORDS[detail]}"
    return f"{verbs[0]} {detail}" if kind == "bid" else f"{verbs[2]} {face(move)}"


def with_symbol(card: str) -> str:
    return card[:-1] + SUIT_SYMBOLS[SUITS.index(card[-1])] if card[-1] in SUITS else card


def short_name(name: str) -> str:
    """A player's name that fits at the table. A path keeps its end, which tells more."""
    return printable(name if len(name) <= LONGEST_NAME else f"...{name[3 - LONGEST_NAME :]}")


class Cost(NamedTuple):
    """What a move gives up, on average, against the advised one."""

    points: float
    win_chance: float
    clear: bool  # whether sampling noise cannot explain it

    def __str__(self) -> str:
        """Such as "loses 7.0 points". An amount that rounds to zero is left out."""
        points, chance = round(self.points, 1), round(self.win_chance, 3)
        first, second = ("loses" if amount > 0 else "gains" for amount in (points, chance))
        in_points = f"{first} {abs(points):.1f} points"
        in_chance = f"{abs(chance):.1%} in the chance of winning"
        if points and chance:
            return f"{in_points} {'and' if first == second else f'but {second}'} {in_chance}"
        return in_points if points else f"{second} {in_chance}" if chance else "does as well"


class Advice(NamedTuple):
    agent: str
    move: str
    chances: dict[str, float]  # of the legal moves, likeliest first; empty unless from a policy
    costs: dict[str, Cost]  # cheapest first; empty unless from a search

    def told(self, face: Face, instead_of: str | None = None) -> str:
        """As a hint, or as a comment on the move that was made instead."""
        if instead_of is None:
            return f"{short_name(self.agent)} would {deed(self.move, face, DO)}."
        told = f"{short_name(self.agent)} would have {deed(self.move, face, DONE)}."
        own, made = deed(self.move, face, DOING), deed(instead_of, face, DOING)
        if self.costs:
            return f"{told} {made[0].upper()}{made[1:]} instead {self.costs[instead_of]}."
        if self.chances:
            first, second = self.chances[self.move], self.chances[instead_of]
            return f"{told} It gives {first:.0%} to {own}, and {second:.0%} to {made}."
        return told
