"""Shares one step of many tables among threads, without putting them to sleep in between.

Waking a thread can take as long as the step, above all in a virtual machine. So a helper stays in
compiled code for a moment after its share, ready for the next. The caller takes over any share
that no helper has claimed, so it never waits for one to wake.
"""

from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic

from ohhell_env.engine.kernel import kernel, wide
from ohhell_env.engine.state import Integers
from ohhell_env.engine.tables import step_tables

CALLER = 0  # the thread, and its own share
SHARE_WIDTH = 16  # of a row of `states`, so that each share has cache lines to itself

_DONE, _POSTED, _TAKEN = range(3)
_PATIENCE = 200_000  # looks at a share before a helper gives up: about a millisecond


@kernel
def step_shares(thread: int, states: Integers, tables: int, arguments: Any) -> None:
    """One thread's part in a step. `arguments` are those of `step_tables`, without the range."""
    shares = len(states)
    if thread == CALLER:
        for share in range(shares):
            _change(states, share, wide(_DONE), wide(_POSTED))
    looks = 0
    while looks < (shares if thread == CALLER else _PATIENCE):
        share = looks if thread == CALLER else thread
        looks += 1
        if _change(states, share, wide(_POSTED), wide(_TAKEN)):
            edges = (tables * share // shares, tables * (share + 1) // shares)
            step_tables(*(arguments + edges))
            _change(states, share, wide(_TAKEN), wide(_DONE))
            looks = looks if thread == CALLER else 0
    if thread == CALLER:
        for share in range(shares):
            while not _change(states, share, wide(_DONE), wide(_DONE)):
                pass


def _define_change(_: Any, states: Any, share: Any, old: Any, new: Any) -> Any:
    """Atomically sets a share's state to `new` if it is `old`, and says whether it was."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        data = context.make_array(states)(context, builder, arguments[0]).data
        offset = builder.mul(arguments[1], arguments[1].type(SHARE_WIDTH))
        result = builder.cmpxchg(cgutils.gep(builder, data, offset), *arguments[2:], "seq_cst")
        return builder.extract_value(result, 1)

    return types.boolean(states, types.int64, types.int64, types.int64), emit


_change: Any = intrinsic(_define_change)
