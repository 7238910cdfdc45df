"""A match's games for a closer look: a row for each round or decision, or a record of each."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias

from ohhell_agents.evaluation.lineup import PlayedGames
from ohhell_agents.runtime.outputs import LOCK_NAME, claim_folder
from ohhell_env import Game, OhHellError
from ohhell_env.record import Record
from ohhell_env.rounds import Round

_Setting: TypeAlias = tuple[str, str, int, int, int, int, int, str | None]  # the first columns


class RoundRow(NamedTuple):
    agent: str
    opponent: str
    deal: int  # the deal sequence, from 1, as in the names of records
    seat: int  # from 0
    round: int  # from 1; with `opponent`, `deal` and `seat`, it joins the two kinds of row
    hand_size: int
    place: int  # in the bidding, from 1
    trump: str | None  # a suit's letter, none or inversion
    hand: str  # as dealt
    bid: int
    tricks: int
    points: int
    opponent_points: float  # its mean with the same cards in the same seat
    margin: float


class DecisionRow(NamedTuple):
    agent: str
    opponent: str
    deal: int
    seat: int
    round: int
    hand_size: int
    place: int
    trump: str | None  # None until an auction has settled it
    hand: str  # the cards still held
    phase: str  # bid or play, and in an auction also trump or rebid
    bid: int | None  # the agent's own, once it is made
    tricks: int  # those that it has taken so far
    trick: str  # the cards on the table, from the lead on
    legal: str
    move: str
    round_margin: float  # the `margin` of that round's row


def round_rows(batches: Iterable[PlayedGames]) -> Iterator[RoundRow]:
    for batch, sequence, deal, seat in _games(batches):
        for past in batch.replay(sequence, seat)[0].finished_rounds:
            own = (sequence, seat, past.index, 0)
            points, theirs = int(batch.points[own]), float(batch.others_points[own[:3]])
            yield RoundRow(
                *_setting(batch, deal, own, past),
                hand=" ".join(past.dealt[seat]),
                bid=int(batch.bids[own]),
                tricks=past.tricks[seat],
                points=points,
                opponent_points=theirs,
                margin=points - theirs,
            )


def decision_rows(batches: Iterable[PlayedGames]) -> Iterator[DecisionRow]:
    for batch, sequence, deal, seat in _games(batches):
        game = Game(batch.rules, int(batch.seeds[sequence]), skip_forced=True)
        for move in batch.moves_of(sequence, seat):
            if game.turn == seat:
                now, names = game.round, game.actions.names
                own = (sequence, seat, now.index, 0)
                yield DecisionRow(
                    *_setting(batch, deal, own, now),
                    hand=" ".join(now.hands[seat]),
                    phase=now.phase,
                    bid=now.bids[seat],
                    tricks=now.tricks[seat],
                    trick=" ".join(play.card for play in now.trick),
                    legal=", ".join(names[action] for action in game.legal_actions()),
                    move=names[move],
                    round_margin=float(batch.points[own] - batch.others_points[own[:3]]),
                )
            game.step(move)


def _games(batches: Iterable[PlayedGames]) -> Iterator[tuple[PlayedGames, int, int, int]]:
    """Each game's batch, its sequence in the batch and in the match, and the agent's seat."""
    sequences = ((batch, sequence) for batch in batches for sequence in range(len(batch.seeds)))
    for deal, (batch, sequence) in enumerate(sequences, 1):
        yield from ((batch, sequence, deal, seat) for seat in range(batch.rules.players))


def _setting(batch: PlayedGames, deal: int, own: tuple[int, ...], now: Round) -> _Setting:
    (agent, opponent), place = batch.names, int(batch.places[own]) + 1
    return agent, opponent, deal, own[1], now.index + 1, now.hand_size, place, now.trump


@contextlib.contextmanager
def records_folder(folder: Path) -> Iterator[None]:
    """Holds the folder, unless saving there could replace earlier records."""
    with claim_folder(folder, "records", "*"):  # other files do no harm
        try:
            if any(folder.glob("match*-deal*-seat*.json")):
                name = repr(str(folder))
                raise OhHellError(f"{name} already holds a match's records; choose another folder")
            yield
        finally:
            with contextlib.suppress(OSError):  # so that every file there is a record
                (folder / LOCK_NAME).unlink()


def recorded(
    batches: Iterable[PlayedGames], folder: Path, match: int, limit: int
) -> Iterator[PlayedGames]:
    """Passes the batches on, and saves every rotation of the first `limit` deal sequences."""
    saved = 0
    for batch in batches:
        for sequence in range(min(len(batch.seeds), limit - saved)):
            saved += 1
            for seat in range(batch.rules.players):
                game, names = batch.replay(sequence, seat)
                path = folder / f"match{match}-deal{saved:03}-seat{seat}.json"
                Record.of(game, players=names).save(path)
        yield batch
