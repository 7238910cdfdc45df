"""Masked proximal policy optimisation (Schulman et al., 2017), with an all-hands critic."""

import numpy as np
import torch
from torch import Tensor, nn

from ohhell_agents.training.algorithm import Algorithm, at_slots
from ohhell_agents.training.critic import Critic
from ohhell_agents.training.rollout import LAST, Experience, Turn
from ohhell_env.engine.kernel import kernel
from ohhell_env.engine.state import Floats, Integers

CLIP = 0.2
FINAL_ENTROPY_SHARE = 0.1
CRITIC_WARM_UP = 0.04  # of a run from `init`, whose new critic would otherwise spoil the policy


class PPO(Algorithm):
    def helpers(self) -> dict[str, nn.Module]:
        self.critic = Critic(self.network.shape.width)
        return {"critic": self.critic}

    def choose(self, turn: Turn) -> tuple[Tensor, Tensor]:
        scores, trunk = self.network(turn.decisions)
        log_chances = scores.log_softmax(0)
        slots = self.sample(log_chances.exp(), turn)
        values = self.critic(trunk, turn.open_hands)
        return slots, torch.stack([at_slots(log_chances, slots), values])

    def learn(self, experience: Experience) -> dict[str, float]:
        old_log_chances, old_values = experience.notes
        returns = lambda_returns(experience, old_values, self.settings.gae_lambda)
        advantages = returns - old_values
        advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-6)
        bonus = self.settings.entropy * (1 - (1 - FINAL_ENTROPY_SHARE) * self.progress)
        warming_up = self.settings.init is not None and self.progress < CRITIC_WARM_UP
        self.network.requires_grad_(not warming_up)

        figures = []
        for some in self.minibatches(experience):
            scores, trunk = self.network(experience.decisions.take(some))
            log_chances = scores.log_softmax(0)
            change = at_slots(log_chances, experience.slots[some]) - old_log_chances[some]
            ratio, advantage = change.clamp(max=10).exp(), advantages[some]
            gain = torch.min(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage).mean()
            entropy = -(log_chances.exp() * log_chances).sum(0).mean()
            values = self.critic(trunk, experience.open_hands.index_select(0, some))
            value_loss = (values - returns[some]).square().mean()
            self.optimiser.step(value_loss - gain - bonus * entropy, self.progress)
            figures.append(torch.stack([entropy, value_loss, (ratio - 1 - change).mean()]).detach())
        means = torch.stack(figures).mean(0).tolist()
        return dict(zip(("entropy", "value_loss", "kl"), means, strict=True))


def lambda_returns(experience: Experience, values: Tensor, gae_lambda: float) -> Tensor:
    """Returns along each seat's own decisions, with no discount."""
    returns = np.array(experience.outcomes.cpu().numpy())
    _blend(returns, values.cpu().numpy(), experience.successors, gae_lambda)
    return torch.from_numpy(returns).to(values.device)


@kernel
def _blend(returns: Floats, values: Floats, successors: Integers, gae_lambda: float) -> None:
    for decision in range(len(returns) - 1, -1, -1):
        later = successors[decision]
        if later != LAST:
            returns[decision] = gae_lambda * returns[later] + (1 - gae_lambda) * values[later]
