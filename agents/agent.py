"""What every player offers, and the checks that the built-in ones share."""

import abc
from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ohhell_env import OhHellError, Rules
from ohhell_env.actions import actions_of
from ohhell_env.observation import layout_of


@runtime_checkable
class Agent(Protocol):
    """A player. It gets observations and nothing else, and keeps no state for any table."""

    def act(self, observation: Mapping[str, Any]) -> int:
        """The action for one of the environment's observation dicts."""

    def act_batch(self, observations: Any, masks: Any) -> NDArray[np.int64]:
        """An action for each row. The rows may come from any tables, seats and moments."""


class BatchAgent(abc.ABC):
    """A base for agents. Write `choose`, and get `act` and `act_batch` with their input checked."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._widths = (layout_of(rules).size, len(actions_of(rules)))

    @abc.abstractmethod
    def choose(
        self, observations: NDArray[np.float32], masks: NDArray[np.int8]
    ) -> NDArray[np.int64]:
        """An action for each row. There is at least one row, and each has a legal action."""

    def act(self, observation: Mapping[str, Any]) -> int:
        return int(self.choose(*self.checked_single(observation))[0])

    def act_batch(self, observations: ArrayLike, masks: ArrayLike) -> NDArray[np.int64]:
        seen, allowed = self.checked(observations, masks)
        return self.choose(seen, allowed) if len(seen) else np.zeros(0, np.int64)

    def checked_single(
        self, observation: Mapping[str, Any]
    ) -> tuple[NDArray[np.float32], NDArray[np.int8]]:
        """One observation dict as a batch of one."""
        keys = ("observation", "action_mask")
        if not isinstance(observation, Mapping) or any(key not in observation for key in keys):
            raise OhHellError("an observation must be a dict with 'observation' and 'action_mask'")
        return self.checked(*(np.asarray(observation[key])[None] for key in keys))

    def checked(
        self, observations: ArrayLike, masks: ArrayLike
    ) -> tuple[NDArray[np.float32], NDArray[np.int8]]:
        seen = np.require(np.asarray(observations), np.float32, ["C", "W"])
        allowed = np.require(np.asarray(masks), np.int8, ["C", "W"])
        size, actions = self._widths
        if seen.shape[1:] != (size,) or allowed.shape != (len(seen), actions):
            raise OhHellError(
                f"this agent was loaded for {self.rules.name} rules, with observations of shape "
                f"(n, {size}) and masks of shape (n, {actions}), but got {seen.shape} and "
                f"{allowed.shape}; load it with the rules that are being played"
            )
        can_act = allowed.any(axis=1)
        if not can_act.all():
            raise OhHellError(
                f"row {can_act.argmin()} has no legal action: it is not that seat's turn"
            )
        return seen, allowed
