"""Plays many sampled rounds to their ends at once, with one agent in every seat."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.core.entrant import Entrant
from ohhell_env import Rules
from ohhell_env.actions import actions_of
from ohhell_env.engine.moves import apply_choice
from ohhell_env.engine.spec import Specs, spec_of
from ohhell_env.engine.state import OVER, Flags, Floats, Games, Integers
from ohhell_env.engine.viewing import write_mask, write_observation
from ohhell_env.jit.kernel import kernel, wide
from ohhell_env.observation import layout_of


class RolloutAgent:
    """The agent that a search takes every seat to be. Its answers are what a search costs."""

    def __init__(self, entrant: Entrant, rules: Rules) -> None:
        self._entrant, self.rules = entrant, rules
        self._salt = np.random.default_rng(0).integers(2**63, size=layout_of(rules).size)
        self.asked = 0  # the decisions so far, in which a batch's equal rows count once
        self.memories: Any = None  # if the agent has them: each seat's, by places from the dealer

    def blank_rows(self, count: int) -> tuple[Floats, NDArray[np.int8]]:
        """Room for this many observations and masks."""
        observations = np.empty((count, len(self._salt)), np.float32)
        return observations, np.empty((count, len(actions_of(self.rules))), np.int8)

    def actions(self, observations: Floats, masks: NDArray[np.int8]) -> Integers:
        first, inverse = self._distinct(observations)
        memories = self.memories
        if memories is not None:
            dealers = observations[first, layout_of(self.rules).slices["dealer"]].argmax(axis=1)
            memories = memories[-dealers % self.rules.players]
        return self._entrant.answers(observations, masks, first, memories=memories)[inverse]

    def probabilities(self, observations: Floats, masks: NDArray[np.int8]) -> Any:
        """Only for one of our own agents."""
        first, inverse = self._distinct(observations)
        agent: Any = self._entrant.agent
        return agent.probabilities_batch(observations[first], masks[first])[inverse]

    def _distinct(self, observations: Floats) -> tuple[Integers, Integers]:
        hashes = observations.view(np.int32) @ self._salt
        _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
        self.asked += len(first)
        return first, inverse


def roll_out(
    agent: RolloutAgent,
    games: Games,
    actions: Integers,
    other: tuple[RolloutAgent, Flags] | None = None,
) -> None:
    """Makes each game's action and finishes its round.

    `other` is a second agent, with the seats that it takes: (games, players).
    """
    specs, rows = spec_of(agent.rules), np.arange(len(games))
    observations, masks = agent.blank_rows(len(games))
    while left := _advance(specs, games, rows, actions.astype(np.int64), observations, masks):
        if other is None:
            actions = agent.actions(observations[:left], masks[:left])
            continue
        theirs, actions = other[1][rows[:left], games["turn"][rows[:left]]], rows[:left].copy()
        for mover, picked in ((agent, ~theirs), (other[0], theirs)):
            if picked.any():
                actions[picked] = mover.actions(observations[:left][picked], masks[:left][picked])


@kernel
def _advance(
    specs: Specs,
    games: Games,
    rows: Integers,
    actions: Integers,
    observations: Floats,
    masks: NDArray[np.int8],
) -> int:
    """Moves in the games that `rows` starts with, and leaves there those that go on."""
    spec, left = specs[0], 0
    for index in range(len(actions)):
        game = games[rows[index]]
        apply_choice(spec, game, actions[index], True)
        if game.phase != OVER:
            write_observation(spec, game, wide(game.turn), observations[left])
            write_mask(game, wide(game.turn), masks[left])
            rows[left] = rows[index]
            left += 1
    return left
