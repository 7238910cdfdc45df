"""What the table shows after each deal and each move, and how that is put in words."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from ohhell_env.cards import SUIT_SYMBOLS, SUITS
from ohhell_env.display.text import TRUMP_WORDS, cancelled, cards_on_table, heading
from ohhell_env.errors import printable
from ohhell_env.game import Game
from ohhell_env.rounds import Round
from ohhell_env.rules import Rules

LONGEST_NAME = 24
_SECRET = "bid in secret"

Face: TypeAlias = Callable[[str], str]  # how to write a card


class Moment(NamedTuple):
    position: Round
    seat: int | None = None  # who has just moved; None after a deal
    move: str | None = None

    def seen_by(self, observer: int) -> "Moment":
        """Without the other seats' cards, or their bids while those are hidden."""
        hidden = self.seat != observer and self.seat in self.position.sealed
        return Moment(self.position.seen_by(observer), self.seat, _SECRET if hidden else self.move)


def make_move(game: Game, action: int) -> list[Moment]:
    """Steps `game`. A round's last card gives two moments, so that it is seen before the deal."""
    seat, move = game.turn, game.actions.name(action)
    if game.step(action) and not game.over:
        return [Moment(game.finished_rounds[-1], seat, move), Moment(game.round)]
    return [Moment(game.round, seat, move)]


def tell(rules: Rules, moment: Moment, names: Sequence[str], face: Face) -> str:
    """What has just happened. The past tense suits "You" and a name alike."""
    position = moment.position
    if moment.seat is None or moment.move is None:
        return f"{heading(rules, position)}. {names[position.dealer]} dealt."
    told = f"{names[moment.seat]} {deed(moment.move, face)}."
    if rules.bidding == "simultaneous" and moment.move.startswith("bid") and not position.sealed:
        bids = (f"{name}: {bid}" for name, bid in zip(names, position.bids, strict=True))
        told += f" All bids are in. {', '.join(bids)}."
    if moment.move in cancelled(rules, cards_on_table(position)):
        told += " Identical cards cancel."
    if position.trick or not position.finished_tricks:
        return told
    winner = position.finished_tricks[-1].winner
    if winner is None:
        return f"{told} No card won, so the trick is carried."
    return f"{told} {names[winner]} took the trick."


def deed(move: str, face: Face, made: bool = True) -> str:
    """A move as it reads after a name or "would have", or if not yet `made`, after "would"."""
    kind, _, trump = move.partition(" ")
    if kind == "trump":
        named = "no trump" if trump == "none" else TRUMP_WORDS[trump]
        return f"{'named' if made else 'name'} {named}"
    return move if kind == "bid" else f"{'played' if made else 'play'} {face(move)}"


def with_symbol(card: str) -> str:
    return card[:-1] + SUIT_SYMBOLS[SUITS.index(card[-1])] if card[-1] in SUITS else card


def short_name(name: str) -> str:
    """A player's name that fits at the table. A path keeps its end, which tells more."""
    return printable(name if len(name) <= LONGEST_NAME else f"...{name[3 - LONGEST_NAME :]}")
