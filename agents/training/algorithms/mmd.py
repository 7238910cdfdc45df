"""Magnetic mirror descent (Sokota et al., 2023), in its form for neural networks.

Each update maximises the advantage, less α times the KL divergence from a magnet policy, less 1/η
times that from the last policy. The magnet is uniform, so the first is an entropy bonus, and α is
`settings.entropy`. Play converges to a quantal response equilibrium, and to Nash's as α falls.

With `magnet_refreshes`, the magnet moves: that many times, it becomes a copy of the policy.
"""

import copy
from typing import Any, ClassVar

import torch
from torch import Tensor

from ohhell_agents.models.base import Model
from ohhell_agents.training.algorithms.base import Named
from ohhell_agents.training.algorithms.ppo import PPO
from ohhell_agents.training.config import Settings
from ohhell_agents.training.rollout import Batch, Turn
from ohhell_env.errors import in_range


class MMD(PPO):
    defaults: ClassVar[dict[str, Any]] = {
        "kl_coef": 0.1,  # 1/η
        "normalize_advantages": False,  # α is a temperature, in the units of the reward
        "final_entropy_share": 0.5,  # with much less, play circles the equilibrium, as PPO's does
        "magnet_refreshes": 0,  # evenly spaced over the budget
    }

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings)
        moves = in_range("magnet_refreshes", self.options["magnet_refreshes"], 0) > 0
        self.magnet = copy.deepcopy(model).requires_grad_(False) if moves else None
        self.refreshed = 0

    def act(self, turn: Turn) -> tuple[Tensor, Named]:
        logits, values = self.model(turn.inputs)
        actions, extras = self.choose(logits, values)
        extras["policy"] = logits.log_softmax(1)
        if self.magnet is not None:
            due = int(self.progress * (self.options["magnet_refreshes"] + 1))
            if due > self.refreshed:
                self.magnet.load_state_dict(self.model.state_dict())
                self.refreshed = due
            if self.refreshed:  # until then it is uniform
                extras["magnet"] = self.magnet(turn.inputs).logits.log_softmax(1)
        return actions, extras

    def penalty(self, log_probs: Tensor, batch: Batch) -> Tensor:
        cost = self.options["kl_coef"] * (log_probs - batch.extras["policy"])
        if "magnet" in batch.extras:  # with the entropy bonus, this makes the divergence from it
            cost = cost - self.entropy_coef * batch.extras["magnet"]
        return torch.mean((log_probs.softmax(1) * cost).sum(1))
