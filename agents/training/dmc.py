"""Deep Monte-Carlo, as in DouZero (Zha et al., 2021).

Each move's score is fitted to the reward that its round ended with. Play is greedy, apart from an
occasional random move.
"""

import torch
from torch import Tensor

from ohhell_agents.training.algorithm import VALUE_PER_SCORE, Algorithm, at_slots
from ohhell_agents.training.rollout import Experience, Turn

FIRST_EPSILON, LAST_EPSILON = 0.1, 0.01


class DMC(Algorithm):
    def choose(self, turn: Turn) -> tuple[Tensor, Tensor]:
        scores, _ = self.network(turn.decisions)
        epsilon = FIRST_EPSILON + (LAST_EPSILON - FIRST_EPSILON) * self.progress
        return self.explore(scores, turn, epsilon), scores[:0]

    def learn(self, experience: Experience) -> dict[str, float]:
        losses = []
        for some in self.minibatches(experience):
            scores, _ = self.network(experience.decisions.take(some))
            values = at_slots(scores, experience.slots[some]) * VALUE_PER_SCORE
            loss = (values - experience.outcomes[some]).square().mean()
            self.optimiser.step(loss, self.progress)
            losses.append(loss.detach())
        return {"value_loss": float(torch.stack(losses).mean())}
