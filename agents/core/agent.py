"""What every player offers, and a base that checks what it is given."""

import abc
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ohhell_env import OhHellError, Rules, actions_of, layout_of
from ohhell_env.engine import Floats, Integers, Masks

FLOAT32, INT8 = np.dtype(np.float32), np.dtype(np.int8)  # quicker to compare than the types


class AgentError(OhHellError):
    """An agent's own failure, in a message that names it."""

    agent = ""


@runtime_checkable
class Agent(Protocol):
    """A player. It gets observations and nothing else, and keeps no state for any table.

    One with a memory also gets, as a last argument, each seat's memory of earlier rounds.
    """

    def act(self, observation: Mapping[str, Any]) -> int:
        """The action for one of the environment's observation dicts."""

    def act_batch(self, observations: Any, masks: Any) -> Integers:
        """An action for each row. The rows may come from any tables, seats and moments."""


def remembers(agent: object) -> bool:
    """Whether it has `new_memories(count)` and `remember(memories, observations)`."""
    return hasattr(agent, "remember") and hasattr(agent, "new_memories")


class BatchAgent(abc.ABC):
    """A base for agents. Write `choose`, and get the public methods with their input checked.

    In one with a memory, `choose` and `action_probabilities` take the memories too, and a caller
    may leave them out only in a game's first round.

    Add `reseed(seed)`, which starts it afresh with random choices that follow from `seed` alone,
    and matches may copy it to other processes. Otherwise the object itself plays every game.
    """

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._widths = (layout_of(rules).size, len(actions_of(rules)))

    @abc.abstractmethod
    def choose(self, observations: Floats, masks: Masks) -> Integers:
        """An action for each row. There is at least one row, and each has a legal action."""

    def action_probabilities(
        self, observations: Floats, masks: Masks, *rest: Any, **named: Any
    ) -> Floats:
        """(rows, actions), for input like `choose`'s. By default, 1 for the action it takes."""
        actions = self.choose(observations, masks, *rest, **named)
        return np.eye(masks.shape[1], dtype=np.float32)[actions]

    def act(self, observation: Mapping[str, Any], memory: Any = None) -> int:
        """The action for one of the environment's observation dicts."""
        return int(self.choose(*self._single(observation, memory))[0])

    def act_batch(
        self, observations: ArrayLike, masks: ArrayLike, memories: Any = None
    ) -> Integers:
        """An action for each row. The rows may come from any tables, seats and moments."""
        rows = self._batch(observations, masks, memories)
        return self.choose(*rows) if len(rows[1]) else np.zeros(0, np.int64)

    def probabilities(self, observation: Mapping[str, Any], memory: Any = None) -> Floats:
        """The probability of each action, which is 0 where the mask is."""
        return self.action_probabilities(*self._single(observation, memory)).reshape(-1)

    def probabilities_batch(
        self, observations: ArrayLike, masks: ArrayLike, memories: Any = None
    ) -> Floats:
        """`probabilities` for each row: (rows, actions)."""
        rows = self._batch(observations, masks, memories)
        return self.action_probabilities(*rows) if len(rows[1]) else rows[1].astype(np.float32)

    def _single(self, observation: Mapping[str, Any], memory: Any) -> tuple[Any, ...]:
        if not remembers(self):
            return self.checked_single(observation)
        if memory is not None:
            is_array = isinstance(memory, np.ndarray | np.generic) or hasattr(memory, "detach")
            memory = memory[None] if is_array else np.fromiter([memory], object)
        return self._batch(*self.checked_single(observation), memory)

    def _batch(self, observations: ArrayLike, masks: ArrayLike, memories: Any) -> tuple[Any, ...]:
        """The arguments of `choose`."""
        seen, allowed = self._fitting(as_array(observations, FLOAT32), as_array(masks, INT8))
        if not remembers(self):
            return seen, allowed
        return seen, allowed, self._missing_memories(seen) if memories is None else memories

    def _missing_memories(self: Any, seen: Floats) -> Any:
        if seen[:, layout_of(self.rules).slices["round"]].any():
            raise OhHellError(
                "this agent remembers earlier rounds, so pass the seat's memory as a last "
                "argument: start a game with memories = agent.new_memories(players), call "
                "agent.act(observation, memories[seat]), and as each round ends set "
                "memories = agent.remember(memories, game.last_views())"
            )
        return self.new_memories(len(seen))

    def checked_single(self, observation: Mapping[str, Any]) -> tuple[Floats, Masks]:
        """One observation dict as a batch of one."""
        try:
            seen, allowed = observation["observation"], observation["action_mask"]
        except (LookupError, TypeError, ValueError):
            raise OhHellError(
                "an observation must be a dict with 'observation' and 'action_mask'"
            ) from None
        return self._fitting(as_array(seen, FLOAT32)[None], as_array(allowed, INT8)[None])

    def _fitting(self, seen: NDArray[Any], allowed: NDArray[Any]) -> tuple[Any, Any]:
        size, actions = self._widths
        if seen.shape[1:] != (size,) or allowed.shape != (len(seen), actions):
            raise OhHellError(
                f"this agent was loaded for {self.rules.name} rules, with observations of shape "
                f"(n, {size}) and masks of shape (n, {actions}), but got {seen.shape} and "
                f"{allowed.shape}; load it with the rules that are being played"
            )
        # For one row, NumPy's `any` takes longer than a quick agent's move.
        if not (allowed.tobytes() != bytes(actions) if len(seen) == 1 else allowed.any(1).all()):
            row = allowed.any(axis=1).argmin()
            raise OhHellError(f"row {row} has no legal action: it is not that seat's turn")
        return seen, allowed


def as_array(given: Any, dtype: DTypeLike) -> NDArray[Any]:
    """Arrays, lists and torch tensors as the one kind of array that kernels take."""
    if type(given) is np.ndarray and given.dtype == dtype and given.flags.carray:
        return given
    try:
        return np.array(_without_tensors(given), dtype, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise OhHellError(f"observations and masks must be arrays of numbers: {error}") from None


def on_the_cpu(given: Any) -> NDArray[Any]:
    """An agent's answer as an array of its own type, though it be a tensor on a GPU."""
    return given if type(given) is np.ndarray else np.asarray(_without_tensors(given))


def _without_tensors(given: Any) -> Any:
    if hasattr(given, "detach"):
        tensor = given.detach().cpu()  # NumPy has no bfloat16
        return np.asarray(tensor.float() if "bfloat16" in str(tensor.dtype) else tensor)
    if isinstance(given, list | tuple) and any(hasattr(row, "detach") for row in given):
        return [_without_tensors(row) for row in given]
    return given


def joined(parts: Sequence[Any]) -> Any:
    """Batches of memories as one. Tensors stay tensors."""
    if hasattr(parts[0], "detach"):
        import torch

        return torch.cat(list(parts))
    return np.concatenate(parts)


def has_distribution(agent: object) -> bool:
    """Whether it is a `BatchAgent` with `action_probabilities` of its own."""
    return isinstance(agent, BatchAgent) and not _is_default(agent, "action_probabilities")


def declares(agent: Any, method: str) -> bool:
    """Whether it has `probabilities` or `probabilities_batch`, and they say more than its move."""
    if _is_default(agent, method):  # a wrapper may have it from another agent
        return has_distribution(getattr(agent, method).__self__)
    return getattr(agent, method, None) is not None


def _is_default(agent: object, method: str) -> bool:
    return getattr(getattr(agent, method, None), "__func__", None) is getattr(BatchAgent, method)
