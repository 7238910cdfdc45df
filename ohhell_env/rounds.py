"""A round in plain Python: with every hand open, or as a position, which is what one seat knows."""

from collections import namedtuple
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from ohhell_env.actions import TRUMPS, actions_of
from ohhell_env.engine import Games
from ohhell_env.engine.moves import LONGEST_ROUND
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import GAME, NOTHING, OVER, UNNAMED
from ohhell_env.engine.tables import moves_made
from ohhell_env.observation import PHASES
from ohhell_env.rules import Rules

Position: TypeAlias = dict[str, Any]

KEYS = ("seat", "dealer", "round", "hand", "turned", "moves", "scores")  # the rest follow from them
HIDDEN_BID = "bid ?"

_PHASES = (*PHASES, "over")
_Fields: Any = namedtuple("_Fields", GAME.names or ())  # type: ignore[misc]


class Play(NamedTuple):
    seat: int
    card: str


class Move(NamedTuple):
    seat: int
    name: str  # a bid, a call of trump or a card


class Trick(NamedTuple):
    plays: tuple[Play, ...]
    winner: int | None  # None for a dead trick


@dataclass(frozen=True)
class Round:
    """A snapshot. Tuples go by seat, and cards by name, sorted by suit and then rank."""

    index: int
    hand_size: int
    dealer: int
    phase: str  # "bid", "trump", "rebid", "play" or "over"
    turn: int | None
    shown: str | None
    trump: str | None  # a suit's letter, "none" or "inversion"; None until the auction settles it
    declarer: int | None  # the auction's highest bidder so far
    first_bids: tuple[int | None, ...]  # the auction's first pass
    bids: tuple[int | None, ...]
    dealt: tuple[tuple[str, ...], ...]
    hands: tuple[tuple[str, ...], ...]
    finished_tricks: tuple[Trick, ...]
    trick: tuple[Play, ...]
    carried: int
    tricks: tuple[int, ...]
    points: tuple[int, ...] | None  # once the round is over
    scores: tuple[int, ...]  # these include `points`
    moves: tuple[Move, ...]  # all so far, in order
    sealed: tuple[int, ...]  # the seats that have bid, while bids are hidden from the others

    def seen_by(self, observer: int) -> Self:
        """Only what one seat may see: the other hands are empty, and their sealed bids None."""
        seats, hidden = range(len(self.hands)), set(self.sealed) - {observer}
        return replace(
            self,
            bids=tuple(None if seat in hidden else self.bids[seat] for seat in seats),
            moves=tuple(Move(s, HIDDEN_BID if s in hidden else name) for s, name in self.moves),
            dealt=tuple(self.dealt[seat] if seat == observer else () for seat in seats),
            hands=tuple(self.hands[seat] if seat == observer else () for seat in seats),
        )


def describe_round(rules: Rules, games: Games) -> Round:
    """The round of the first engine record in `games`."""
    game, movers, actions, are_hidden = _read(rules, games)
    names, players, over = actions_of(rules).names, rules.players, game.phase == OVER
    moves = tuple(map(Move, movers, [names[action] for action in actions]))
    plays = tuple(map(Play._make, moves[len(moves) - game.plays :]))
    cards = [_cards(game, seat, names, movers, actions) for seat in range(players)]
    bids, tricks = game.bids[:players].tolist(), game.tricks[:players].tolist()
    return Round(
        index=game.round,
        hand_size=game.size,
        dealer=game.dealer,
        phase=_PHASES[game.phase],
        turn=None if over else game.turn,
        shown=None if game.shown == NOTHING else names[game.shown],
        trump=None if game.trump == UNNAMED else TRUMPS[game.trump],
        declarer=_optional(game.declarer),
        first_bids=tuple(map(_optional, game.first_bids[:players])),
        bids=tuple(map(_optional, bids)),
        dealt=tuple(tuple(dealt) for dealt, _ in cards),
        hands=tuple(tuple(held) for _, held in cards),
        finished_tricks=tuple(
            Trick(plays[start : start + players], _optional(game.winners[start // players]))
            for start in range(0, game.trick_start, players)
        ),
        trick=plays[game.trick_start :],
        carried=game.carried,
        tricks=tuple(tricks),
        points=tuple(map(rules.points, bids, tricks, [game.size] * players)) if over else None,
        scores=tuple(game.scores[:players].tolist()),
        moves=moves,
        sealed=tuple(sorted(movers)) if are_hidden else (),
    )


def describe_position(
    rules: Rules, games: Games, seat: int, legal: Sequence[int] = (), shift: int = 0
) -> Position:
    """What `seat` knows of the first engine record in `games`. `shift` renumbers every seat.

    It does not go through `Round`, which would cost an outside program more than its own move.
    """
    game, movers, actions, are_hidden = _read(rules, games)
    names, players = actions_of(rules).names, rules.players
    moves, bids = [names[action] for action in actions], game.bids.tolist()[:players]
    for place, mover in enumerate(movers if are_hidden else ()):
        if mover != seat:
            moves[place], bids[mover] = HIDDEN_BID, NOTHING
    dealt, held = _cards(game, seat, names, movers, actions)
    scores, tricks = game.scores.tolist()[:players], game.tricks.tolist()[:players]
    return {
        "seat": (seat + shift) % players,
        "dealer": (game.dealer + shift) % players,
        "round": game.round,
        "hand": dealt,
        "turned": None if game.shown == NOTHING else names[game.shown],
        "moves": moves,
        "scores": scores[-shift:] + scores[:-shift],
        "legal": [names[action] for action in legal],
        "phase": _PHASES[game.phase],
        "turn": None if game.phase == OVER else (game.turn + shift) % players,
        "movers": [(mover + shift) % players for mover in movers] if shift else movers,
        "trump": None if game.trump == UNNAMED else TRUMPS[game.trump],
        "bids": [None if bid == NOTHING else bid for bid in bids[-shift:] + bids[:-shift]],
        "tricks": tricks[-shift:] + tricks[:-shift],
        "trick": moves[len(moves) - game.plays + game.trick_start :],
        "held": held,
    }


def in_brief(position: Position) -> Position:
    """A finished round, as later positions recall it."""
    return {key: position[key] for key in (*KEYS, "bids", "tricks")}


def _read(rules: Rules, games: Games) -> tuple[Any, list[int], list[int], bool]:
    """The record's fields, who made each move, its action, and whether those are hidden bids."""
    seats, actions = np.empty(LONGEST_ROUND, np.int64), np.empty(LONGEST_ROUND, np.int64)
    made, are_hidden = moves_made.unchecked(spec_of(rules), games, seats, actions)
    return _Fields._make(games.item(0)), seats[:made].tolist(), actions[:made].tolist(), are_hidden


def _cards(
    game: Any, seat: int, names: Sequence[str], movers: list[int], actions: list[int]
) -> tuple[list[str], list[str]]:
    """A seat's cards in order: those that it was dealt, and those that it holds."""
    held = sorted(game.hands[seat].tolist()[: game.held.item(seat)])
    dealt = held + [actions[play] for play in range(-game.plays, 0) if movers[play] == seat]
    return [names[card] for card in sorted(dealt)], [names[card] for card in held]


def _optional(value: int) -> int | None:
    return None if value == NOTHING else int(value)
