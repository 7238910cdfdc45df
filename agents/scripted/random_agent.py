"""The weakest baseline."""

import numpy as np

from ohhell_agents.core.agent import BatchAgent
from ohhell_env import Rules
from ohhell_env.engine import Floats, Integers


class RandomAgent(BatchAgent):
    """Takes each legal action with equal chance."""

    def __init__(self, rules: Rules, seed: int | None = None) -> None:
        super().__init__(rules)
        self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        self._random = np.random.default_rng(seed)

    def choose(self, observations: Floats, masks: Integers) -> Integers:
        if len(masks) == 1:  # the same draw, without the cost of arrays
            moves: Integers = masks[0].nonzero()[0]
            pick = len(moves) - int(self._random.integers(len(moves)))
            return moves[pick - 1 : pick]
        legal = np.flatnonzero(masks)
        counts = np.count_nonzero(masks, axis=1)
        picks = counts.cumsum() - 1 - self._random.integers(counts)
        return np.asarray(legal[picks] % masks.shape[1], np.int64)

    def action_probabilities(self, observations: Floats, masks: Integers) -> Floats:
        legal = masks != 0
        return np.asarray(legal / legal.sum(axis=1, keepdims=True), np.float32)
