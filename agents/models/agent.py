"""A trained policy as a player."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ohhell_agents.core.agent import BatchAgent, as_array
from ohhell_agents.models.files import PolicyFile
from ohhell_env import OhHellError, Rules, layout_of
from ohhell_env.engine import Floats, Integers
from ohhell_env.errors import as_amount

# From observations, masks and any memories to logits, which are minus infinity where illegal.
Policy: TypeAlias = Callable[..., Floats]

_CHUNK = 128  # rows at a time, so that a model's activations stay in the cache


def as_rows(name: str, given: Any, dtype: type, width: int, count: int | None = None) -> Any:
    """A user's array or tensor of this `width`, with `count` rows or any number."""
    rows = as_array(given, dtype)
    if rows.shape[1:] != (width,) or count not in (None, len(rows)):
        wanted = "n" if count is None else count
        raise OhHellError(f"{name} must have shape ({wanted}, {width}), not {rows.shape}")
    return rows


@dataclass(frozen=True)
class PolicyWithMemory:
    logits: Policy
    remember: Callable[[Floats, Floats], Floats]
    size: int

    def __call__(self, observations: Any, masks: Any, memories: Any) -> Floats:
        kept = as_rows("memories", memories, np.float32, self.size, len(masks))
        return self.logits(observations, masks, kept)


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
        if self.temperature or isinstance(self.policy, PolicyWithMemory):
            return super().act(observation, memory)
        return int(self.policy(*self.checked_single(observation)).argmax())

    def choose(self, observations: Floats, masks: Integers, *memories: Any) -> Integers:
        if self.temperature:
            return self.decide(observations, masks, *memories)[0]
        return np.asarray(self.logits(observations, masks, *memories).argmax(1))

    def action_probabilities(self, observations: Floats, masks: Integers, *memories: Any) -> Floats:
        """The chance of each action at this agent's temperature, or as trained if that is 0."""
        return self._softmax(self.logits(observations, masks, *memories))

    def decide(
        self, observations: Floats, masks: Integers, *memories: Any
    ) -> tuple[Integers, Floats]:
        """What `choose` and `action_probabilities` give, from one pass through the network."""
        chances = self._softmax(logits := self.logits(observations, masks, *memories))
        if not self.temperature:
            return logits.argmax(1), chances
        totals = chances.cumsum(1)
        return (totals > self._random.random((len(totals), 1)) * totals[:, -1:]).argmax(1), chances

    def _softmax(self, logits: Floats) -> Floats:
        wide = logits.astype(np.float64)
        weights = np.exp((wide - wide.max(1, keepdims=True)) / (self.temperature or 1))
        return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)

    def logits(self, observations: Floats, masks: Integers, *memories: Any) -> Floats:
        if memories or len(masks) <= _CHUNK:
            return self.policy(observations, masks, *memories)
        chunks = [slice(start, start + _CHUNK) for start in range(0, len(masks), _CHUNK)]
        return np.concatenate([self.policy(observations[rows], masks[rows]) for rows in chunks])


class PolicyAgentWithMemory(PolicyAgent):
    policy: PolicyWithMemory

    def new_memories(self, count: int) -> Floats:
        return np.zeros((count, self.policy.size), np.float32)

    def remember(self, memories: Any, observations: Any) -> Floats:
        finals = as_rows("observations", observations, np.float32, layout_of(self.rules).size)
        kept = as_rows("memories", memories, np.float32, self.policy.size, len(finals))
        return self.policy.remember(kept, finals)


def policy_agent(
    policy: Policy, rules: Rules, seed: int | None = None, temperature: float = 0.0
) -> PolicyAgent:
    kind = PolicyAgentWithMemory if isinstance(policy, PolicyWithMemory) else PolicyAgent
    return kind(policy, rules, seed, temperature)
