"""Magnetic mirror descent (Sokota et al., 2023), in its form for neural networks.

Each update maximises the advantage, less α times the KL divergence from a magnet policy, less 1/η
times that from the last policy. The magnet is uniform, so the first is an entropy bonus, and α is
`settings.entropy`. Play converges to a quantal response equilibrium, and to Nash's as α falls.
"""

from typing import Any, ClassVar

from torch import Tensor

from ohhell_agents.training.algorithms.base import Named, at_actions, sample
from ohhell_agents.training.algorithms.ppo import PPO
from ohhell_agents.training.rollout import Batch, Turn


class MMD(PPO):
    defaults: ClassVar[dict[str, Any]] = {
        "kl_coef": 0.1,  # 1/η
        "normalize_advantages": False,  # α is a temperature, in the units of the reward
        "final_entropy_share": 0.5,  # with much less, play circles the equilibrium, as PPO's does
    }

    def act(self, turn: Turn) -> tuple[Tensor, Named]:
        logits, values = self.model(turn.inputs)
        actions, policy = sample(logits), logits.log_softmax(1)
        return actions, {
            "log_probs": at_actions(policy, actions),
            "values": values,
            "policy": policy,
        }

    def penalty(self, log_probs: Tensor, batch: Batch) -> Tensor:
        kl = (log_probs.softmax(1) * (log_probs - batch.extras["policy"])).sum(1).mean()
        return float(self.options["kl_coef"]) * kl
