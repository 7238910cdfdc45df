"""The model `memory-v1`: `cards-v2`, with the standings and a memory. It is frozen.

A GRU reads the last view of each round. Its state and the standings adjust the table's features.
At first they adjust nothing, so a `cards` policy can start from where it is.
"""

import dataclasses
import functools

import torch
from torch import Tensor, nn

from ohhell_agents.hidden.views import views_of
from ohhell_agents.models.agent import Policy
from ohhell_agents.models.base import Output
from ohhell_agents.models.cards_v1.feature_layout import TABLE
from ohhell_agents.models.cards_v2.network import Cards
from ohhell_agents.models.files import Shape
from ohhell_agents.models.inputs import Inputs
from ohhell_agents.models.layout import STANDINGS_WIDTH, describe_standings, width_of
from ohhell_env import Rules
from ohhell_env.engine.state import Floats, Games, Integers
from ohhell_env.observation import layout_of

_SIZE, _WIDTH = 32, 64


class Recall(nn.Module):
    def __init__(self, rules: Rules) -> None:
        super().__init__()
        self.view = nn.Linear(layout_of(rules).size, _WIDTH)
        self.cell = nn.GRUCell(_WIDTH, _SIZE)
        self.mix = nn.Linear(_SIZE + STANDINGS_WIDTH, _SIZE)
        self.adjust = nn.Linear(_SIZE, width_of(TABLE), bias=False)
        nn.init.zeros_(self.adjust.weight)
        # The update gate starts nearly shut, so that the first rounds last to the end of a game.
        nn.init.constant_(self.cell.bias_hh[_SIZE : 2 * _SIZE], 2)


class CardsWithMemory(Cards):
    memory_size = _SIZE

    def __init__(self, rules: Rules, shape: Shape, needs_values: bool) -> None:
        super().__init__(shape, needs_values)
        self.network.recall = Recall(rules)

    @property
    def _recall(self) -> Recall:
        return self.network.recall  # type: ignore[return-value]

    def remember(self, memories: Tensor, views: Tensor) -> Tensor:
        # Some scorings give totals in the thousands.
        new: Tensor = self._recall.cell(self._recall.view(views.arcsinh()).relu_(), memories)
        return new

    def encode(self, rules: Rules, observations: Floats, masks: Integers, games: Games) -> Inputs:
        inputs = super().encode(rules, observations, masks, games)
        inputs.dense["standings"] = self.tensor(describe_standings(rules, observations))
        return inputs

    def forward(self, inputs: Inputs) -> Output:
        tables = self._tables(inputs, self.memories(inputs))
        return super().forward(dataclasses.replace(inputs, dense=inputs.dense | {"tables": tables}))

    def policy(self, rules: Rules) -> Policy:  # type: ignore[override]
        return self.with_memory(functools.partial(self._logits, rules))

    def _tables(self, inputs: Inputs, memories: Tensor) -> Tensor:
        context = self._recall.mix(torch.cat([memories, inputs.dense["standings"]], 1)).tanh()
        return torch.add(inputs.dense["tables"], self._recall.adjust(context))

    @torch.no_grad()
    def _logits(self, rules: Rules, seen: Floats, masks: Integers, memories: Floats) -> Floats:
        inputs = self.features(rules, views_of(rules, seen, masks), self.tensor(masks != 0))
        inputs.dense["standings"] = self.tensor(describe_standings(rules, seen))
        moves = inputs.ragged["moves"]
        scores, _ = self.network(
            self._tables(inputs, self.tensor(memories)), inputs.ragged["cards"], moves
        )
        return moves.by_action(scores, inputs.masks, -torch.inf).numpy(force=True)
