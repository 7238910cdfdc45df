"""A round in plain Python with every hand open, for drawing, recording and testing."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ohhell_env.actions import TRUMPS, actions_of
from ohhell_env.engine.history import LONGEST_ROUND
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import NOTHING, OVER, UNNAMED, Games
from ohhell_env.engine.tables import moves_made
from ohhell_env.observation import PHASES
from ohhell_env.rules import Rules

HIDDEN_BID = "bid ?"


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
    game, (movers, actions) = games[0], np.empty((2, LONGEST_ROUND), np.int64)
    made, are_hidden = moves_made(spec_of(rules), games, movers, actions)
    names, seats = actions_of(rules).names, range(rules.players)
    over, size, count = game["phase"] == OVER, int(game["size"]), int(game["plays"])
    log = [(int(game["log_seats"][play]), int(game["log_cards"][play])) for play in range(count)]
    plays = tuple(Play(seat, names[card]) for seat, card in log)
    hands = [game["hands"][seat, : game["held"][seat]].tolist() for seat in seats]
    dealt = [hands[seat] + [card for owner, card in log if owner == seat] for seat in seats]
    bids, tricks = (game[field][: rules.players].tolist() for field in ("bids", "tricks"))
    starts = range(0, int(game["trick_start"]), rules.players)
    return Round(
        index=int(game["round"]),
        hand_size=size,
        dealer=int(game["dealer"]),
        phase="over" if over else PHASES[game["phase"]],
        turn=None if over else int(game["turn"]),
        shown=None if game["shown"] == NOTHING else names[game["shown"]],
        trump=None if game["trump"] == UNNAMED else TRUMPS[game["trump"]],
        declarer=_optional(game["declarer"]),
        first_bids=tuple(_optional(game["first_bids"][seat]) for seat in seats),
        bids=tuple(map(_optional, bids)),
        dealt=tuple(tuple(names[card] for card in sorted(hand)) for hand in dealt),
        hands=tuple(tuple(names[card] for card in sorted(hand)) for hand in hands),
        finished_tricks=tuple(
            Trick(plays[start : start + rules.players], _optional(game["winners"][number]))
            for number, start in enumerate(starts)
        ),
        trick=plays[game["trick_start"] :],
        carried=int(game["carried"]),
        tricks=tuple(tricks),
        points=tuple(rules.points(bids[s], tricks[s], size) for s in seats) if over else None,
        scores=tuple(game["scores"][: rules.players].tolist()),
        moves=tuple(map(Move, movers[:made].tolist(), (names[each] for each in actions[:made]))),
        sealed=tuple(sorted(movers[:made].tolist())) if are_hidden else (),
    )


def _optional(value: int) -> int | None:
    return None if value == NOTHING else int(value)
