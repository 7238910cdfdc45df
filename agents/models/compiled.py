"""What the forward passes without torch share: packed weights, and a compiled dense layer.

They go one decision at a time, so a move never depends on the rest of its batch, and they skip
the inputs that are zero, which is most of them.
"""

import abc
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.models.cards_v1.beliefs import TELL_CLASSES
from ohhell_agents.models.shape import Shape
from ohhell_agents.models.tensor_file import Arrays
from ohhell_agents.views import views_of
from ohhell_env import Rules
from ohhell_env.actions import actions_of
from ohhell_env.engine.kernel import kernel
from ohhell_env.engine.state import Floats, Games, Integers

Layers: TypeAlias = dict[str, tuple[int, int]]  # each layer's inputs and outputs, in order
Indices: TypeAlias = NDArray[np.uint32]

_LARGEST_LOGIT = np.float32(1e30)


class CompiledPolicy(abc.ABC):
    def __init__(self, rules: Rules, shape: Shape, weights: Arrays) -> None:
        self.rules, self.tell_factors = rules, weights["tell_factors"].copy()
        layers = self.layers(shape)
        # Each layer is its bias and then a row of weights for each input.
        blocks = [np.vstack([weights[f"{n}.bias"], weights[f"{n}.weight"].T]) for n in layers]
        starts = np.cumsum([0, *(block.size for block in blocks[:-1])])
        self._weights = np.concatenate([block.ravel() for block in blocks])
        self._layers = np.column_stack([starts, list(layers.values())])
        self._widest, self._actions = int(self._layers[:, 1:].max()), len(actions_of(rules))

    @staticmethod
    @abc.abstractmethod
    def layers(shape: Shape) -> Layers: ...

    @abc.abstractmethod
    def logits(self, views: Games) -> Floats:
        """(views, actions) for views that are on turn, with minus infinity for illegal actions."""

    @classmethod
    def weight_shapes(cls, shape: Shape) -> dict[str, tuple[int, ...]]:
        shapes: dict[str, tuple[int, ...]] = {"tell_factors": (TELL_CLASSES,)}
        for name, (inputs, outputs) in cls.layers(shape).items():
            shapes |= {f"{name}.weight": (outputs, inputs), f"{name}.bias": (outputs,)}
        return shapes

    def __call__(self, observations: Floats, masks: NDArray[np.int8]) -> Floats:
        return self.logits(views_of(self.rules, observations, masks))

    def workspace(
        self, views: int, vectors: int
    ) -> tuple[Floats, Integers, Indices, Floats, Floats]:
        """The first arguments of a forward pass: the network, scratch arrays, and the logits."""
        return (
            self._weights,
            self._layers,
            np.empty(self._widest, np.uint32),
            np.empty((vectors, self._widest), np.float32),
            np.empty((views, self._actions), np.float32),
        )


Net: TypeAlias = tuple[Floats, Integers, Indices]  # the weights, the layers and a scratch array


@kernel(fastmath=True)
def dense(net: Net, layer: int, inputs: Floats, out: Floats) -> None:
    """Writes the layer's outputs over the start of `out`."""
    weights, layers, used = net
    start, width, count = layers[layer, 0], layers[layer, 2], 0
    for place in range(layers[layer, 1]):
        used[count] = place
        count += inputs[place] != 0
    bias, matrix = weights[start:], weights[start + width :]
    for place in range(width):
        out[place] = bias[place]
    # Four inputs at a time, since loading and storing `out` costs as much as the arithmetic.
    for group in range(count // 4):
        i, j, k, m = used[4 * group], used[4 * group + 1], used[4 * group + 2], used[4 * group + 3]
        a, b, c, d = inputs[i], inputs[j], inputs[k], inputs[m]
        p, q, r, s = (
            matrix[i * width :],
            matrix[j * width :],
            matrix[k * width :],
            matrix[m * width :],
        )
        for place in range(width):
            out[place] = out[place] + a * p[place] + b * q[place] + c * r[place] + d * s[place]
    for rest in range(count - count % 4, count):
        a, p = inputs[used[rest]], matrix[used[rest] * width :]
        for place in range(width):
            out[place] += a * p[place]


@kernel
def relu(values: Floats) -> None:
    for place in range(len(values)):
        values[place] = max(values[place], np.float32(0))


@kernel
def add(values: Floats, total: Floats) -> None:
    for place in range(len(values)):
        total[place] += values[place]


@kernel
def copy(values: Floats, out: Floats) -> None:
    for place in range(len(values)):
        out[place] = values[place]


@kernel
def fill(values: Floats, value: float) -> None:
    for place in range(len(values)):
        values[place] = value


@kernel
def finite(logit: Any) -> Any:
    """Whatever the weights, a legal action stays above the illegal ones."""
    return min(logit, _LARGEST_LOGIT) if logit > -_LARGEST_LOGIT else -_LARGEST_LOGIT
