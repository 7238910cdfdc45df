"""A network that scores each legal move with shared weights.

Held cards are embedded one by one and summed. A trunk reads that sum beside the table's features.
Each move is then scored from its own features in the trunk's context. No layer depends on the
deck, the hand size or the number of players.
"""

import dataclasses
from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from ohhell_agents.hidden.views import views_of
from ohhell_agents.models.base import ILLEGAL_LOGIT, Model, Output, add_product
from ohhell_agents.models.cards_v1.beliefs import TELL_CLASSES, new_belief
from ohhell_agents.models.cards_v1.feature_layout import CARD_WIDTH, MOVE, TABLE
from ohhell_agents.models.cards_v1.forward import Forward
from ohhell_agents.models.cards_v1.tells import fit_tells, tally_sample
from ohhell_agents.models.critic import Critic, describe_open_hands
from ohhell_agents.models.files import Arrays, Shape
from ohhell_agents.models.inputs import Inputs, Rows
from ohhell_agents.models.layout import payoffs_of, width_of
from ohhell_agents.models.state import as_arrays
from ohhell_env import Rules
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import Floats, Games, Integers


class Network(nn.Module):
    tell_factors: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width, small = shape.width, shape.card_width
        self.card = nn.Linear(CARD_WIDTH, small)
        self.entry = nn.Linear(width_of(TABLE) + small, width)
        self.trunk = nn.ModuleList(nn.Linear(width, width) for _ in range(shape.depth - 1))
        self.context = nn.Linear(width, small)
        self.move = nn.Linear(width_of(MOVE), small)
        self.mix = nn.Linear(small, small)
        self.score = nn.Linear(small, 1)
        self.register_buffer("tell_factors", torch.ones(TELL_CLASSES))

    def forward(self, tables: Tensor, cards: Rows, moves: Rows) -> tuple[Tensor, Tensor]:
        """Each move's score, and the trunk's output for a critic."""
        hand = cards.sum(self.card(cards["features"]).relu_())
        # In two parts, so that no gradient is worked out for the table's features.
        of_table, of_hand = self.entry.weight.split([tables.shape[1], hand.shape[1]], 1)
        hidden = functional.linear(tables, of_table, self.entry.bias)
        hidden = add_product(hidden, hand, of_hand).relu_()
        for index, layer in enumerate(self.trunk):
            hidden = layer(hidden).relu_() if index == 0 else hidden + layer(hidden).relu_()
        context = functional.linear(hidden, self.context.weight, self.context.bias + self.move.bias)
        embedded = add_product(moves.spread(context), moves["features"], self.move.weight).relu_()
        return self.score(self.mix(embedded).relu_()).squeeze(1), hidden

    def start_from(self, weights: dict[str, Tensor]) -> None:
        """An earlier version's weights lack some parts, which stay as they are."""
        self.load_state_dict(weights, strict=False)

    def belief_weights(self) -> Arrays:
        """Those that the features depend on."""
        return as_arrays({"tell_factors": self.tell_factors})


class Cards(Model):
    network: Network
    parts: ClassVar[tuple[type[Network], type[Forward]]] = (Network, Forward)

    def __init__(self, shape: Shape, needs_values: bool) -> None:
        super().__init__(self.parts[0](shape), Critic(shape.width) if needs_values else None)
        self.shape = shape

    def encode(self, rules: Rules, observations: Floats, masks: Integers, games: Games) -> Inputs:
        views, factors = views_of(rules, observations), self.network.tell_factors.numpy(force=True)
        inputs = self.features(rules, views, self.tensor(masks != 0))
        if self.critic is not None:
            inputs.dense["open_hands"] = self.tensor(describe_open_hands(rules, games))
        return dataclasses.replace(inputs, tally=tally_sample(rules, views, games, factors))

    def features(self, rules: Rules, views: Games, masks: Tensor) -> Inputs:
        """All that the logits need."""
        compiled = self.parts[1]
        fitted = compiled.fitted(self.network.belief_weights())
        payoffs = payoffs_of(rules).table
        described = compiled.describe(spec_of(rules), views, payoffs, new_belief(), *fitted)
        tables, cards, moves, lengths, actions = map(self.tensor, described)
        ragged = {
            "cards": Rows(lengths[0], features=cards[:, :CARD_WIDTH]),
            "moves": Rows(lengths[1], features=moves, action=actions),
        }
        return Inputs(masks, {"tables": tables}, ragged)

    def forward(self, inputs: Inputs) -> Output:
        moves = inputs.ragged["moves"]
        scores, hidden = self.network(inputs.dense["tables"], inputs.ragged["cards"], moves)
        logits = moves.by_action(scores, inputs.masks, ILLEGAL_LOGIT)
        if self.critic is None:
            return Output(logits, logits.new_empty(0))
        return Output(logits, self.critic(hidden, inputs.dense["open_hands"]))

    def fit(self, inputs: Inputs, progress: float, all_reduce: Callable[[Tensor], Tensor]) -> None:
        fit_tells(self.network.tell_factors, all_reduce(torch.as_tensor(inputs.tally)), progress)

    def policy(self, rules: Rules) -> Forward:
        return self.parts[1](rules, self.shape, as_arrays(self.network.state_dict()))
