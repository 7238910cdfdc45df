"""What the forward passes without torch share: packed weights, and compiled layers.

Unlike a BLAS, these start no threads, and round a row the same way in any batch.
"""

import ctypes
import functools
import math
import operator
from typing import Any, TypeAlias

import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir

from ohhell_agents.models.files import Arrays
from ohhell_env.engine import Floats, Integers
from ohhell_env.jit.cache import processor
from ohhell_env.jit.kernel import kernel, unsigned, wide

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


def _emit_tile(rows: int, columns: int, code: Any, column: Any, places: Any) -> None:
    """The innermost loop of a layer, in LLVM's language: some `rows` and `columns` of the output.

    Its sums stay in vector registers, where a loop of numba's would store and load them each step.
    `places` are the addresses of the first row of inputs, of the layer's packed weights and of the
    first row of outputs. Then come the number of inputs, and the floats in a row of each kind.
    """
    inputs, weights, out, size, across, width = places
    integer, vector = ir.IntType(64), ir.VectorType(ir.FloatType(), columns)
    everywhere = ir.Constant(ir.VectorType(ir.IntType(32), columns), None)
    single = ir.VectorType(ir.FloatType(), 1)

    def pointer(start: Any, row: Any, length: Any, column: Any, kind: Any = vector) -> Any:
        offset = code.mul(code.add(code.mul(row, length), column), integer(4))
        return code.inttoptr(code.add(start, offset), kind.as_pointer())

    biases = code.load(pointer(weights, integer(0), width, column), align=4)
    entry, loop, end = code.block, code.append_basic_block(), code.append_basic_block()
    code.branch(loop)
    code.position_at_end(loop)
    place, sums = code.phi(integer), [code.phi(vector) for _ in range(rows)]
    following, totals = code.add(place, integer(1)), []
    place.add_incoming(integer(0), entry)
    place.add_incoming(following, loop)
    factors = code.load(pointer(weights, following, width, column), align=4)
    for row, earlier in enumerate(sums):
        one = code.load(pointer(inputs, integer(row), across, place, single))
        product = code.fmul(code.shuffle_vector(one, one, everywhere), factors, flags=["contract"])
        totals.append(code.fadd(earlier, product, flags=["contract"]))
        earlier.add_incoming(biases, entry)
        earlier.add_incoming(totals[row], loop)
    code.cbranch(code.icmp_signed("<", following, size), loop, end)
    code.position_at_end(end)
    for row, total in enumerate(totals):
        code.store(total, pointer(out, integer(row), width, column), align=4)


def _tile_for_numba(_: Any, rows: Any, columns: Any, column: Any, places: Any) -> Any:
    from numba import types

    emit = functools.partial(_emit_tile, rows.literal_value, columns.literal_value)

    def write(_: Any, code: Any, signature: Any, arguments: Any) -> None:
        emit(code, arguments[2], [code.extract_value(arguments[3], n) for n in range(6)])

    return types.void(rows, columns, types.int64, types.UniTuple(types.int64, 6)), write


_write_tile: Any = kernel(intrinsic=True)(_tile_for_numba)


@functools.cache
def _tile_for_python(columns: int) -> Any:
    """A tile of one row. LLVM alone takes milliseconds, and NumPy cannot fuse a multiply-add."""
    kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 7)
    function = ir.Function(ir.Module(), kind, "tile")
    code = ir.IRBuilder(function.append_basic_block())
    _emit_tile(1, columns, code, function.args[0], function.args[1:])
    code.ret_void()
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(*processor(), jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(str(function.module)), machine)
    engine.finalize_object()
    tile: Any = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 7)(engine.get_function_address("tile"))
    tile.engine = engine  # which owns the code
    return tile


def _linear_in_python(weights: Floats, layer: Integers, inputs: Floats) -> Floats:
    (start, size, width), out = layer.tolist(), np.empty((len(inputs), layer[2]), np.float32)
    columns = math.gcd(width, _COLUMNS)
    tile, packed = _tile_for_python(columns), weights[start:].ctypes.data
    for source, target in zip(inputs, out, strict=True):
        places = source.ctypes.data, packed, target.ctypes.data, size, 0, width
        for column in range(0, width, columns):
            tile(column, *places)
    return out


@kernel(forceinline=False, interpreted=_linear_in_python)
def linear(weights: Floats, layer: Integers, inputs: Floats) -> Floats:
    """The numbers in each row of `inputs` must lie side by side."""
    out = np.empty((len(inputs), layer[2]), np.float32)
    tiled = len(inputs) - len(inputs) % _ROWS
    width, across = layer[2], inputs.strides[0] // 4
    for row in range(0, tiled, _ROWS):
        source, target = wide(inputs[row].ctypes.data), wide(out[row].ctypes.data)
        places = source, wide(weights[layer[0] :].ctypes.data), target, layer[1], across, width
        for column in range(0, width - width % _COLUMNS, _COLUMNS):
            _write_tile(_ROWS, _COLUMNS, column, places)
        for column in range(width - width % _COLUMNS, width):
            _write_tile(_ROWS, 1, column, places)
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


@kernel(interpreted=lambda values: np.maximum(values, 0, out=values))
def relu(values: Floats) -> Floats:
    for row in range(len(values)):
        for place in range(values.shape[1]):
            values[row, place] = max(values[row, place], np.float32(0))
    return values


@kernel(interpreted=lambda rows, values, lengths: np.add(rows, values.repeat(lengths, 0), out=rows))
def add_spread(rows: Floats, values: Floats, lengths: Integers) -> Floats:
    """Adds each decision's `values` to each of its `rows`, in place."""
    row = 0
    for decision in range(len(lengths)):
        for _ in range(lengths[decision]):
            for place in range(rows.shape[1]):
                rows[row, place] += values[decision, place]
            row += 1
    return rows


@kernel(interpreted=operator.iadd)
def add(total: Floats, values: Floats) -> None:
    for row in range(len(total)):
        for place in range(total.shape[1]):
            total[row, place] += values[row, place]


def _with_sums_in_python(values: Floats, rows: Floats, lengths: Integers) -> Floats:
    sums = np.zeros((len(values), rows.shape[1]), np.float32)
    np.add.at(sums, np.arange(len(lengths)).repeat(lengths), rows)  # in order, unlike `sum`
    return np.hstack([values, sums])


@kernel(interpreted=_with_sums_in_python)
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
