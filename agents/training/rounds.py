"""The one loop that plays single rounds side by side, for rollouts, lessons and reports."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ohhell_agents.arena import CALLER, Arena
from ohhell_agents.entrant import Entrant
from ohhell_env import Rules, VectorEnv
from ohhell_env.engine.state import Integers


class Rounds:
    """A table for each of `rounds`, which are places in the rules' schedule of hand sizes.

    `seating` is as in `Arena`, and `scores` are the standings that each round starts from.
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
    ) -> None:
        self.rules = rules
        self.rewards = np.zeros((len(rounds), rules.players), np.float32)  # once a round is over
        tables = VectorEnv(len(rounds), rules, reward, seed, skip_forced=True)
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
            ended = np.flatnonzero(step.round_over)
            self.rewards[ended] = step.rewards[ended]
            arena.active[ended] = False
        self.waiting: Integers = np.flatnonzero(arena.active)  # for the caller's move

    def decisions(self) -> tuple[Any, ...]:
        """Copies of the observations, masks and games at the `waiting` tables."""
        step, games = self.arena.step, self.arena.tables.games
        return tuple(each.take(self.waiting, 0) for each in (*step[:2], games))
