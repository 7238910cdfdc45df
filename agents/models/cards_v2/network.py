"""The network of `cards-v1`, behind a reader that learns the hidden hands as a side task.

Every opponent's hand is a label in every decision, so the reader learns far sooner than rewards
could teach it. The policy takes its answers as features, and sends it no gradient.
"""

import dataclasses
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from ohhell_agents.hidden.views import views_of
from ohhell_agents.models.cards_v1 import network
from ohhell_agents.models.cards_v2.evidence import ANSWERS, BANDS, CAN_TRUMP, ONLY, SEVERAL, VOID
from ohhell_agents.models.cards_v2.forward import Forward
from ohhell_agents.models.cards_v2.reader import LAYERS, LIMIT
from ohhell_agents.models.cards_v2.truth import examples_of
from ohhell_agents.models.files import Arrays, Shape
from ohhell_agents.models.inputs import Inputs, Rows
from ohhell_agents.models.state import as_arrays
from ohhell_env import Rules
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import Floats, Games, Integers

_SAMPLE = 4  # the reader learns from one decision in this many


class Reader(nn.Module):
    """At first it corrects nothing, so a `cards-v1` policy can start from where it is."""

    def __init__(self) -> None:
        super().__init__()
        layers = [nn.Linear(*sizes) for sizes in LAYERS.values()]
        self.suit, self.seat, self.trunk, self.context, self.mix, self.answer = layers
        nn.init.zeros_(self.answer.weight)
        nn.init.zeros_(self.answer.bias)

    def forward(self, seats: Tensor, suits: Rows) -> Tensor:
        """The corrections for each row of `suits`."""
        embedded = self.suit(suits["features"]).relu_()
        hidden = self.seat(torch.cat([seats, suits.sum(embedded)], 1)).relu_()
        hidden = self.trunk(hidden).relu_()
        mixed = self.mix(embedded).add_(suits.spread(self.context(hidden))).relu_()
        corrections: Tensor = self.answer(mixed)
        return corrections.clamp(-LIMIT, LIMIT)

    def loss(self, examples: Inputs) -> Tensor:
        """Its log loss on an opponent's real hand, less that of the tells alone."""
        seats, suits = examples.dense["seats"], examples.ragged["suits"]
        priors, truth = suits["features"][:, :ANSWERS], suits["truth"]
        corrections = self(seats, suits)
        log_factors, chances = corrections[:, :BANDS], priors[:, BANDS:]
        poisson = priors[:, :BANDS] * log_factors.expm1() - truth[:, :BANDS] * log_factors
        applies = torch.ones_like(truth)
        applies[:, CAN_TRUMP] = truth[:, VOID]
        applies[:, SEVERAL] = applies[:, ONLY] = 1 - truth[:, VOID]
        applies[:, BANDS:] *= (chances > 0) & (chances < 1)  # certainties need no correction
        log_odds = chances.logit(1e-6)
        after, before = (
            functional.binary_cross_entropy_with_logits(
                each, truth[:, BANDS:], applies[:, BANDS:], reduction="sum"
            )
            for each in (log_odds + corrections[:, BANDS:], log_odds)
        )
        total: Tensor = poisson.sum() + after - before
        return total / len(seats)


class Network(network.Network):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.reader = Reader()

    def belief_weights(self) -> Arrays:
        return {**super().belief_weights(), **as_arrays(self.reader.state_dict(prefix="reader."))}


class Cards(network.Cards):
    network: Network
    parts = (Network, Forward)

    def encode(self, rules: Rules, observations: Floats, masks: Integers, games: Games) -> Inputs:
        sample = views_of(rules, observations[: -(-len(observations) // _SAMPLE)])
        inputs = super().encode(rules, observations, masks, games)
        return dataclasses.replace(inputs, examples=self.examples(rules, sample, games))

    def examples(self, rules: Rules, views: Games, games: Games) -> Inputs:
        """What the reader learns from, with an opponent in place of each decision."""
        arrays = examples_of(rules, views, games, self.network.tell_factors.numpy(force=True))
        suits, seats, truth = (self.tensor(each).flatten(0, 1) for each in arrays)
        lengths = torch.full((len(seats),), spec_of(rules)["suits"].item(), device=self.device)
        ragged = {"suits": Rows(lengths, features=suits, truth=truth)}
        return Inputs(seats.new_empty(len(seats), 0), {"seats": seats}, ragged)

    def side_losses(self, inputs: Inputs, parts: int) -> Iterator[Tensor]:
        if (examples := inputs.examples) is not None:
            order = torch.randperm(max(len(examples), parts), device=self.device) % len(examples)
            yield from map(self.network.reader.loss, map(examples.take, order.tensor_split(parts)))
