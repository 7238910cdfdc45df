"""Shares one step of many tables among threads, without putting them to sleep in between.

Waking a thread can take as long as the step, above all in a virtual machine. So a helper stays in
compiled code for a moment after a step, ready for the next. Each thread works through its own share
piece by piece, and then takes pieces from the others', so none waits for a slow or sleeping one.
"""

from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

from ohhell_env.engine.kernel import kernel
from ohhell_env.engine.state import Integers
from ohhell_env.engine.tables import step_tables

CALLER = 0  # the thread, and its own share

_PIECES = 16  # of each share
_ROW = 16  # numbers from one counter to the next, so that each has cache lines to itself
_PATIENCE = 200_000  # looks at its share before a helper gives up: about a millisecond


def new_counters(threads: int) -> Integers:
    """The unclaimed pieces of each share, and then the unfinished pieces of them all."""
    return np.zeros((threads + 1, _ROW), np.int64)


@kernel
def step_shares(thread: int, counters: Integers, tables: int, arguments: Any) -> None:
    """One thread's part in a step. `arguments` are those of `step_tables`, without the range."""
    shares = unfinished = len(counters) - 1
    if thread == CALLER:
        _set(counters, unfinished, shares * _PIECES)
        for share in range(shares):
            _set(counters, share, _PIECES)
    while thread == CALLER or _is_posted_soon(counters, thread):
        for offset in range(shares):
            _step_unclaimed(counters, (thread + offset) % shares, tables, arguments)
        if thread == CALLER:
            while _add(counters, unfinished, 0) > 0:
                pass
            return


@kernel
def _step_unclaimed(counters: Integers, share: int, tables: int, arguments: Any) -> None:
    """Claims and steps the share's pieces, one at a time, until none is left."""
    shares = unfinished = len(counters) - 1
    pieces = shares * _PIECES
    while True:
        unclaimed = _add(counters, share, -1)
        if unclaimed <= 0:
            return
        piece = (share + 1) * _PIECES - unclaimed
        edges = (tables * piece // pieces, tables * (piece + 1) // pieces)
        step_tables(*(arguments + edges))
        _add(counters, unfinished, -1)


@kernel
def _is_posted_soon(counters: Integers, share: int) -> bool:
    looks = 0
    while looks < _PATIENCE and _add(counters, share, 0) <= 0:
        looks += 1
    return looks < _PATIENCE


def _atomic(operation: str) -> Any:
    """Applies one of LLVM's atomic operations to a counter, and returns its value from before."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        counters, counter, value = arguments
        data = context.make_array(signature.args[0])(context, builder, counters).data
        address = cgutils.gep(builder, data, builder.mul(counter, counter.type(_ROW)))
        return builder.atomic_rmw(operation, address, value, "seq_cst")

    def define(_: Any, counters: Any, counter: Any, value: Any) -> Any:
        return types.int64(counters, types.int64, types.int64), emit

    return intrinsic(define)


_set, _add = _atomic("xchg"), _atomic("add")
