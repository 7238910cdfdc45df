"""The innermost loop of a layer, written in LLVM's language.

Its sums stay in vector registers from the first input to the last. A loop of numba's would store
and load them at every step.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types

_FLOAT, _INTEGER = ir.FloatType(), ir.IntType(64)
# Callers leave out the first argument, which numba's annotations do not say.
_intrinsic: Callable[[Any], Any] = extending.intrinsic(prefer_literal=True)


@_intrinsic
def write_tile(_: Any, rows: Any, columns: Any, first_column: Any, places: Any) -> Any:
    """Works out some `rows` and `columns` of a layer's output. Those two must be constants.

    `places` are the addresses of the first row of inputs, of the layer's packed weights and of the
    first row of outputs. Then come the number of inputs, and the floats in a row of each kind.
    """
    vector = ir.VectorType(_FLOAT, columns.literal_value)
    everywhere = ir.Constant(ir.VectorType(ir.IntType(32), vector.count), None)

    def write(_: Any, code: Any, signature: Any, arguments: Any) -> None:
        column, places = arguments[2:]
        inputs, weights, out, size, across, width = (
            code.extract_value(places, n) for n in range(6)
        )

        def pointer(start: Any, row: Any, length: Any, column: Any, kind: Any = vector) -> Any:
            offset = code.mul(code.add(code.mul(row, length), column), _INTEGER(4))
            return code.inttoptr(code.add(start, offset), kind.as_pointer())

        biases = code.load(pointer(weights, _INTEGER(0), width, column), align=4)
        entry, loop, end = code.block, code.append_basic_block(), code.append_basic_block()
        code.branch(loop)
        code.position_at_end(loop)
        place, sums = code.phi(_INTEGER), [code.phi(vector) for _ in range(rows.literal_value)]
        following, totals = code.add(place, _INTEGER(1)), []
        place.add_incoming(_INTEGER(0), entry)
        place.add_incoming(following, loop)
        factors = code.load(pointer(weights, following, width, column), align=4)
        for row, earlier in enumerate(sums):
            one = code.load(pointer(inputs, _INTEGER(row), across, place, ir.VectorType(_FLOAT, 1)))
            product = code.fmul(
                code.shuffle_vector(one, one, everywhere), factors, flags=["contract"]
            )
            totals.append(code.fadd(earlier, product, flags=["contract"]))
            earlier.add_incoming(biases, entry)
            earlier.add_incoming(totals[row], loop)
        code.cbranch(code.icmp_signed("<", following, size), loop, end)
        code.position_at_end(end)
        for row, total in enumerate(totals):
            code.store(total, pointer(out, _INTEGER(row), width, column), align=4)

    return types.void(rows, columns, types.int64, types.UniTuple(types.int64, 6)), write
