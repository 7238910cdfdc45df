"""An algorithm of your own: `python train.py --algo examples.awr:AWR --options beta=0.1`.

Advantage-weighted regression (Peng et al., 2019) imitates the moves that the policy has just made,
each weighted by how much better it turned out than the critic expected.
"""

from typing import Any, ClassVar

from torch import Tensor
from torch.nn import functional

from ohhell_agents.training import Algorithm, Batch, Rollout


class AWR(Algorithm):
    # `--options` and `Settings(options=...)` change these, and `self.options` holds the result.
    defaults: ClassVar[dict[str, Any]] = {"beta": 0.3, "max_weight": 20.0}

    # We keep `Algorithm.act`, which samples from the policy and leaves the extras `log_probs` and
    # `values` in the rollout.

    def learn(self, rollout: Rollout) -> dict[str, Tensor]:
        """Adds what needs whole episodes to the extras, and then takes the usual minibatches."""
        values = rollout.extras["values"]
        advantages = rollout.advantages(values, self.settings.gae_lambda)
        weights = (advantages / self.options["beta"]).exp().clamp(max=self.options["max_weight"])
        rollout.extras.update(returns=values + advantages, weights=weights / weights.mean())
        return super().learn(rollout)

    def loss(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        logits, values = self.model(batch.inputs)  # illegal actions are already masked
        surprise = functional.cross_entropy(logits, batch.actions, reduction="none")
        imitation_loss = (batch.extras["weights"] * surprise).mean()
        value_loss = functional.mse_loss(values, batch.extras["returns"])
        figures = {"imitation_loss": imitation_loss, "value_loss": value_loss}
        return imitation_loss + value_loss, figures
