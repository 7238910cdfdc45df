"""The one way to ask an agent for the probabilities of its moves."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.core.agent import BatchAgent, as_array, remembers
from ohhell_env import OhHellError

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
