"""What the training loop needs from a learning algorithm."""

import abc
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from ohhell_agents.policy.network import Network
from ohhell_agents.training.optimiser import Optimiser
from ohhell_agents.training.rollout import Experience, Turn
from ohhell_agents.training.settings import Settings
from ohhell_agents.training.team import Team

# A policy file's scores are read as log-odds. Learning action values on this scale makes a tenth
# of a made bid worth a factor of e, so that such policies sample sensibly too.
VALUE_PER_SCORE = 0.1


class Algorithm(abc.ABC):
    """Chooses the moves of a batch, and then learns from it.

    The loop sets `progress` (0 to 1) and `random` before each batch. All randomness comes from
    `random`, so a resumed run repeats an unbroken one.
    """

    progress: float
    random: np.random.Generator

    def __init__(self, network: Network, settings: Settings, team: Team) -> None:
        self.network, self.settings = network, settings
        self.modules = nn.ModuleDict({"network": network, **self.helpers()}).to(team.device)
        self.optimiser = Optimiser(self.modules, settings, team)

    def helpers(self) -> dict[str, nn.Module]:
        """Creates any modules that are trained and checkpointed beside the policy."""
        return {}

    @abc.abstractmethod
    def choose(self, turn: Turn) -> tuple[Tensor, Tensor]:
        """Each decision's slot, and (notes, decisions) of anything to be kept for `learn`."""

    @abc.abstractmethod
    def learn(self, experience: Experience) -> dict[str, float]:
        """Takes the same number of gradient steps on every rank. Returns figures to log."""

    def uniform(self, count: int) -> Tensor:
        return torch.from_numpy(self.random.random(count, np.float32)).to(self.network.device)

    def sample(self, chances: Tensor, turn: Turn) -> Tensor:
        """A slot for each decision, from chances of shape (slots, decisions)."""
        passed = chances.cumsum(0) < self.uniform(chances.shape[1])
        return passed.sum(0).minimum(turn.decisions.options.lengths - 1)

    def explore(self, scores: Tensor, turn: Turn, epsilon: float) -> Tensor:
        """The best slot or, with chance `epsilon`, any legal one."""
        count = scores.shape[1]
        any_slot = (self.uniform(count) * turn.decisions.options.lengths).long()
        return torch.where(self.uniform(count) < epsilon, any_slot, scores.max(0).indices)

    def minibatches(self, experience: Experience) -> Iterator[Tensor]:
        parts = self.settings.minibatches
        # Repeating a tiny batch keeps every part from being empty.
        order = np.resize(self.random.permutation(len(experience)), max(len(experience), parts))
        yield from torch.from_numpy(order).to(self.network.device).tensor_split(parts)


def at_slots(grid: Tensor, slots: Tensor) -> Tensor:
    """Each decision's entry of a (slots, decisions) grid."""
    return grid.gather(0, slots[None])[0]
