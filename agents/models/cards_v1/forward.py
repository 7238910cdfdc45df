"""The network of `network.py`, computed without torch."""

from typing import ClassVar

from ohhell_agents.models.cards_v1.feature_layout import CARD_WIDTH, MOVE, TABLE, width_of
from ohhell_agents.models.cards_v1.features import describe_all
from ohhell_agents.models.compiled import (
    NO_NUMBERS,
    NO_ROWS,
    CompiledPolicy,
    Describe,
    Layers,
    Logits,
    add,
    add_spread,
    by_action,
    linear,
    relu,
    with_sums,
)
from ohhell_agents.models.shape import Shape
from ohhell_env.engine.state import Floats, Integers
from ohhell_env.jit.kernel import kernel

_CARD, _CONTEXT, _MOVE, _MIX, _SCORE, _ENTRY, _TRUNK = range(7)


@kernel
def _forward(
    weights: Floats,
    layers: Integers,
    action_count: int,
    tables: Floats,
    cards: Floats,
    moves: Floats,
    lengths: Integers,
    actions: Integers,
) -> Floats:
    embedded = relu(linear(weights, layers[_CARD], cards))
    hidden = relu(linear(weights, layers[_ENTRY], with_sums(tables, embedded, lengths[0])))
    for layer in range(_TRUNK, len(layers)):
        below, hidden = hidden, relu(linear(weights, layers[layer], hidden))
        if layer > _TRUNK:
            add(hidden, below)
    context = linear(weights, layers[_CONTEXT], hidden)
    embedded = relu(add_spread(linear(weights, layers[_MOVE], moves), context, lengths[1]))
    scores = linear(weights, layers[_SCORE], relu(linear(weights, layers[_MIX], embedded)))
    return by_action(scores, lengths[1], actions, action_count)


class Forward(CompiledPolicy):
    kernels: ClassVar[tuple[Describe, Logits]] = (describe_all, _forward)
    no_decisions = (NO_ROWS, NO_ROWS, NO_ROWS, NO_NUMBERS.reshape(2, 0), NO_NUMBERS)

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
