"""What the forward passes without torch share: packed weights, and compiled layers.

Unlike a BLAS, these start no threads, and round a row the same way in any batch.
"""

from typing import TypeAlias

import numpy as np

from ohhell_agents.models.files import Arrays
from ohhell_agents.models.tiles import write_tile
from ohhell_env.engine.state import Floats, Integers
from ohhell_env.jit.kernel import INTERPRETED, kernel, outlined, unsigned, wide

Layers: TypeAlias = dict[str, tuple[int, int]]  # each layer's inputs and outputs, in order

_GROUP = 4
_ROWS, _COLUMNS = 6, 16  # of a tile, which fills most of AVX2's registers
_LINE = 16  # floats in a cache line
_LARGEST = np.float32(1e30)


def shapes_of(layers: Layers) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    for name, (inputs, outputs) in layers.items():
        shapes |= {f"{name}.weight": (outputs, inputs), f"{name}.bias": (outputs,)}
    return shapes


def pack(layers: Layers, weights: Arrays) -> tuple[Floats, Integers]:
    """The `weights` of `linear`, and its `layer` for each layer."""
    # Each layer is its bias and then a row of weights for each input.
    blocks = [np.vstack([weights[f"{n}.bias"], weights[f"{n}.weight"].T]) for n in layers]
    starts = np.cumsum([0, *(block.size + -block.size % _LINE for block in blocks)])
    packed = _aligned_zeros(starts[-1])
    for start, block in zip(starts, blocks, strict=False):
        packed[start : start + block.size] = block.ravel()
    places = [(at, *sizes) for at, sizes in zip(starts, layers.values(), strict=False)]
    return packed, np.array(places, np.int64)


def _aligned_zeros(size: int) -> Floats:
    """Starting on a cache line, since a load that straddles two is half as fast."""
    spare = np.zeros(size + _LINE, np.float32)
    return spare[-spare.ctypes.data // spare.itemsize % _LINE :][:size]


@outlined
def linear(weights: Floats, layer: Integers, inputs: Floats) -> Floats:
    """The numbers in each row of `inputs` must lie side by side."""
    out = np.empty((len(inputs), layer[2]), np.float32)
    tiled = 0 if INTERPRETED else len(inputs) - len(inputs) % _ROWS
    width, across = layer[2], inputs.strides[0] // 4
    for row in range(0, tiled, _ROWS):
        source, target = wide(inputs[row].ctypes.data), wide(out[row].ctypes.data)
        places = source, wide(weights[layer[0] :].ctypes.data), target, layer[1], across, width
        for column in range(0, width - width % _COLUMNS, _COLUMNS):
            write_tile(_ROWS, _COLUMNS, column, places)
        for column in range(width - width % _COLUMNS, width):
            write_tile(_ROWS, 1, column, places)
    if tiled < len(inputs):
        _multiply_rows(weights, layer, inputs[tiled:], out[tiled:])
    return out


@kernel(fastmath={"contract"}, forceinline=False)
def _multiply_rows(weights: Floats, layer: Integers, inputs: Floats, out: Floats) -> None:
    """A lone row waits for its weights to load, so this skips the many inputs that are zero."""
    bias, size, width = unsigned(layer[0]), unsigned(layer[1]), unsigned(layer[2])
    starts, values = np.empty(size + _GROUP, np.uint32), np.empty(size + _GROUP, np.float32)
    for index in range(len(inputs)):
        row, count = unsigned(index), 0
        for place in range(size):
            value, slot = inputs[row, place], unsigned(count)
            starts[slot], values[slot] = bias + width + width * place, value
            count += value != 0
        for spare in range(count, count + _GROUP):
            starts[spare], values[spare] = bias, 0
        for place in range(width):
            out[row, place] = weights[bias + place]
        # Several inputs at a time, since loading and storing `out` costs as much as the arithmetic.
        for at in range(0, count, _GROUP):
            a, b, c, d = values[at], values[at + 1], values[at + 2], values[at + 3]
            i, j, k, m = starts[at], starts[at + 1], starts[at + 2], starts[at + 3]
            for place in range(width):
                total = out[row, place] + a * weights[i + place] + b * weights[j + place]
                out[row, place] = total + c * weights[k + place] + d * weights[m + place]


@kernel
def relu(values: Floats) -> Floats:
    for row in range(len(values)):
        for place in range(values.shape[1]):
            values[row, place] = max(values[row, place], np.float32(0))
    return values


@kernel
def add_spread(rows: Floats, values: Floats, lengths: Integers) -> Floats:
    """Adds each decision's `values` to each of its `rows`, in place."""
    row = 0
    for decision in range(len(lengths)):
        for _ in range(lengths[decision]):
            for place in range(rows.shape[1]):
                rows[row, place] += values[decision, place]
            row += 1
    return rows


@kernel
def add(total: Floats, values: Floats) -> None:
    for row in range(len(total)):
        for place in range(total.shape[1]):
            total[row, place] += values[row, place]


@kernel
def with_sums(values: Floats, rows: Floats, lengths: Integers) -> Floats:
    """Each decision's `values`, followed by the sum of its `rows`."""
    row, width = 0, unsigned(values.shape[1])
    out = np.zeros((len(values), values.shape[1] + rows.shape[1]), np.float32)
    for decision in range(len(lengths)):
        for place in range(width):
            out[decision, place] = values[decision, place]
        for _ in range(lengths[decision]):
            for place in range(unsigned(rows.shape[1])):
                out[decision, width + place] += rows[row, place]
            row += 1
    return out


@kernel
def by_action(scores: Floats, lengths: Integers, actions: Integers, action_count: int) -> Floats:
    """The logits. Whatever the weights, a legal action stays above the illegal ones."""
    row, logits = 0, np.empty((len(lengths), action_count), np.float32)
    for decision in range(len(lengths)):
        for action in range(action_count):
            logits[decision, action] = -np.inf
        for _ in range(lengths[decision]):
            score = min(scores[row, 0], _LARGEST) if scores[row, 0] > -_LARGEST else -_LARGEST
            logits[decision, actions[row]] = score
            row += 1
    return logits
