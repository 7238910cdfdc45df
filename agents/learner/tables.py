"""Many tables with one learner at each, played on from one of its turns to the next."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.arena import CALLER, Arena, are_legal
from ohhell_agents.learner.encoding import as_choices
from ohhell_agents.learner.opponents import Lineup
from ohhell_env import OhHellError, Step, VectorEnv
from ohhell_env.engine.moves import apply_move, is_last_round
from ohhell_env.engine.observing import write_observation
from ohhell_env.engine.spec import Specs, spec_of
from ohhell_env.engine.state import OVER, Flags, Floats, Games, Integers, new_games
from ohhell_env.errors import one_of
from ohhell_env.jit.kernel import kernel, wide


class Sight(NamedTuple):
    """Where each table's learner stands."""

    observation: Floats
    action_mask: Integers
    seat: Integers
    score: Integers
    illegal_actions: Integers


class LearnerTables:
    """A game that ends is followed at once by the next. `endings` keeps its last position."""

    def __init__(self, tables: VectorEnv, lineup: Lineup, illegal: str, skip_forced: bool) -> None:
        self._arena, self._lineup, self._skip_forced = Arena(tables), lineup, bool(skip_forced)
        self._illegal = one_of("value of illegal", illegal, ("raise", "substitute"))
        count = len(tables)
        self.endings = Sight(
            np.zeros((count, tables.layout.size), np.float32),
            np.ones((count, len(tables.actions)), np.int8),  # as in `LearnerEnv`
            *np.zeros((3, count), np.int64),
        )
        self._rows = np.arange(count)
        self._seats = np.zeros(count, np.int64)
        self._scores = np.zeros(count, np.int64)
        self._illegal_actions = np.zeros(count, np.int64)
        self.rounds_ended = np.zeros(count, bool)  # in the last `advance`
        self._scratch = new_games(1)
        self._at_learners_turn: Step | None = None

    def sight(self) -> Sight:
        """Every learner's turn, in fresh arrays."""
        step = self._current()
        tallies = (array.copy() for array in (self._seats, self._scores, self._illegal_actions))
        return Sight(step.observation.copy(), step.action_mask.copy(), *tallies)

    def start(self, seeds: list[int] | None, random: np.random.Generator) -> None:
        self._at_learners_turn = None
        self._arena.reset(seeds)
        self._arena.entrants = self._lineup.entrants
        everywhere = np.ones(len(self._rows), bool)
        self._seat_players(everywhere, random)
        self._play_on(None, everywhere, random)

    def change_lineup(self, lineup: Lineup) -> None:
        """Later games draw from `lineup`. The opponents now seated finish their games."""
        arena, seated = self._arena, self._arena.seating != CALLER
        staying, places = np.unique(arena.seating[seated], return_inverse=True)
        arena.seating[seated] = len(lineup.entrants) + places
        arena.entrants = [*lineup.entrants, *(arena.entrants[index] for index in staying)]
        self._lineup = lineup

    def advance(
        self, actions: Any, idle: Flags, random: np.random.Generator
    ) -> tuple[NDArray[np.float64], Flags]:
        """Plays `actions`, except at `idle` tables. Returns the rewards, and where games ended."""
        masks = self._current().action_mask
        if self._illegal == "substitute":
            actions = self._legal_in_place_of(actions, masks, idle)
        return self._play_on(np.asarray(None) if actions is None else actions, idle, random)

    def _play_on(
        self, actions: Any, idle: Flags, random: np.random.Generator
    ) -> tuple[NDArray[np.float64], Flags]:
        rewards = np.zeros(len(self._rows))
        ended, self.rounds_ended = np.zeros((2, len(self._rows)), bool)
        under_way, tables = ~idle, self._arena.tables  # a game's first move is never skipped
        specs, last_sights = spec_of(tables.rules), self.endings.observation
        _foresee_endings(specs, tables.games, self._seats, self._scratch, last_sights)
        for step in self._arena.play(actions, ~idle, under_way if self._skip_forced else None):
            self._at_learners_turn = None
            if step.round_over.any():
                self.rounds_ended |= step.round_over
                rewards += step.rewards[self._rows, self._seats]
                np.copyto(self._scores, step.scores[self._rows, self._seats], where=step.round_over)
            if step.game_over.any():
                ended |= step.game_over
                under_way &= ~ended
                self._note_endings(step.game_over)
                self._seat_players(step.game_over, random)
            _foresee_endings(specs, tables.games, self._seats, self._scratch, last_sights)
        self._at_learners_turn = self._arena.step
        return rewards, ended

    def _note_endings(self, where: Flags) -> None:
        self.endings.seat[where] = self._seats[where]
        self.endings.score[where] = self._scores[where]
        self.endings.illegal_actions[where] = self._illegal_actions[where]

    def _seat_players(self, where: Flags, random: np.random.Generator) -> None:
        self._arena.seating[where] = seating = self._lineup.draw(random, int(where.sum()))
        self._seats[where] = (seating == CALLER).argmax(axis=1)
        self._scores[where] = self._illegal_actions[where] = 0

    def _current(self) -> Step:
        if self._at_learners_turn is None:
            raise OhHellError("call reset() first: there are no games, or an opponent broke off")
        return self._at_learners_turn

    def _legal_in_place_of(self, actions: Any, masks: Integers, idle: Flags) -> Integers:
        moves = as_choices(actions, len(masks))
        legal = are_legal(moves, masks)
        self._illegal_actions += ~(legal | idle)
        return np.where(legal, moves, masks.argmax(axis=1))


@kernel
def _foresee_endings(
    specs: Specs, games: Games, seats: Integers, scratch: Games, out: Floats
) -> None:
    """Where a game has one move left, writes what `seats` will see after it.

    `VectorEnv` deals the next game over that position, so it has to be looked at beforehand.
    """
    for table in range(len(games)):
        if is_last_round(specs[0], games[table]) and games[table].legal_count == 1:
            scratch[0] = games[table]
            apply_move(specs[0], scratch[0], wide(scratch[0].legal[0]))
            if scratch[0].phase == OVER:
                write_observation(specs[0], scratch[0], seats[table], out[table])
