"""The network of `network.py`, computed without torch."""

from ohhell_agents.models.cards_v2.features import ITEM_WIDTH, TABLE_WIDTH, describe_all
from ohhell_agents.models.compiled import (
    NO_NUMBERS,
    NO_ROWS,
    CompiledPolicy,
    Layers,
    add,
    add_spread,
    by_action,
    linear,
    relu,
    with_sums,
)
from ohhell_agents.models.shape import Shape
from ohhell_env.engine.kernel import kernel
from ohhell_env.engine.state import Floats, Integers

POOL_SCALE = 0.5  # keeps a sum of items about as large as the other inputs

_EMBED, _ENTRY, _SCORE, _LEVELS = range(4)


@kernel
def _forward(
    weights: Floats,
    layers: Integers,
    action_count: int,
    tables: Floats,
    rows: Floats,
    lengths: Integers,
    actions: Integers,
) -> Floats:
    change = items = relu(linear(weights, layers[_EMBED], rows))
    hidden = relu(linear(weights, layers[_ENTRY], with_sums(tables, items, lengths, POOL_SCALE)))
    for level in range(_LEVELS, len(layers), 3):
        context = linear(weights, layers[level], hidden)
        change = relu(add_spread(linear(weights, layers[level + 1], items), context, lengths))
        if level + 2 < len(layers):
            add(items, change)
            pooled = with_sums(hidden, change, lengths, POOL_SCALE)
            add(hidden, relu(linear(weights, layers[level + 2], pooled)))
    return by_action(linear(weights, layers[_SCORE], change), lengths, actions, action_count)


class Forward(CompiledPolicy):
    kernels = (describe_all, _forward)
    no_decisions = (NO_ROWS, NO_ROWS, NO_NUMBERS, NO_NUMBERS)

    @staticmethod
    def layers(shape: Shape) -> Layers:
        width, small = shape.width, shape.card_width
        layers = {
            "embed": (ITEM_WIDTH, small),
            "entry": (TABLE_WIDTH + small, width),
            "score": (small, 1),
        }
        for level in range(shape.depth):
            layers |= {f"context{level}": (width, small), f"item{level}": (small, small)}
            if level < shape.depth - 1:
                layers[f"trunk{level}"] = (width + small, width)
        return layers
