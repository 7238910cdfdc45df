"""Deep Monte-Carlo, as in DouZero (Zha et al., 2021).

Each action's value is fitted to what the rest of its episode paid. Play is ε-greedy.
"""

from typing import Any, ClassVar

from torch import Tensor

from ohhell_agents.training.algorithms.base import Algorithm, Named, at_actions, epsilon_greedy
from ohhell_agents.training.rollout import Batch, Turn

# A policy file's outputs are read as logits. Learning action values on this scale makes a tenth
# of a made bid worth a factor of e, so that such policies sample sensibly too.
VALUE_PER_LOGIT = 0.1


class DMC(Algorithm):
    defaults: ClassVar[dict[str, Any]] = {"first_epsilon": 0.1, "last_epsilon": 0.01}
    needs_values = False

    def act(self, turn: Turn) -> tuple[Tensor, Named]:
        first, last = self.options["first_epsilon"], self.options["last_epsilon"]
        epsilon = first + (last - first) * self.progress
        return epsilon_greedy(self.model(turn.inputs).logits, turn.inputs.masks, epsilon), {}

    def loss(self, batch: Batch) -> tuple[Tensor, Named]:
        q_values = at_actions(self.model(batch.inputs).logits, batch.actions) * VALUE_PER_LOGIT
        loss = (q_values - batch.rewards).square().mean()
        return loss, {"value_loss": loss}
