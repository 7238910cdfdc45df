"""What training needs from a model."""

import abc
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from ohhell_agents.models.agent import Policy, PolicyWithMemory
from ohhell_agents.models.files import Header, PolicyFile, write_policy
from ohhell_agents.models.inputs import Inputs
from ohhell_agents.models.layout import STANDINGS_WIDTH, describe_standings, width_of
from ohhell_agents.models.open_hands import OPEN_HANDS
from ohhell_agents.models.state import as_arrays, as_state, shapes_for
from ohhell_env import Rules
from ohhell_env.engine import Floats, Games, Integers

ILLEGAL_LOGIT = -1e9  # finite, so that no sum or product can become NaN


class Output(NamedTuple):
    logits: Tensor  # (decisions, actions), with the mask applied
    values: Tensor  # (decisions,), or empty for an algorithm that does not need them


class Model(nn.Module, abc.ABC):
    """A policy's `network`, which is what a policy file stores, and a `critic` to train it by."""

    memory_size = 0  # floats that it keeps for each seat from round to round
    _anchor: Tensor

    def __init__(self, network: nn.Module, critic: nn.Module | None) -> None:
        super().__init__()
        self.network, self.critic = network, critic
        # It moves with the model, and is far quicker to find than a parameter.
        anchor = torch.empty(0, device=next(network.parameters()).device)
        self.register_buffer("_anchor", anchor, persistent=False)

    @abc.abstractmethod
    def encode(self, rules: Rules, observations: Floats, masks: Integers, games: Games) -> Inputs:
        """The inputs for some decisions.

        `games` are the true games. They may reach the values and the examples, but never the
        logits.
        """

    @abc.abstractmethod
    def forward(self, inputs: Inputs) -> Output: ...

    @abc.abstractmethod
    def policy(self, rules: Rules) -> Policy:
        """The network as it stands, for an agent to play by."""

    def load(self, file: PolicyFile) -> None:
        """Takes the weights in a policy file."""
        shapes = shapes_for(self.network.state_dict())
        self.network.load_state_dict(as_state(file.weights(shapes)))

    def save(self, path: Path, header: Header) -> None:
        write_policy(path, header, as_arrays(self.network.state_dict()))

    def encode_in_game(self, rules: Rules, seen: Floats, masks: Integers, games: Games) -> Inputs:
        """`encode` for whole games, whose critic must `read_standings`."""
        inputs = self.encode(rules, seen, masks, games)
        if self.critic is not None:
            standings = self.tensor(describe_standings(rules, seen))
            inputs.dense["open_hands"] = torch.cat([inputs.dense["open_hands"], standings], 1)
        return inputs

    def remember(self, memories: Tensor, views: Tensor) -> Tensor:
        """The memories after a round, from each seat's final observation of it."""
        return memories

    def memories(self, inputs: Inputs) -> Tensor:
        """(decisions, memory_size). Decisions that have no past start a game."""
        if inputs.past is None:
            return torch.zeros(len(inputs), self.memory_size, device=self.device)
        return inputs.past.memories(self.remember, self.memory_size)

    def with_memory(self, logits: Policy) -> Policy:
        """`logits` as a policy that keeps this model's memories, if it has any."""
        size = self.memory_size
        return PolicyWithMemory(logits, self._remember_arrays, size) if size else logits

    @torch.no_grad()
    def _remember_arrays(self, memories: Floats, views: Floats) -> Floats:
        return self.remember(self.tensor(memories), self.tensor(views)).numpy(force=True)

    def auxiliary_losses(self, inputs: Inputs, parts: int) -> Iterator[Tensor]:
        """After each rollout, any losses besides the algorithm's. Each gets a step of its own."""
        return iter(())

    def fit(self, inputs: Inputs, progress: float, all_reduce: Callable[[Tensor], Tensor]) -> None:
        """After each rollout, fits whatever the model does not learn by gradients."""

    @property
    def device(self) -> torch.device:
        return self._anchor.device

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def add_product(total: Tensor, inputs: Tensor, weight: Tensor) -> Tensor:
    """Adds a linear layer's output to `total` in place, which saves two passes over it."""
    return total.addmm_(inputs.to(total), weight.T.to(total))  # autocast skips in-place calls


class Critic(nn.Module):
    """A value function that sees every hand. It lowers the noise of training, and never ships."""

    def __init__(self, seen_width: int, width: int = 64) -> None:
        super().__init__()
        self.seen = nn.Linear(seen_width, width)
        self.unseen = nn.Linear(width_of(OPEN_HANDS), width)
        self.mix = nn.Linear(width, width)
        self.value = nn.Linear(width, 1)

    def read_standings(self) -> None:
        """From now on, each row of `open_hands` ends with the standings."""
        self.unseen = nn.Linear(self.unseen.in_features + STANDINGS_WIDTH, self.unseen.out_features)

    def forward(self, seen: Tensor, open_hands: Tensor) -> Tensor:
        hidden = functional.linear(seen, self.seen.weight, self.seen.bias + self.unseen.bias)
        hidden = add_product(hidden, open_hands, self.unseen.weight).relu_()
        values: Tensor = self.value(self.mix(hidden).relu_())
        return values.squeeze(1)
