"""The network of `network.py`, computed without torch."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.hidden.views import views_of
from ohhell_agents.models.cards_v1.beliefs import TELL_CLASSES, new_belief
from ohhell_agents.models.cards_v1.feature_layout import CARD_WIDTH, MOVE, TABLE
from ohhell_agents.models.cards_v1.features import describe_all
from ohhell_agents.models.compiled import (
    Layers,
    add,
    add_spread,
    by_action,
    linear,
    pack,
    relu,
    shapes_of,
    with_sums,
)
from ohhell_agents.models.files import Arrays, Shape
from ohhell_agents.models.layout import payoffs_of, width_of
from ohhell_env import Rules
from ohhell_env.actions import actions_of
from ohhell_env.engine.spec import spec_of
from ohhell_env.engine.state import Floats, Integers, new_games
from ohhell_env.jit.kernel import kernel, specialised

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


class Forward:
    """A policy. A later version with other features replaces `describe` and `fitted`."""

    describe: ClassVar[Callable[..., Any]] = staticmethod(describe_all)

    def __init__(self, rules: Rules, shape: Shape, weights: Arrays) -> None:
        self.rules, self._fitted = rules, self.fitted(weights)
        self.tell_factors = self._fitted[0]
        self._weights, self._layers = pack(self.layers(shape), weights)
        self._specs, self._payoffs = spec_of(rules), payoffs_of(rules).table
        self._actions = len(actions_of(rules))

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

    @staticmethod
    def fitted(weights: Arrays) -> tuple[Any, ...]:
        """What the features need of the weights: the last arguments of `describe`."""
        return (weights["tell_factors"].copy(),)

    @classmethod
    def weight_shapes(cls, shape: Shape) -> dict[str, tuple[int, ...]]:
        return {"tell_factors": (TELL_CLASSES,), **shapes_of(cls.layers(shape))}

    def __call__(self, observations: Floats, masks: NDArray[np.int8]) -> Floats:
        views = views_of(self.rules, observations, masks)
        describe, forward = self._machine_code()
        inputs = describe(self._specs, views, self._payoffs, new_belief(), *self._fitted)
        return forward(self._weights, self._layers, self._actions, *inputs)

    @classmethod
    @functools.cache
    def _machine_code(cls) -> tuple[Callable[..., Any], Callable[..., Floats]]:
        """Looking up the kernels by their arguments' types would take an eighth of a move."""
        shapes = cls.weight_shapes(shape := Shape(1, 1, 1))
        weights = {name: np.zeros(each, np.float32) for name, each in shapes.items()}
        no_views = spec_of(Rules()), new_games(0), payoffs_of(Rules()).table, new_belief()
        describe = specialised(cls.describe, *no_views, *cls.fitted(weights))
        no_decisions = describe(*no_views, *cls.fitted(weights))
        return describe, specialised(_forward, *pack(cls.layers(shape), weights), 0, *no_decisions)
