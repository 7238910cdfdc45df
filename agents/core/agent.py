"""What every player offers, and the one way to ask one for the probabilities of its moves."""

import abc
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ohhell_env import OhHellError, Rules
from ohhell_env.actions import actions_of
from ohhell_env.observation import layout_of

PROGRAM = "run:"  # starts the name of an agent that is an outside program


class AgentError(OhHellError):
    """An agent's own failure, in a message that names it."""

    agent = ""


@runtime_checkable
class Agent(Protocol):
    """A player. It gets observations and nothing else, and keeps no state for any table.

    One that `remembers` also gets, as a last argument, each seat's memory of earlier rounds.
    """

    def act(self, observation: Mapping[str, Any]) -> int:
        """The action for one of the environment's observation dicts."""

    def act_batch(self, observations: Any, masks: Any) -> NDArray[np.int64]:
        """An action for each row. The rows may come from any tables, seats and moments."""


def remembers(agent: object) -> bool:
    """Whether it has `new_memories(count)` and `remember(memories, observations)`."""
    return hasattr(agent, "remember") and hasattr(agent, "new_memories")


def is_program(name: object) -> bool:
    return isinstance(name, str) and name.startswith(PROGRAM)


class BatchAgent(abc.ABC):
    """A base for agents. Write `choose`, and get the public methods with their input checked.

    In one that `remembers`, `choose` and `action_probabilities` take the memories too.
    """

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._widths = (layout_of(rules).size, len(actions_of(rules)))

    @abc.abstractmethod
    def choose(
        self, observations: NDArray[np.float32], masks: NDArray[np.int8]
    ) -> NDArray[np.int64]:
        """An action for each row. There is at least one row, and each has a legal action."""

    def action_probabilities(
        self, observations: NDArray[np.float32], masks: NDArray[np.int8]
    ) -> NDArray[np.float32]:
        """(rows, actions), for input like `choose`'s. By default, 1 for the action it takes."""
        return _certain(self.choose(observations, masks), masks)

    def act(self, observation: Mapping[str, Any], memory: Any = None) -> int:
        return int(self.choose(*self.checked_single(observation), *self._one_memory(memory))[0])

    def act_batch(
        self, observations: ArrayLike, masks: ArrayLike, memories: Any = None
    ) -> NDArray[np.int64]:
        seen, allowed = self.checked(observations, masks)
        if not len(seen):
            return np.zeros(0, np.int64)
        return self.choose(seen, allowed, *self._memories_for(len(seen), memories))

    def probabilities(
        self, observation: Mapping[str, Any], memory: Any = None
    ) -> NDArray[np.float32]:
        """The probability of each action, which is 0 where the mask is."""
        rows = *self.checked_single(observation), *self._one_memory(memory)
        return self._probabilities(*rows).reshape(-1)

    def probabilities_batch(
        self, observations: ArrayLike, masks: ArrayLike, memories: Any = None
    ) -> NDArray[np.float32]:
        """`probabilities` for each row: (rows, actions)."""
        seen, allowed = self.checked(observations, masks)
        if not len(seen):
            return np.zeros(allowed.shape, np.float32)
        return self._probabilities(seen, allowed, *self._memories_for(len(seen), memories))

    def _probabilities(self, *rows: Any) -> NDArray[np.float32]:
        if type(self).action_probabilities is BatchAgent.action_probabilities:
            return _certain(self.choose(*rows), rows[1])  # which passes any memories on
        return self.action_probabilities(*rows)

    def _memories_for(self: Any, count: int, given: Any) -> tuple[Any, ...]:
        """The last argument of `choose`, if it takes one."""
        if not remembers(self):
            return ()
        return (self.new_memories(count) if given is None else given,)

    def _one_memory(self, memory: Any) -> tuple[Any, ...]:
        if memory is None:
            return self._memories_for(1, None)
        is_array = isinstance(memory, np.ndarray | np.generic) or hasattr(memory, "detach")
        return self._memories_for(1, memory[None] if is_array else np.fromiter([memory], object))

    def checked_single(
        self, observation: Mapping[str, Any]
    ) -> tuple[NDArray[np.float32], NDArray[np.int8]]:
        """One observation dict as a batch of one."""
        try:
            seen, allowed = observation["observation"], observation["action_mask"]
        except (LookupError, TypeError, ValueError):
            raise OhHellError(
                "an observation must be a dict with 'observation' and 'action_mask'"
            ) from None
        return self.checked(as_array(seen, np.float32)[None], as_array(allowed, np.int8)[None])

    def checked(
        self, observations: ArrayLike, masks: ArrayLike
    ) -> tuple[NDArray[np.float32], NDArray[np.int8]]:
        seen, allowed = as_array(observations, np.float32), as_array(masks, np.int8)
        size, actions = self._widths
        if seen.shape[1:] != (size,) or allowed.shape != (len(seen), actions):
            raise OhHellError(
                f"this agent was loaded for {self.rules.name} rules, with observations of shape "
                f"(n, {size}) and masks of shape (n, {actions}), but got {seen.shape} and "
                f"{allowed.shape}; load it with the rules that are being played"
            )
        can_act = allowed.any(axis=1)
        if np.count_nonzero(can_act) < len(seen):
            raise OhHellError(
                f"row {can_act.argmin()} has no legal action: it is not that seat's turn"
            )
        return seen, allowed


def _certain(actions: NDArray[np.int64], masks: NDArray[np.int8]) -> NDArray[np.float32]:
    return np.eye(masks.shape[1], dtype=np.float32)[actions]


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
    if isinstance(given, list | tuple):
        return np.array([on_the_cpu(each) for each in given])
    return np.asarray(given.detach().cpu() if hasattr(given, "detach") else given)


def joined(parts: Sequence[Any]) -> Any:
    """Batches of memories as one. Tensors stay tensors."""
    if hasattr(parts[0], "detach"):
        import torch

        return torch.cat(list(parts))
    return np.concatenate(parts)


def _without_tensors(given: Any) -> Any:
    if hasattr(given, "detach"):  # on any device; NumPy has no bfloat16
        return given.detach().cpu().float().numpy()
    if isinstance(given, list | tuple) and given and hasattr(given[0], "detach"):
        return [_without_tensors(row) for row in given]
    return given


_TOLERANCE = 1e-2  # of a row's sum, wide enough for bfloat16


def distribution(
    agent: Any, observations: NDArray[np.float32], masks: NDArray[np.int8], memories: Any = None
) -> NDArray[np.float64] | None:
    """The checked probabilities, (rows, actions), that `agent` declares. None if it declares none.

    What `BatchAgent` supplies by default is no declaration: it is one move, perhaps a random one.
    A policy at temperature 0 declares what it was trained with, and plays the likeliest move.
    """
    recalled = []
    if remembers(agent):
        recalled = [agent.new_memories(len(masks)) if memories is None else memories]
    if _declares(agent, "probabilities_batch") or _overrides(agent, "action_probabilities"):
        given = agent.probabilities_batch(observations.copy(), masks.copy(), *recalled)
    elif _declares(agent, "probabilities"):
        rows = zip(observations.copy(), masks.copy(), *recalled, strict=True)
        given = [agent.probabilities({"observation": o, "action_mask": m}, *r) for o, m, *r in rows]
    else:
        return None
    probabilities: NDArray[np.float64] = as_array(given, np.float64)
    if probabilities.shape != masks.shape:
        raise OhHellError(
            f"the agent's probabilities must have shape {masks.shape}, not {probabilities.shape}"
        )
    legal = probabilities * masks
    sums = np.c_[legal.sum(axis=1), probabilities.sum(axis=1)]
    if not (np.all(probabilities >= 0) and np.all(abs(sums - 1) < _TOLERANCE)):
        raise OhHellError("the agent's probabilities must add up to 1 over the legal actions")
    return np.asarray(legal / sums[:, :1])


def has_distribution(agent: BatchAgent) -> bool:
    return _overrides(agent, "action_probabilities")


def _declares(agent: object, method: str) -> bool:
    return _overrides(agent, method) if isinstance(agent, BatchAgent) else hasattr(agent, method)


def _overrides(agent: object, method: str) -> bool:
    own = getattr(type(agent), method, None)
    return isinstance(agent, BatchAgent) and own is not getattr(BatchAgent, method)
