"""A game as its rules, deals and moves: all that is needed to play it again exactly."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from ohhell_env.errors import OhHellError, quoted
from ohhell_env.game import Game
from ohhell_env.io import record_file
from ohhell_env.io.files import PathLike, file_label, home_expanded, read_json, write_atomically
from ohhell_env.io.record_file import RecordedRound
from ohhell_env.rules import Rules


@dataclass(frozen=True)
class Record:
    """A finished or unfinished game. Make one with `Record.of` or `Record.load`."""

    rules: Rules
    players: tuple[str, ...]  # names, by seat
    seed: int | None  # deals the rounds that an unfinished game has not reached
    dealer: int  # of the first round
    rounds: tuple[RecordedRound, ...]

    @classmethod
    def of(cls, game: Game, players: Sequence[str] | None = None) -> Self:
        """A game so far, such as `env.unwrapped.game`, with its forced moves too."""
        if not isinstance(game, Game):
            raise OhHellError(f"give a Game, such as env.unwrapped.game, not {quoted(game)}")
        names = record_file.checked_names(game.rules, players)
        played = game.finished_rounds + ([] if game.over else [game.round])
        if not played or played[0].index > 0:
            raise OhHellError(
                f"this game was taken up in round {(played or [game.round])[0].index + 1}, "
                "so what came before is unknown and it cannot be recorded"
            )
        rounds = tuple(
            RecordedRound(
                past.dealt,
                past.shown,
                tuple(move.name for move in past.moves),
                past.scores if past.phase == "over" else None,
            )
            for past in played
        )
        return cls(game.rules, names, game.seed, played[0].dealer, rounds)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Reads a record, and checks it by playing it through."""
        path = home_expanded(path)
        document = read_json(path, "record", record_file.MAX_BYTES, record_file.MAX_DEPTH)
        try:
            return cls(**record_file.read_fields(document))._checked()
        except OhHellError as error:
            raise OhHellError(f"{file_label(path, 'record')}: {error}") from None

    def save(self, path: PathLike) -> None:
        """Writes the record atomically, in place of any file of that name."""
        write_atomically(home_expanded(path), self.to_json().encode())

    def to_json(self) -> str:
        return record_file.write_fields(
            self.rules, self.players, self.seed, self.dealer, self.rounds
        )

    def replay(self) -> Game:
        """The game after its last recorded move. An unfinished one can be played on."""
        game = self._start()
        for _ in self._play(game):
            pass
        return game

    def positions(self) -> Iterator[tuple[Game, int]]:
        """For each move, a copy of the game just before it and the action that was taken."""
        game = self._start()
        return ((game.copy(), action) for action in self._play(game))

    def _checked(self) -> Self:
        """This record, or the same under what an earlier release made of its formulas."""
        try:
            self.replay()
        except OhHellError:
            with contextlib.suppress(OhHellError):
                former = replace(self, rules=record_file.as_formerly_scored(self.rules))
                former.replay()
                return former
            raise
        return self

    def _start(self) -> Game:
        deals = [{"hands": entry.hands, "turned": entry.turned} for entry in self.rounds]
        return Game(self.rules, self.seed or 0, dealer=self.dealer, deals=deals)

    def _play(self, game: Game) -> Iterator[int]:
        """Yields each action once it is known to be legal, and then makes it."""
        for number, entry in enumerate(self.rounds, start=1):
            ended = False
            for count, move in enumerate(entry.moves, start=1):
                place, action = f"round {number}, move {count}", game.actions.id(move)
                if ended:
                    raise OhHellError(f"{place}: {move} comes after the round's last card")
                if reason := game.why_illegal(action):
                    raise OhHellError(f"{place}: {move} is illegal for seat {game.turn} ({reason})")
                yield action
                ended = game.step(action)
            if not ended and (entry.scores or number < len(self.rounds)):
                raise OhHellError(
                    f"round {number}, move {len(entry.moves) + 1}: the move is missing, "
                    f"with seat {game.turn} to act"
                )
            if entry.scores and entry.scores != game.scores:
                raise OhHellError(
                    f"round {number}: the moves give the scores {list(game.scores)}, not "
                    f"{quoted(list(entry.scores))}; if you changed them, remove 'scores' "
                    "from this round on"
                )
