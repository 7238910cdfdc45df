"""A trained policy as a player."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.core.agent import BatchAgent
from ohhell_env import Rules
from ohhell_env.errors import as_amount

# From observations and masks to logits, which are minus infinity for illegal actions.
Policy: TypeAlias = Callable[[NDArray[np.float32], NDArray[np.int8]], NDArray[np.float32]]

_CHUNK = 128  # rows at a time, so that a model's activations stay in the cache


class PolicyAgent(BatchAgent):
    """Plays the policy's best move, or samples from it at a `temperature` above zero."""

    def __init__(
        self, policy: Policy, rules: Rules, seed: int | None = None, temperature: float = 0.0
    ) -> None:
        super().__init__(rules)
        self.policy, self.temperature = policy, as_amount("temperature", temperature)
        self._random = np.random.default_rng(seed)

    def act(self, observation: Mapping[str, Any], memory: Any = None) -> int:
        if self.temperature:
            return super().act(observation)
        return int(self.policy(*self.checked_single(observation)).argmax())

    def choose(
        self, observations: NDArray[np.float32], masks: NDArray[np.int8]
    ) -> NDArray[np.int64]:
        if not self.temperature:
            return np.asarray(self.logits(observations, masks).argmax(1))
        totals = self.action_probabilities(observations, masks).cumsum(1)
        draws = self._random.random((len(totals), 1)) * totals[:, -1:]
        return np.asarray((totals > draws).argmax(1))

    def action_probabilities(
        self, observations: NDArray[np.float32], masks: NDArray[np.int8]
    ) -> NDArray[np.float32]:
        """The chance of each action at this agent's temperature, or as trained if that is 0."""
        logits = self.logits(observations, masks).astype(np.float64)
        weights = np.exp((logits - logits.max(1, keepdims=True)) / (self.temperature or 1))
        return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)

    def logits(
        self, observations: NDArray[np.float32], masks: NDArray[np.int8]
    ) -> NDArray[np.float32]:
        if len(masks) <= _CHUNK:
            return self.policy(observations, masks)
        chunks = [slice(start, start + _CHUNK) for start in range(0, len(masks), _CHUNK)]
        return np.concatenate([self.policy(observations[rows], masks[rows]) for rows in chunks])
