"""Neural fictitious self-play (Heinrich and Silver, 2016).

Two networks learn. A *responder* learns action values by Q-learning from recent play. The *average*
policy learns to imitate every move that the responder has ever chosen, from a uniform sample of
them, and is the one that is saved. Each seat plays a whole round with one or the other.

The two memories are not checkpointed: a resumed run keeps both networks and fills them again.
"""

from collections import deque
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ohhell_agents.policy.features import Decisions
from ohhell_agents.policy.network import Network
from ohhell_agents.training.algorithm import VALUE_PER_SCORE, Algorithm, at_slots
from ohhell_agents.training.rollout import LAST, Experience, Turn

ANTICIPATION = 0.25  # the share of seats that the responder plays
EPSILON = 0.08  # at first; it falls to zero
REPLAY_BATCHES = 3
RESERVOIR_CHUNKS, CHUNK = 256, 512  # the sample is kept and drawn in chunks of decisions


class Imitation(NamedTuple):
    decisions: Decisions
    slots: Tensor


class NFSP(Algorithm):
    def helpers(self) -> dict[str, nn.Module]:
        self.responder = Network(self.network.shape)
        self.responder.load_state_dict(self.network.state_dict())
        self.replay: deque[tuple[Experience, Tensor]] = deque(maxlen=REPLAY_BATCHES)
        self.reservoir: list[Imitation] = []
        self.chunks_seen = 0
        return {"responder": self.responder}

    def choose(self, turn: Turn) -> tuple[Tensor, Tensor]:
        responds = torch.from_numpy(turn.luck < ANTICIPATION).to(self.network.device)
        average = self.sample(self.network(turn.decisions)[0].softmax(0), turn)
        scores, _ = self.responder(turn.decisions)
        response = self.explore(scores, turn, EPSILON * (1 - self.progress))
        best_values = scores.max(0).values * VALUE_PER_SCORE
        return torch.where(responds, response, average), torch.stack([responds, best_values])

    def learn(self, experience: Experience) -> dict[str, float]:
        responded, best_values = experience.notes
        # The responder's values from when the batch was played serve as the target network.
        successors = torch.from_numpy(experience.successors).to(best_values.device)
        targets = torch.where(successors == LAST, experience.outcomes, best_values[successors])
        self.replay.append((experience, targets))
        self._remember(experience, responded.nonzero()[:, 0])

        figures = []
        for _ in range(self.settings.minibatches):
            value_loss, imitation_loss = self._value_loss(), self._imitation_loss()
            self.optimiser.step(value_loss + imitation_loss, self.progress)
            figures.append(torch.stack([value_loss, imitation_loss]).detach())
        means = torch.stack(figures).mean(0).tolist()
        return dict(zip(("value_loss", "imitation_loss"), means, strict=True))

    def _remember(self, experience: Experience, responses: Tensor) -> None:
        """Reservoir sampling: every chunk so far has the same chance of being held."""
        if len(responses) == 0:
            responses = responses.new_zeros(1)  # every rank must have something to imitate
        for some in responses[self.random.permutation(len(responses))].split(CHUNK):
            chunk = Imitation(experience.decisions.take(some), experience.slots[some])
            self.chunks_seen += 1
            if len(self.reservoir) < RESERVOIR_CHUNKS:
                self.reservoir.append(chunk)
            elif (place := self.random.integers(self.chunks_seen)) < RESERVOIR_CHUNKS:
                self.reservoir[place] = chunk

    def _value_loss(self) -> Tensor:
        experience, targets = self.replay[self.random.integers(len(self.replay))]
        some = next(self.minibatches(experience))
        scores, _ = self.responder(experience.decisions.take(some))
        values = at_slots(scores, experience.slots[some]) * VALUE_PER_SCORE
        return (values - targets[some]).square().mean()

    def _imitation_loss(self) -> Tensor:
        count = -(-self.settings.batch_size // (2 * self.settings.minibatches * CHUNK))
        chunks = [self.reservoir[i] for i in self.random.integers(len(self.reservoir), size=count)]
        scores, _ = self.network(Decisions.join([chunk.decisions for chunk in chunks]))
        return -at_slots(scores.log_softmax(0), torch.cat([chunk.slots for chunk in chunks])).mean()
