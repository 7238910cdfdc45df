"""The one loop that plays rounds side by side, for rollouts, lookahead and reports."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ohhell_agents.core.arena import CALLER, Arena
from ohhell_agents.core.entrant import Entrant
from ohhell_env import Rules, Step, VectorEnv
from ohhell_env.engine.state import Floats, Integers


class Rounds:
    """A table for each of `rounds`, which are places in the rules' schedule of hand sizes.

    `seating` is as in `Arena`, and `scores` are the standings that each round starts from. With
    `whole_games`, each table plays on from there to the end of its game.
    """

    def __init__(
        self,
        rules: Rules,
        rounds: Integers,
        seed: Any,
        reward: str = "relative",
        entrants: Sequence[Entrant] = (),
        seating: ArrayLike = CALLER,
        scores: ArrayLike = 0,
        whole_games: bool = False,
        keep_last_views: bool = False,
    ) -> None:
        self.rules, self.whole_games = rules, whole_games
        self.rewards = np.zeros((len(rounds), rules.players), np.float32)  # of finished rounds
        self.bids_made, self.final_scores = np.zeros((2, *self.rewards.shape), np.int64)
        # With `keep_last_views`: some tables, the rounds that ended there, and the seats' views.
        self.endings: list[tuple[Integers, Integers, Floats]] = []
        self.round, self._keeps_views = rounds.copy(), keep_last_views
        tables = VectorEnv(len(rounds), rules, reward, seed, skip_forced=True, reuse_arrays=True)
        tables.keep_last_views = keep_last_views
        self.arena = Arena(tables, entrants, seating)
        self.arena.reset(first_round=rounds, scores=scores)
        self.play()

    def play(self, actions: Integers | None = None) -> None:
        """Makes a move at each of the `waiting` tables, and lets the entrants answer."""
        arena, moves = self.arena, None
        if actions is not None:
            moves = np.zeros(len(arena.active), np.int64)
            moves[self.waiting] = actions
        for step in arena.play(moves):
            if len(ended := np.flatnonzero(step.round_over)):
                self._end_rounds(step, ended)
        self.waiting: Integers = np.flatnonzero(arena.active)  # for the caller's move

    def _end_rounds(self, step: Step, tables: Integers) -> None:
        self.rewards[tables] += step.rewards[tables]
        self.bids_made[tables] += step.bids[tables] == step.tricks[tables]
        self.final_scores[tables] = step.scores[tables]
        self.arena.active[tables] = self.whole_games and ~step.game_over[tables]
        if self._keeps_views:
            self.endings.append((tables, self.round[tables], self.arena.tables.last_views(tables)))
        self.round[tables] += 1

    def decisions(self) -> tuple[Any, ...]:
        """Copies of the observations, masks and games at the `waiting` tables."""
        step, games = self.arena.step, self.arena.tables.games
        return tuple(each.take(self.waiting, 0) for each in (*step[:2], games))
