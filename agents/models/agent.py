"""A trained policy as a player."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.core.agent import BatchAgent, as_array
from ohhell_agents.models.files import PolicyFile
from ohhell_env import OhHellError, Rules
from ohhell_env.errors import as_amount
from ohhell_env.observation import layout_of

# From observations, masks and any memories to logits, which are minus infinity where illegal.
Policy: TypeAlias = Callable[..., NDArray[np.float32]]

_CHUNK = 128  # rows at a time, so that a model's activations stay in the cache


@dataclass(frozen=True)
class PolicyWithMemory:
    logits: Policy
    remember: Callable[[NDArray[np.float32], NDArray[np.float32]], NDArray[np.float32]]
    size: int

    def __call__(self, observations: Any, masks: Any, memories: Any) -> NDArray[np.float32]:
        return self.logits(observations, masks, self.checked(memories, len(masks)))

    def checked(self, memories: Any, count: int) -> NDArray[np.float32]:
        if (rows := as_array(memories, np.float32)).shape != (count, self.size):
            raise OhHellError(f"memories must have shape {(count, self.size)}, not {rows.shape}")
        return rows


class PolicyAgent(BatchAgent):
    """Plays the policy's best move, or samples from it at a `temperature` above zero."""

    source: tuple[PolicyFile, Any] | None = None  # the file that it was loaded from, and its model

    def __init__(
        self, policy: Policy, rules: Rules, seed: int | None = None, temperature: float = 0.0
    ) -> None:
        super().__init__(rules)
        self.policy, self.temperature = policy, as_amount("temperature", temperature)
        self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        self._random = np.random.default_rng(seed)

    def act(self, observation: Mapping[str, Any], memory: Any = None) -> int:
        if self.temperature:
            return super().act(observation)
        return int(self.policy(*self.checked_single(observation)).argmax())

    def choose(
        self, observations: NDArray[np.float32], masks: NDArray[np.int8], *memories: Any
    ) -> NDArray[np.int64]:
        if self.temperature:
            return self.decide(observations, masks, *memories)[0]
        return np.asarray(self.logits(observations, masks, *memories).argmax(1))

    def action_probabilities(
        self, observations: NDArray[np.float32], masks: NDArray[np.int8], *memories: Any
    ) -> NDArray[np.float32]:
        """The chance of each action at this agent's temperature, or as trained if that is 0."""
        return self._softmax(self.logits(observations, masks, *memories))

    def decide(
        self, observations: NDArray[np.float32], masks: NDArray[np.int8], *memories: Any
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """What `choose` and `action_probabilities` give, from one pass through the network."""
        chances = self._softmax(logits := self.logits(observations, masks, *memories))
        if not self.temperature:
            return logits.argmax(1), chances
        totals = chances.cumsum(1)
        return (totals > self._random.random((len(totals), 1)) * totals[:, -1:]).argmax(1), chances

    def _softmax(self, logits: NDArray[np.float32]) -> NDArray[np.float32]:
        wide = logits.astype(np.float64)
        weights = np.exp((wide - wide.max(1, keepdims=True)) / (self.temperature or 1))
        return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)

    def logits(
        self, observations: NDArray[np.float32], masks: NDArray[np.int8], *memories: Any
    ) -> NDArray[np.float32]:
        if memories or len(masks) <= _CHUNK:
            return self.policy(observations, masks, *memories)
        chunks = [slice(start, start + _CHUNK) for start in range(0, len(masks), _CHUNK)]
        return np.concatenate([self.policy(observations[rows], masks[rows]) for rows in chunks])


class PolicyAgentWithMemory(PolicyAgent):
    policy: PolicyWithMemory

    def new_memories(self, count: int) -> NDArray[np.float32]:
        return np.zeros((count, self.policy.size), np.float32)

    def remember(self, memories: Any, observations: Any) -> NDArray[np.float32]:
        views, size = as_array(observations, np.float32), layout_of(self.rules).size
        if views.shape[1:] != (size,):
            raise OhHellError(f"observations must have shape (n, {size}), not {views.shape}")
        return self.policy.remember(self.policy.checked(memories, len(views)), views)

    def act(self, observation: Mapping[str, Any], memory: Any = None) -> int:
        return BatchAgent.act(self, observation, memory)


def policy_agent(
    policy: Policy, rules: Rules, seed: int | None = None, temperature: float = 0.0
) -> PolicyAgent:
    kind = PolicyAgentWithMemory if isinstance(policy, PolicyWithMemory) else PolicyAgent
    return kind(policy, rules, seed, temperature)
