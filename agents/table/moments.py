"""Moments, and how they are put in words. A moment is the round after a deal or a move."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from ohhell_env import Game, Rules
from ohhell_env.cards import SUIT_SYMBOLS, SUITS
from ohhell_env.errors import printable
from ohhell_env.rounds import HIDDEN_BID, Round
from ohhell_env.text import TRUMP_WORDS, cancelled, cards_on_table, heading

LONGEST_NAME = 24
DO, DONE = ("bid", "name", "play"), ("bid", "named", "played")
DOING = ("bidding", "naming", "playing")

Face: TypeAlias = Callable[[str], str]  # how to write a card


def make_move(game: Game, action: int, viewer: int | None = None) -> list[Round]:
    """Steps `game`. A round's last card gives two moments, so that it is seen before the deal."""
    ended = game.finished_rounds[-1:] if game.step(action) and not game.over else []
    return [each if viewer is None else each.seen_by(viewer) for each in (*ended, game.round)]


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
