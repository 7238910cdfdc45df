"""The threads that step one `VectorEnv` together."""

import functools
import os
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from ohhell_env.engine.kernel import specialised
from ohhell_env.engine.sharing import CALLER, new_counters, step_shares
from ohhell_env.engine.state import Flags, Integers


class Crew:
    """`before` and `after` are the arguments of `step_tables` around the actions and the flags."""

    def __init__(
        self, threads: int, tables: int, before: tuple[Any, ...], after: tuple[Any, ...]
    ) -> None:
        self.process = os.getpid()  # a forked child inherits a crew but none of its threads
        # A helper outlasts a step, so what it reads must stay in the same arrays.
        self._moves, self._active = np.zeros(tables, np.int64), np.zeros(tables, bool)
        arguments = (*before, self._moves, self._active, *after)
        self._arguments = (new_counters(threads), tables, arguments)
        self._take_part = specialised(step_shares, CALLER, *self._arguments)
        self._helpers: dict[int, Future[None] | None] = dict.fromkeys(range(1, threads))

    def step(self, moves: Integers, active: Flags) -> None:
        self._moves[:], self._active[:] = moves, active
        for thread, job in self._helpers.items():
            if job is None or job.done():
                pool = _pool(self.process, len(self._helpers))
                self._helpers[thread] = pool.submit(self._take_part, thread, *self._arguments)
        self._take_part(CALLER, *self._arguments)


@functools.cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix="ohhell")
