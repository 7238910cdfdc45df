"""Asks the processor for memory ahead of its use. Without it, a large batch mostly waits."""

from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from ohhell_env.engine.kernel import kernel

_CACHE_LINE = 64
_FOR_WRITING, _KEEP_CLOSE, _DATA = 1, 3, 1  # the options of LLVM's prefetch


@kernel
def prefetch_row(array: NDArray[Any], row: int) -> None:
    """Only a hint: it changes nothing, and a row past the end does no harm."""
    start = row * array.strides[0]
    for offset in range(start, start + array.strides[0], _CACHE_LINE):
        _prefetch(array, offset)


def _define_prefetch(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = cgutils.pointer_add(builder, data, arguments[1], cgutils.voidptr_t)
        options = [cgutils.int32_t(option) for option in (_FOR_WRITING, _KEEP_CLOSE, _DATA)]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in (address, *options)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch")
        builder.call(function, [address, *options])

    return types.void(array, types.intp), emit


_prefetch: Any = intrinsic(_define_prefetch)
