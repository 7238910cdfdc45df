"""A trained network as a player."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ohhell_agents.agent import BatchAgent
from ohhell_agents.policy.features import actions_at
from ohhell_agents.policy.network import Network, fastest_dtype
from ohhell_agents.views import views_of
from ohhell_env import Rules
from ohhell_env.engine.state import Floats, Games
from ohhell_env.errors import as_amount

_CHUNK = 2048  # rows at a time, which bounds the memory that the features take


class PolicyAgent(BatchAgent):
    """Plays the network's best move, or samples from it at a `temperature` above zero."""

    def __init__(
        self,
        network: Network,
        rules: Rules,
        seed: int | None = None,
        temperature: float = 0.0,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(rules)
        self.network, self.temperature = network, as_amount("temperature", temperature)
        self._dtype = dtype or fastest_dtype(network.device)
        self._random = np.random.default_rng(seed)

    def choose(
        self, observations: NDArray[np.float32], masks: NDArray[np.int8]
    ) -> NDArray[np.int64]:
        views, actions = views_of(self.rules, observations), []
        for start in range(0, len(views), _CHUNK):
            some = views[start : start + _CHUNK]
            scores = self._scores(some)
            if self.temperature:
                scores = scores + self.temperature * self._random.gumbel(size=scores.shape)
            actions.append(actions_at(some, scores.argmax(0)))
        return np.concatenate(actions, dtype=np.int64)

    def probabilities(self, observation: Mapping[str, Any]) -> Floats:
        """The chance of each action at this agent's temperature, or as trained if that is 0."""
        seen, mask = self.checked_single(observation)
        views = views_of(self.rules, seen)
        scores = self._scores(views)[:, 0].astype(np.float64)
        weights = np.exp((scores - scores.max()) / (self.temperature or 1))
        chances = np.zeros(mask.shape[1], np.float32)
        chances[views["legal"][0, : len(scores)]] = weights / weights.sum()
        return chances

    @torch.no_grad()
    def _scores(self, views: Games) -> NDArray[Any]:
        """(slots, views), with minus infinity where a view has no move."""
        scores = (
            self.network(self.network.describe(self.rules, views, self._dtype))[0].cpu().numpy()
        )
        in_use = np.arange(len(scores))[:, None] < views["legal_count"]
        return np.where(in_use, np.nan_to_num(scores), -np.inf)
