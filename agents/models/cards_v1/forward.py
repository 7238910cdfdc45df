"""The network of `network.py`, computed without torch."""

import numpy as np

from ohhell_agents.models.cards_v1.feature_layout import CARD_WIDTH, MOVE, TABLE, width_of
from ohhell_agents.models.cards_v1.features import describe
from ohhell_agents.models.compiled import (
    CompiledPolicy,
    Indices,
    Layers,
    add,
    copy,
    dense,
    fill,
    finite,
    relu,
)
from ohhell_agents.models.shape import Shape
from ohhell_env.engine.kernel import kernel, wide
from ohhell_env.engine.state import Floats, Games, Integers

_CARD, _CONTEXT, _MOVE, _MIX, _SCORE, _ENTRY, _TRUNK = range(7)


class Forward(CompiledPolicy):
    @staticmethod
    def layers(shape: Shape) -> Layers:
        width, small = shape.width, shape.card_width
        return {
            "card": (CARD_WIDTH, small),
            "context": (width, small),
            "move": (width_of(MOVE), small),
            "mix": (small, small),
            "score": (small, 1),
            "entry": (width_of(TABLE) + small, width),
            **{f"trunk.{index}": (width, width) for index in range(shape.depth - 1)},
        }

    def logits(self, views: Games) -> Floats:
        workspace = self.workspace(len(views), 4)
        _forward(*workspace, *describe(self.rules, views, self.tell_factors))
        return workspace[-1]


@kernel
def _forward(
    weights: Floats,
    layers: Integers,
    used: Indices,
    vectors: Floats,
    logits: Floats,
    tables: Floats,
    cards: Floats,
    moves: Floats,
    lengths: Integers,
    actions: Integers,
) -> None:
    net, width, small = (weights, layers, used), layers[_ENTRY, 2], layers[_CARD, 2]
    # The trunk takes two vectors, and then the moves take three.
    entry, hidden, change = vectors[0], vectors[1][:width], vectors[2][:width]
    context, embedded, mixed = vectors[0][:small], vectors[2][:small], vectors[3][:small]
    card = move = 0
    for row in range(len(tables)):
        copy(tables[row], entry)
        hand = entry[tables.shape[1] :][:small]
        fill(hand, 0.0)
        for _ in range(lengths[0, row]):
            dense(net, wide(_CARD), cards[card], embedded)
            relu(embedded)
            add(embedded, hand)
            card += 1
        dense(net, wide(_ENTRY), entry, hidden)
        relu(hidden)
        for layer in range(_TRUNK, len(layers)):
            dense(net, layer, hidden, change)
            relu(change)
            if layer == _TRUNK:
                copy(change, hidden)
            else:
                add(change, hidden)
        dense(net, wide(_CONTEXT), hidden, context)
        fill(logits[row], -np.inf)
        for _ in range(lengths[1, row]):
            dense(net, wide(_MOVE), moves[move], embedded)
            add(context, embedded)
            relu(embedded)
            dense(net, wide(_MIX), embedded, mixed)
            relu(mixed)
            dense(net, wide(_SCORE), mixed, embedded)
            logits[row, actions[move]] = finite(embedded[0])
            move += 1
