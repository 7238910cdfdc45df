"""The `cards` model in torch, which scores each legal move with shared weights.

Held cards are embedded one by one and summed. A trunk reads that sum beside the table's features.
Each move is then scored from its own features in the trunk's context. No layer but a memory's
depends on the deck, the hand size or the number of players.

The layers that a version adds do nothing at first, so an earlier policy can start it.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ohhell_agents.hidden.views import views_of
from ohhell_agents.models.agent import Policy
from ohhell_agents.models.base import ILLEGAL_LOGIT, Critic, Model, Output, add_product
from ohhell_agents.models.cards import VERSIONS, Version, beliefs
from ohhell_agents.models.cards.beliefs import ANSWERS, BANDS, CAN_TRUMP, ONLY, SEVERAL, VOID
from ohhell_agents.models.cards.features import CARD_WIDTH, TABLE_WIDTH
from ohhell_agents.models.cards.forward import Describer, Forward, layers_of, weight_shapes
from ohhell_agents.models.files import Arrays, PolicyFile, Shape
from ohhell_agents.models.inputs import Inputs, Rows
from ohhell_agents.models.layout import STANDINGS_WIDTH, describe_standings, payoffs_of
from ohhell_agents.models.open_hands import describe_open_hands
from ohhell_agents.models.state import as_arrays, as_state, shapes_for
from ohhell_env import Rules, layout_of
from ohhell_env.engine import Floats, Games, Integers
from ohhell_env.engine.spec import spec_of

# The evidence's factors and the belief network learn from one decision in so many: the first ones.
_FACTOR_SAMPLE, BELIEF_SAMPLE = 16, 4
# For the factors: cards of prior belief in no effect, the step size, and the pull back to 1.
_PRIOR, _RATE, _DECAY = 30, 0.3, 0.002
_FACTOR_LIMITS = (0.01, 10)
_WIDENED = ("entry", "move")  # the layers that have the scoring's features in front
_MEMORY, _RECALL_WIDTH = 32, 64


class BeliefNetwork(nn.Module):
    """Every opponent's hand is a label in every decision, so this learns far sooner than rewards
    could teach it. The policy takes its answers as features, and sends it no gradient."""

    def __init__(self) -> None:
        super().__init__()
        layers = [nn.Linear(*sizes) for sizes in beliefs.LAYERS.values()]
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
        return corrections.clamp(-beliefs.LIMIT, beliefs.LIMIT)

    def loss(self, examples: Inputs) -> Tensor:
        """Its log loss on an opponent's real hand, less that of the uncorrected beliefs."""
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
        log_loss = nn.BCEWithLogitsLoss(applies[:, BANDS:], reduction="sum")
        after = log_loss(log_odds + corrections[:, BANDS:], truth[:, BANDS:])
        total: Tensor = poisson.sum() + after - log_loss(log_odds, truth[:, BANDS:])
        return total / len(seats)


class Recall(nn.Module):
    """A GRU reads each round's final observation. With the standings, it adjusts the features."""

    def __init__(self, rules: Rules) -> None:
        super().__init__()
        self.view = nn.Linear(layout_of(rules).size, _RECALL_WIDTH)
        self.cell = nn.GRUCell(_RECALL_WIDTH, _MEMORY)
        self.mix = nn.Linear(_MEMORY + STANDINGS_WIDTH, _MEMORY)
        self.adjust = nn.Linear(_MEMORY, TABLE_WIDTH, bias=False)
        nn.init.zeros_(self.adjust.weight)
        # The update gate starts nearly shut, so that the first rounds last to the end of a game.
        nn.init.constant_(self.cell.bias_hh[_MEMORY : 2 * _MEMORY], 2)

    def forward(self, tables: Tensor, standings: Tensor, memories: Tensor) -> Tensor:
        changes = self.adjust(self.mix(torch.cat([memories, standings], 1)).tanh())
        return tables + _padded(changes, tables.shape[1])


class Network(nn.Module):
    """Its attributes' names are those of the weights in stored files."""

    tell_factors: Tensor
    reader: BeliefNetwork  # these two only in a version that has them
    recall: Recall

    def __init__(self, version: Version, shape: Shape) -> None:
        super().__init__()
        sizes = layers_of(Version(), shape)
        self.card, self.entry = nn.Linear(*sizes["card"]), nn.Linear(*sizes["entry"])
        self.trunk = nn.ModuleList(nn.Linear(*sizes[f"trunk.{n}"]) for n in range(shape.depth - 1))
        self.context, self.move = nn.Linear(*sizes["context"]), nn.Linear(*sizes["move"])
        self.mix, self.score = nn.Linear(*sizes["mix"]), nn.Linear(*sizes["score"])
        self.register_buffer("tell_factors", torch.ones(beliefs.EVIDENCE_CLASSES))
        if version.belief_network:
            self.reader = BeliefNetwork()
        if version.scoring:  # drawn last, so that a seed gives the other layers the same weights
            self.entry, self.move = (nn.Linear(*layers_of(version, shape)[n]) for n in _WIDENED)
            for parameter in self.trunk[1:].parameters():  # so a shallower policy can start it
                parameter.detach().mul_(0.01)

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


class Cards(Model):
    network: Network

    def __init__(self, version: Version, rules: Rules, shape: Shape, needs_values: bool) -> None:
        """Only a memory depends on the `rules`."""
        super().__init__(Network(version, shape), Critic(shape.width) if needs_values else None)
        self.version, self.shape = version, shape
        if version.memory:
            self.network.recall, self.memory_size = Recall(rules), _MEMORY

    def load(self, file: PolicyFile) -> None:
        """An earlier version's weights lack some parts, which stay as they are."""
        network, version = self.network, VERSIONS.get(file.header.model, self.version)
        recall = network.recall.state_dict(prefix="recall.") if version.memory else {}
        shapes = weight_shapes(version, file.header.shape) | shapes_for(recall)
        weights = as_state(file.finite_weights(shapes))
        for name in _WIDENED:
            key = f"{name}.weight"
            weights[key] = _padded(weights[key], getattr(network, name).in_features)
        network.load_state_dict(weights, strict=False)

    def encode(self, rules: Rules, observations: Floats, masks: Integers, games: Games) -> Inputs:
        views, examples = views_of(rules, observations), None
        if self.version.belief_network:
            examples = self.examples(rules, views[: -(-len(views) // BELIEF_SAMPLE)], games)
        tally = np.zeros((2, beliefs.EVIDENCE_CLASSES), np.float32)
        truth = games[: max(len(views) // _FACTOR_SAMPLE, 1)], tally
        inputs = self.inputs(self.describer(rules)(views, truth), masks)
        if self.critic is not None:
            inputs.dense["open_hands"] = self.tensor(describe_open_hands(rules, games))
        if self.version.memory:
            inputs.dense["standings"] = self.tensor(describe_standings(rules, observations))
        return dataclasses.replace(inputs, tally=torch.from_numpy(tally), examples=examples)

    def describer(self, rules: Rules) -> Describer:
        """By the weights as they stand."""
        weights: Arrays = {"tell_factors": self._factors}
        if self.version.belief_network:
            weights = {**weights, **as_arrays(self.network.reader.state_dict(prefix="reader."))}
        return Describer(self.version, rules, weights)

    def inputs(self, decisions: Sequence[Floats | Integers], masks: Integers) -> Inputs:
        """From a describer's arrays. The masks leave out what proofs rule out."""
        tables, cards, moves, lengths, actions = map(self.tensor, decisions)
        ragged = {
            "cards": Rows(lengths[0], features=cards[:, :CARD_WIDTH]),
            "moves": Rows(lengths[1], features=moves, action=actions),
        }
        legal = self.tensor(masks != 0)
        if self.version.proofs:
            legal = ragged["moves"].by_action(moves.new_ones(len(moves)), legal, 0) > 0
        return Inputs(legal, {"tables": tables}, ragged)

    def examples(self, rules: Rules, views: Games, games: Games) -> Inputs:
        """What the belief network learns from, with an opponent in place of each decision."""
        specs, payoffs, scratch = spec_of(rules), payoffs_of(rules).table, beliefs.new_belief()
        arrays = beliefs.examples_of(specs, views, games, payoffs, self._factors, scratch)
        suits, seats, truth = (self.tensor(each).flatten(0, 1) for each in arrays)
        lengths = torch.full((len(seats),), specs["suits"].item(), device=self.device)
        ragged = {"suits": Rows(lengths, features=suits, truth=truth)}
        return Inputs(seats.new_empty(len(seats), 0), {"seats": seats}, ragged)

    def forward(self, inputs: Inputs) -> Output:
        memories = self.memories(inputs) if self.version.memory else None
        logits, hidden = self._run(inputs, memories, ILLEGAL_LOGIT)
        if self.critic is None:
            return Output(logits, logits.new_empty(0))
        return Output(logits, self.critic(hidden, inputs.dense["open_hands"]))

    def remember(self, memories: Tensor, views: Tensor) -> Tensor:
        recall = self.network.recall
        # Some scorings give totals in the thousands.
        new: Tensor = recall.cell(recall.view(views.arcsinh()).relu_(), memories)
        return new

    def auxiliary_losses(self, inputs: Inputs, parts: int) -> Iterator[Tensor]:
        if (examples := inputs.examples) is not None:
            order = torch.randperm(max(len(examples), parts), device=self.device) % len(examples)
            yield from map(self.network.reader.loss, map(examples.take, order.tensor_split(parts)))

    def fit(self, inputs: Inputs, progress: float, all_reduce: Callable[[Tensor], Tensor]) -> None:
        """Iterative scaling: each of the evidence's factors moves toward the cards really held."""
        held, expected = all_reduce(torch.as_tensor(inputs.tally)).to(self.device) + _PRIOR
        factors, rate = self.network.tell_factors, _RATE * (1 - progress)
        factors.mul_((held / expected) ** rate).pow_(1 - _DECAY * rate).clamp_(*_FACTOR_LIMITS)

    def policy(self, rules: Rules) -> Policy:
        if self.version.memory:
            return self.with_memory(functools.partial(self._logits, rules, self.describer(rules)))
        return Forward(self.version, rules, self.shape, as_arrays(self.network.state_dict()))

    @property
    def _factors(self) -> Floats:
        return self.network.tell_factors.numpy(force=True)

    def _run(
        self, inputs: Inputs, memories: Tensor | None, illegal: float
    ) -> tuple[Tensor, Tensor]:
        tables, moves = inputs.dense["tables"], inputs.ragged["moves"]
        if memories is not None:
            tables = self.network.recall(tables, inputs.dense["standings"], memories)
        scores, hidden = self.network(tables, inputs.ragged["cards"], moves)
        return moves.by_action(scores, inputs.masks, illegal), hidden

    @torch.no_grad()
    def _logits(
        self, rules: Rules, describe: Describer, seen: Floats, masks: Integers, memories: Floats
    ) -> Floats:
        inputs = self.inputs(describe(views_of(rules, seen, masks)), masks)
        inputs.dense["standings"] = self.tensor(describe_standings(rules, seen))
        return self._run(inputs, self.tensor(memories), -torch.inf)[0].numpy(force=True)


def _padded(rows: Tensor, width: int) -> Tensor:
    """With zeros in front, where the scoring's features go."""
    return functional.pad(rows, (width - rows.shape[1], 0))
