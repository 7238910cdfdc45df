"""A network in which the cards and the table inform each other, turn by turn.

Each item (a held card, or a bid) is embedded with shared weights, and a trunk reads their sum. In
each further layer the items are revised in the trunk's context, and the trunk from their new sum.
So a card's score can depend on the plan for the rest of the hand.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ohhell_agents.models.base import Model, as_arrays
from ohhell_agents.models.cards_v1.beliefs import TELL_CLASSES
from ohhell_agents.models.cards_v1.critic import Critic
from ohhell_agents.models.cards_v1.feature_layout import width_of
from ohhell_agents.models.cards_v1.open_hands import describe_open_hands
from ohhell_agents.models.cards_v1.tells import fit_tells, tally_sample
from ohhell_agents.models.cards_v2.features import describe
from ohhell_agents.models.cards_v2.forward import POOL_SCALE, Forward
from ohhell_agents.models.cards_v2.truth import TRUTH, describe_truth
from ohhell_agents.models.inputs import Inputs, Rows
from ohhell_agents.models.shape import Shape
from ohhell_agents.views import views_of
from ohhell_env import Rules
from ohhell_env.engine.state import Floats, Games, Integers

SIDE_TASK_WEIGHT = 2.0


class Network(nn.Module):
    tell_factors: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.depth = shape.depth
        for name, sizes in Forward.layers(shape).items():
            self.add_module(name, nn.Linear(*sizes))
        self.register_buffer("tell_factors", torch.ones(TELL_CLASSES))

    def forward(self, tables: Tensor, rows: Rows) -> tuple[Tensor, Tensor, Tensor]:
        """Each item's score, and the items' and the trunk's last outputs for a critic."""
        layers = dict(self.named_children())
        items = layers["embed"](rows["features"]).relu_()
        hidden = layers["entry"](torch.cat([tables, rows.sum(items) * POOL_SCALE], 1)).relu_()
        for level in range(self.depth):
            context = rows.spread(layers[f"context{level}"](hidden))
            change = layers[f"item{level}"](items).add_(context).relu_()
            if level < self.depth - 1:
                items = items + change
                pooled = torch.cat([hidden, rows.sum(change) * POOL_SCALE], 1)
                hidden = hidden + layers[f"trunk{level}"](pooled).relu_()
        return layers["score"](change)[:, 0], change, hidden


class ItemCritic(nn.Module):
    """The critic of `cards-v1`, which also reads how each card really stands."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.item = nn.Linear(shape.card_width + width_of(TRUTH), shape.card_width)
        self.guess = nn.Linear(shape.card_width, width_of(TRUTH))
        self.rest = Critic(shape.width + shape.card_width, max(64, shape.width // 2))

    def forward(self, items: Tensor, hidden: Tensor, rows: Rows, open_hands: Tensor) -> Tensor:
        pooled = rows.sum(self.item(torch.cat([items, rows["truth"]], 1)).relu_()) * POOL_SCALE
        values: Tensor = self.rest(torch.cat([hidden, pooled], 1), open_hands)
        return values


class Cards(Model):
    network: Network
    critic: ItemCritic | None

    def __init__(self, shape: Shape, needs_values: bool) -> None:
        super().__init__(Network(shape), ItemCritic(shape) if needs_values else None)
        self.shape = shape

    def encode(self, rules: Rules, observations: Floats, masks: Integers, games: Games) -> Inputs:
        views, factors = views_of(rules, observations), self.network.tell_factors.numpy(force=True)
        tables, items, lengths, actions = describe(rules, views, factors)
        dense = {"tables": self.tensor(tables)}
        columns = {"features": self.tensor(items), "action": self.tensor(actions)}
        if self.critic is not None:
            dense["open_hands"] = self.tensor(describe_open_hands(rules, games))
            columns["truth"] = self.tensor(describe_truth(rules, views, games, lengths))
        ragged = {"items": Rows(self.tensor(lengths), **columns)}
        return Inputs(
            self.tensor(masks != 0), dense, ragged, tally_sample(rules, views, games, factors)
        )

    def predict(self, inputs: Inputs) -> tuple[Tensor, Tensor | None]:
        rows = inputs.ragged["items"]
        scores, items, hidden = self.network(inputs.dense["tables"], rows)
        logits = rows.by_action(scores, inputs.masks.shape[1])
        if self.critic is None:
            return logits, None
        if self.training and torch.is_grad_enabled():
            errors = self.critic.guess(items) - rows["truth"]
            self.side_losses.append(SIDE_TASK_WEIGHT * errors.square().mean())
        return logits, self.critic(items, hidden, rows, inputs.dense["open_hands"])

    def fit(self, inputs: Inputs, progress: float, all_reduce: Callable[[Tensor], Tensor]) -> None:
        fit_tells(self.network.tell_factors, all_reduce(torch.as_tensor(inputs.tally)), progress)

    def policy(self, rules: Rules) -> Forward:
        return Forward(rules, self.shape, as_arrays(self.network.state_dict()))
