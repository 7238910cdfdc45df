"""The decorator that compiles a kernel, through numba's documented API alone.

A kernel that only other kernels call is an `overload`, which needs no wrapper for Python and no
cache of its own. One that Python calls is compiled for the types it is given, and cached whole.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numba
import numpy as np
from numba import extending

from ohhell_env.jit.cache import compile_cached
from ohhell_env.jit.interpreter import interpreted

Function = TypeVar("Function", bound=Callable[..., Any])

INTERPRETED = cast(Any, numba.config).DISABLE_JIT
# A callee would inherit `fastmath` from its caller, unless it is told.
_OPTIONS = {"nogil": True, "error_model": "numpy", "forceinline": True, "fastmath": False}
_ARRAY, _ARRAYS = np.ndarray, (np.ndarray, np.void)
_compiled = functools.cache(compile_cached)

# Numba compiles a kernel again for each integer type that it is given. Passing integers through
# this keeps it to one compilation.
wide = cast(Callable[[Any], int], int if INTERPRETED else np.int64)

# An index that went through this is not tested for being negative, which matters in tight loops.
# Never subtract one such index from another.
unsigned = cast(Callable[[Any], int], int if INTERPRETED else np.uint32)


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compiles a function that releases the GIL. `options` are numba's, such as `fastmath`."""
    if function is None:
        return functools.partial(kernel, **options)
    if INTERPRETED:
        return interpreted(function)
    options.pop("heavy", None)
    options = _OPTIONS | options
    by_kinds: dict[Any, Callable[..., Any]] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        kinds = tuple(
            [(a.dtype, a.ndim, a.flags.num) if type(a) is _ARRAY else _kind(a) for a in arguments]
        )
        if (compiled := by_kinds.get(kinds)) is None:
            compiled = by_kinds[kinds] = specialised(call, *arguments)
        return compiled(*arguments)

    @extending.overload(call, jit_options=cast(Any, options), strict=False)
    def _(*types: Any) -> Any:
        return function

    cast(Any, call).options = options
    return call


# For a large kernel with several callers. Copying it into each would only slow the compiler down.
outlined = kernel(forceinline=False)


def inlined(function: Function) -> Function:
    """A plain function for Python, which kernels may call too."""
    return cast(Function, extending.register_jitable(function))


def specialised(function: Function, *example: Any) -> Function:
    """A kernel's machine code for arguments like `example`, several times quicker to call.

    It does not look at its arguments' types, so give it only arrays that you made or checked.
    """
    if INTERPRETED:
        return function
    return cast(Function, _compiled(function, tuple(map(numba.typeof, example))))


def for_fixed_types(function: Function) -> Function:
    """A kernel that is `specialised` on its first call, for a caller whose types never change."""
    compiled: list[Any] = []

    def call(*arguments: Any) -> Any:
        if not compiled:
            compiled.append(specialised(function, *arguments))
        return compiled[0](*arguments)

    return cast(Function, call)


def _kind(value: Any) -> Any:
    """Tells apart whatever `numba.typeof` does, in a fraction of its time."""
    if isinstance(value, _ARRAYS):
        return value.dtype, value.ndim, value.flags.num
    if isinstance(value, tuple):
        return type(value), *map(_kind, value)
    return np.uint64 if type(value) is int and value >= 2**63 else type(value)
