"""Proximal policy optimisation (Schulman et al., 2017), with generalised advantage estimation."""

from collections.abc import Iterator
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from ohhell_agents.training.algorithms.base import Algorithm, Named, at_actions, sample
from ohhell_agents.training.defaults import expected_steps
from ohhell_agents.training.rollout import Batch, Rollout, Turn
from ohhell_env.errors import as_amount

# The start of a run from `init`, whose new critic would otherwise spoil the policy.
_WARM_UP_SHARE, _WARM_UP_STEPS = 0.04, 2_000_000  # whichever is less
_EXPLORING_TEMPERATURE = 8.0


class PPO(Algorithm):
    defaults: ClassVar[dict[str, Any]] = {
        "clip": 0.2,
        "value_coef": 1.0,
        "normalize_advantages": True,
        "final_entropy_share": 0.1,  # of `settings.entropy`, which falls in a straight line
        "exploration": 0.0,  # the share of moves that are drawn at a high temperature
    }

    def act(self, turn: Turn) -> tuple[Tensor, Named]:
        return self.choose(*self.model(turn.inputs))

    def choose(self, logits: Tensor, values: Tensor) -> tuple[Tensor, Named]:
        """Exploring moves lead to positions that good play avoids, and are not learned from."""
        actions = sample(logits)
        extras = {"log_probs": at_actions(logits.log_softmax(1), actions), "values": values}
        if share := as_amount("exploration", self.options["exploration"], 0.5):
            odd = sample(logits / _EXPLORING_TEMPERATURE)
            extras["explored"] = (torch.rand_like(values) < share) & (odd != actions)
            actions = torch.where(extras["explored"], odd, actions)
        return actions, extras

    def learn(self, rollout: Rollout) -> Named:
        values, explored = rollout.extras["values"], rollout.extras.get("explored")
        advantages = rollout.advantages(values, self.settings.gae_lambda, explored)
        returns = values + advantages
        explained_variance = 1 - advantages.var(correction=0) / (returns.var(correction=0) + 1e-8)
        if self.options["normalize_advantages"]:
            advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-6)
        rollout.extras.update(advantages=advantages, returns=returns)
        return super().learn(rollout) | {"explained_variance": explained_variance}

    def minibatches(self, rollout: Batch) -> Iterator[Batch]:
        explored = rollout.extras.get("explored")
        return super().minibatches(rollout if explored is None else rollout.take(~explored))

    def loss(self, batch: Batch) -> tuple[Tensor, Named]:
        logits, values = self.model(batch.inputs)
        log_probs, clip = logits.log_softmax(1), self.options["clip"]
        log_ratio = at_actions(log_probs, batch.actions) - batch.extras["log_probs"]
        ratio, advantages = log_ratio.clamp(max=10).exp(), batch.extras["advantages"]
        surrogate = torch.min(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)
        entropy = -(logits.softmax(1) * log_probs).sum(1).mean()
        value_loss = (values - batch.extras["returns"]).square().mean()
        loss = (
            -surrogate.mean()
            + self.options["value_coef"] * value_loss
            - self.entropy_coef * entropy
            + self.penalty(log_probs, batch)
        )
        return loss, {
            "entropy": entropy,
            "value_loss": value_loss,
            "kl": (ratio - 1 - log_ratio).mean(),
            "clip_fraction": ((ratio - 1).abs() > clip).float().mean(),
        }

    def penalty(self, log_probs: Tensor, batch: Batch) -> Tensor | float:
        """A further term of the loss, for subclasses. `log_probs` is (decisions, actions)."""
        return 0.0

    @property
    def entropy_coef(self) -> float:
        fall = (1 - self.options["final_entropy_share"]) * self.progress
        return float(self.settings.entropy * (1 - fall))

    def update(self, loss: Tensor, only: nn.Module | None = None) -> None:
        steps = expected_steps(self.settings.steps, self.settings.minutes)
        end = min(_WARM_UP_SHARE, _WARM_UP_STEPS / steps)
        warming_up = self.settings.init is not None and self.progress < end
        super().update(loss, (self.model.critic or only) if warming_up else only)
