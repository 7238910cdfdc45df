"""Neural fictitious self-play (Heinrich and Silver, 2016).

Two networks learn. A *responder* learns action values by Q-learning from recent play. The *average*
policy learns to imitate every move that the responder has ever chosen, from a uniform sample of
them, and is the one that is saved. Each seat plays a whole episode with one or the other.
"""

import copy
import math
from collections import deque
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from ohhell_agents.models.base import Model
from ohhell_agents.training.algorithms.base import (
    Algorithm,
    Named,
    at_actions,
    epsilon_greedy,
    means,
    sample,
)
from ohhell_agents.training.algorithms.dmc import VALUE_PER_LOGIT
from ohhell_agents.training.config import Settings
from ohhell_agents.training.rollout import Batch, Rollout, Turn

REPLAY_ROLLOUTS = 3
RESERVOIR_CHUNKS, CHUNK = 256, 512  # the sample is kept and drawn in chunks of decisions


class NFSP(Algorithm):
    defaults: ClassVar[dict[str, Any]] = {
        "anticipation": 0.25,  # the share of seats that the responder plays
        "epsilon": 0.08,  # at first; it falls to zero
    }
    needs_values = False

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings)
        self.responder = copy.deepcopy(model)
        self.replay: deque[Rollout] = deque(maxlen=REPLAY_ROLLOUTS)
        self.reservoir: list[Batch] = []
        self.chunks_seen = 0

    def act(self, turn: Turn) -> tuple[Tensor, Named]:
        responds = turn.episode_draws < self.options["anticipation"]
        logits = self.responder(turn.inputs).logits
        epsilon = self.options["epsilon"] * (1 - self.progress)
        response = epsilon_greedy(logits, turn.inputs.masks, epsilon)
        actions = torch.where(responds, response, sample(self.model(turn.inputs).logits))
        return actions, {"responds": responds, "best_values": logits.amax(1) * VALUE_PER_LOGIT}

    def learn(self, rollout: Rollout) -> Named:
        # The responder's values from when the rollout was played serve as the target network.
        rollout.extras["targets"] = rollout.targets(rollout.extras["best_values"])
        self.replay.append(rollout)
        self._sample(rollout)
        own_batch = self.settings.batch / self.optimizer.world.size
        chunks = math.ceil(own_batch / (2 * self.settings.minibatches * CHUNK))
        figures = []
        for _ in range(self.settings.epochs * self.settings.minibatches):
            recent = next(self.minibatches(self.replay[_below(len(self.replay))]))
            past = Batch.join([self.reservoir[_below(len(self.reservoir))] for _ in range(chunks)])
            value_loss, imitation_loss = self.value_loss(recent), self.imitation_loss(past)
            self.update(value_loss + imitation_loss)
            figures.append(
                {"value_loss": value_loss.detach(), "imitation_loss": imitation_loss.detach()}
            )
        return means(figures)

    def value_loss(self, batch: Batch) -> Tensor:
        q_values = at_actions(self.responder(batch.inputs).logits, batch.actions) * VALUE_PER_LOGIT
        return functional.mse_loss(q_values, batch.extras["targets"])

    def imitation_loss(self, batch: Batch) -> Tensor:
        return functional.cross_entropy(self.model(batch.inputs).logits, batch.actions)

    def _sample(self, rollout: Rollout) -> None:
        """Reservoir sampling: every chunk so far has the same chance of being held."""
        responses = rollout.extras["responds"].nonzero()[:, 0]
        if len(responses) == 0:
            responses = responses.new_zeros(1)  # there must be something to imitate
        room = math.ceil(RESERVOIR_CHUNKS / self.optimizer.world.size)
        for steps in responses[torch.randperm(len(responses))].split(CHUNK):
            self.chunks_seen += 1
            if len(self.reservoir) < room:
                self.reservoir.append(rollout.take(steps))
            elif (place := _below(self.chunks_seen)) < room:
                self.reservoir[place] = rollout.take(steps)


def _below(limit: int) -> int:
    return int(torch.randint(limit, ()))
