"""Tables with one learner at each, which the arena plays on from one of its turns to the next.

The single and the vector environment are both views of these.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from ohhell_agents.core.arena import CALLER, Arena
from ohhell_agents.core.entrant import are_legal
from ohhell_agents.learner.encoding import as_choices
from ohhell_agents.learner.opponents import Lineup, Opponents
from ohhell_env import Game, OhHellError, Rules, Step, VectorEnv
from ohhell_env.aec import RENDER_MODES, rendered
from ohhell_env.engine.state import Flags, Floats, Integers
from ohhell_env.errors import one_of


class Sight(NamedTuple):
    """Where each table's learner stands."""

    observation: Floats
    action_mask: Integers
    seat: Integers
    score: Integers
    illegal_actions: Integers


class LearnerTables:
    """A table whose episode has ended shows that ending until it is resumed or started again."""

    def __init__(
        self,
        count: int,
        rules: Rules,
        lineup: Lineup,
        *,
        reward: str,
        episode: str,
        illegal: str,
        skip_forced: bool,
        render_mode: str | None,
    ) -> None:
        tables = VectorEnv(count, rules, reward, keep_last_views=True, reuse_arrays=True)
        self._arena, self.lineup = Arena(tables, lineup.entrants), lineup
        self._by_round = one_of("episode", episode, ("game", "round")) == "round"
        if self._by_round and reward == "win" and len(rules.hand_sizes) > 1:
            raise OhHellError('reward="win" is paid for a whole game, so it needs episode="game"')
        self.strict = one_of("value of illegal", illegal, ("raise", "substitute")) == "raise"
        self._skip_forced = bool(skip_forced)
        self._render_mode = render_mode and one_of("render_mode", render_mode, RENDER_MODES)
        self.playing = self._arena.active  # the tables whose episode goes on
        self.endings = Sight(
            np.zeros((count, tables.layout.size), np.float32),
            # Vector wrappers show an ending to the policy and ignore its answer. With no action
            # allowed, a masked softmax would give NaN.
            np.ones((count, len(tables.actions)), np.int8),
            *np.zeros((3, count), np.int64),
        )
        self._seats, self._scores, self._illegal_actions = (np.zeros(count, int) for _ in range(3))
        self._unseated = np.zeros(count, bool)  # a game is dealt there, but has no players yet
        self._at_learners_turn = False

    def require_turn(self) -> Step:
        """The arena's last step, which must have left every table waiting for its learner."""
        if not self._at_learners_turn:
            raise OhHellError("call reset() first: there is no game, or an opponent broke off")
        return self._arena.step

    def sight(self) -> Sight:
        """Every learner's turn or ending, in fresh arrays."""
        step = self.require_turn()
        tallies = self._seats.copy(), self._scores.copy(), self._illegal_actions.copy()
        sight = Sight(step.observation.copy(), step.action_mask.copy(), *tallies)
        if np.count_nonzero(self.playing) < len(self.playing):
            for shown, ending in zip(sight, self.endings, strict=True):
                shown[~self.playing] = ending[~self.playing]
        return sight

    def game(self, table: int) -> Game:
        """A copy of the game that a table shows."""
        return self._arena.tables.game(table, ended=not self.playing[table])

    def render(self, table: int) -> Any:
        return rendered(self.game(table), self._render_mode)

    def change_lineup(self, lineup: Lineup) -> None:
        """Later games draw from `lineup`. The opponents now seated finish their games."""
        arena = self._arena
        arena.seating[self._unseated] = CALLER
        seated = arena.seating != CALLER
        staying, places = np.unique(arena.seating[seated], return_inverse=True)
        arena.seating[seated] = len(lineup.entrants) + places
        arena.entrants = [*lineup.entrants, *(arena.entrants[index] for index in staying)]
        self.lineup = lineup

    def start(
        self,
        where: Flags,
        seeds: list[int | None],
        options: Mapping[str, Any],
        random: np.random.Generator,
    ) -> None:
        """Begins an episode at the tables `where`, with the seeds and options of a `reset`."""
        if not where.all():
            self.require_turn()
        lineup, has_opponents = self.lineup, "opponents" in options
        if has_opponents:
            lineup = lineup.replaced(options["opponents"], random)
        given = {key: options[key] for key in ("dealer", "deals") if options.get(key) is not None}
        seeded = np.array([seed is not None for seed in seeds])
        afresh = where & (self.playing | seeded | bool(given) | has_opponents)
        if afresh.any():
            self._deal(afresh, seeds, given, random)
        self._at_learners_turn = False
        if reloads := where.all() and seeded.any():
            lineup.reseed(random)
        if reloads or has_opponents:
            self.change_lineup(lineup)
        self._resume(where, random)
        self._show(where)
        for _ in self._arena.play():
            self._show(self._arena.moved)
        self._at_learners_turn = True

    def advance(
        self, actions: Any, random: np.random.Generator, mode: AutoresetMode | None = None
    ) -> tuple[NDArray[np.float64], Flags]:
        """Plays `actions` where an episode goes on. Returns the rewards, and where episodes ended.

        `mode` says when a table begins its next episode, if it does not wait for `start`.
        """
        masks, moving = self.require_turn().action_mask, self.playing.copy()
        if not self.strict:
            actions = self._legal_in_place_of(actions, masks)
        rewards, ended = np.zeros(len(moving)), np.zeros(len(moving), bool)
        under_way = moving.copy() if self._skip_forced else None
        for step in self._arena.play(
            np.asarray(None) if actions is None else actions, moving, under_way
        ):
            if self._at_learners_turn and mode is AutoresetMode.NEXT_STEP:  # the actions were legal
                self._resume(~moving, random)
            self._at_learners_turn = False
            if np.count_nonzero(step.round_over):
                over = self._end_rounds(step, rewards)
                ended |= over
                if under_way is not None:
                    under_way &= ~over  # a first move is never skipped, so no episode is empty
                if mode is AutoresetMode.SAME_STEP:
                    self._resume(over, random)
            self._show(self._arena.moved)
        self._at_learners_turn = True
        return rewards, ended

    def _deal(
        self,
        where: Flags,
        seeds: list[int | None],
        given: dict[str, Any],
        random: np.random.Generator,
    ) -> None:
        tables, first_round = self._arena.tables, np.zeros(len(where), np.int64)
        if self._by_round and not given:
            # If all began at the first round, a short sample of episodes would hold no other.
            rounds = len(tables.rules.hand_sizes)
            first_round = (random.integers(rounds) + np.arange(len(where))) % rounds
        dealt = zip(seeds, self._unseated, tables.games["seed"].tolist(), strict=True)
        seeds = [next_game if seed is None and waits else seed for seed, waits, next_game in dealt]
        self._arena.reset(seeds, where=where, first_round=first_round, **given)
        self._unseated |= where

    def _end_rounds(self, step: Step, rewards: NDArray[np.float64]) -> Flags:
        """Pays the learners, and stops and returns the tables whose episode this ends."""
        rows = np.flatnonzero(step.round_over)
        rewards[rows] += step.rewards[rows, self._seats[rows]]
        self._scores[rows] = step.scores[rows, self._seats[rows]]
        over = step.round_over if self._by_round else step.game_over
        if len(rows := np.flatnonzero(over)):
            seats, endings = self._seats[rows], self.endings
            views = self._arena.tables.last_views(rows)
            endings.observation[rows] = views[np.arange(len(rows)), seats]
            endings.seat[rows], endings.score[rows] = seats, self._scores[rows]
            endings.illegal_actions[rows] = self._illegal_actions[rows]
            self.playing[rows] = False
            self._unseated |= step.game_over
        return over

    def _resume(self, where: Flags, random: np.random.Generator) -> None:
        self.playing |= where
        if len(rows := np.flatnonzero(where & self._unseated)):
            self._arena.seating[rows] = seating = self.lineup.draw(random, len(rows))
            self._seats[rows] = (seating == CALLER).argmax(axis=1)
            self._scores[rows] = self._illegal_actions[rows] = self._unseated[rows] = 0

    def _show(self, where: Flags) -> None:
        if self._render_mode == "human":
            for table in np.flatnonzero(where).tolist():
                self.render(table)

    def _legal_in_place_of(self, actions: Any, masks: Integers) -> Integers:
        moves = as_choices(actions, len(masks))
        legal = are_legal(moves, masks)
        self._illegal_actions += self.playing & ~legal
        return np.where(legal, moves, masks.argmax(axis=1))


class HasOpponents:
    """How the single and the vector environment change their opponents."""

    _tables: LearnerTables
    np_random: Any

    @property
    def opponents(self) -> Opponents:
        return self._tables.lineup.opponents

    @opponents.setter
    def opponents(self, opponents: Opponents) -> None:
        self.set_opponents(opponents)

    def set_opponents(self, opponents: Opponents) -> None:
        """Takes what the constructor does. A game under way keeps the opponents that it has."""
        self._tables.change_lineup(self._tables.lineup.replaced(opponents, self.np_random))


def checked_options(options: Any) -> Mapping[str, Any]:
    if options is not None and not isinstance(options, Mapping):
        raise OhHellError("options must be a mapping, with 'dealer', 'deals' or 'opponents'")
    return options or {}
