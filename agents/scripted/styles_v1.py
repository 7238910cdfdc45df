"""The opponent of the benchmark's task `repeated-v1`. It is frozen."""

import numpy as np

from ohhell_agents.core.agent import BatchAgent
from ohhell_env import OhHellError, Rules, layout_of
from ohhell_env.engine import Floats, Integers

# The cards that each style bids a trick for, from the lowest up, and whether it plays its highest.
STYLES = {
    "honest": ((0, 0, 0, 1, 1, 1), True),
    "contrary": ((1, 1, 1, 0, 0, 0), False),
    "odd": ((0, 1, 0, 1, 0, 1), True),
    "even": ((1, 0, 1, 0, 1, 0), False),
}
_COUNTED, _PLAYS_HIGH = map(np.array, zip(*STYLES.values(), strict=True))


class SecretStyle(BatchAgent):
    """Draws one of `STYLES` for each game, and keeps its number as its memory."""

    def __init__(self, rules: Rules, seed: int | None = None) -> None:
        one_plain_suit = rules.suits == 1 and rules.trump == "none"
        if not one_plain_suit or rules.cards != _COUNTED.shape[1] or rules.hook:
            raise OhHellError("these styles play only under the rules of repeated-v1")
        super().__init__(rules)
        self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        self._random = np.random.default_rng(seed)

    def new_memories(self, count: int) -> Integers:
        return self._random.integers(len(STYLES), size=count)

    def remember(self, memories: Integers, observations: Floats) -> Integers:
        return memories

    def choose(self, observations: Floats, masks: Integers, *memories: Integers) -> Integers:
        (styles,), cards = memories, self.rules.cards
        hands = observations[:, layout_of(self.rules).slices["hand"]]
        bids = cards + (hands * _COUNTED[styles]).sum(1).astype(np.int64)
        legal = masks[:, :cards]
        plays = np.where(_PLAYS_HIGH[styles], cards - 1 - legal[:, ::-1].argmax(1), legal.argmax(1))
        return np.asarray(np.where(legal.any(1), plays, bids))
