"""Compiles kernels on spare cores before they are needed. Numba itself uses only one.

Each helper process makes some calls on empty input, which leaves their kernels in the cache. The
cache's locks keep two processes from compiling the same one, and nothing depends on the helpers.
"""

import contextlib
import functools
import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import numba

from ohhell_env.engine import cache
from ohhell_env.engine.callees import kernels_named_by

_seen: set[Any] = set()


def compile_ahead(*calls: functools.partial[Any]) -> None:
    """Give the slowest first. Each function must be a kernel or call its kernels by name."""
    new = [call for call in calls if call.func not in _seen]
    _seen.update(call.func for call in new)
    cold = [call for call in new if any(map(cache.lacks, kernels_named_by(call.func)))]
    helpers = min(len(cold), _spare_cores())
    with contextlib.suppress(OSError):
        for first in range(helpers):
            _start(cold[first::helpers])


def _spare_cores() -> int:
    if not sys.executable or getattr(sys, "frozen", False):  # there is no Python to start
        return 0
    return (len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1) - 1


def _start(calls: Sequence[functools.partial[Any]]) -> None:
    config: Any = numba.config
    variables = {"PYTHONPATH": os.pathsep.join(sys.path), "NUMBA_CACHE_DIR": config.CACHE_DIR}
    helper = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        env=os.environ | variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    weakref.finalize(helper, helper.terminate)  # at our exit, at the latest
    threading.Thread(target=helper.communicate, args=[pickle.dumps(calls)], daemon=True).start()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that temporary files are removed
    gc.disable()  # a twentieth of the time, in a process that ends soon
    for job in pickle.load(sys.stdin.buffer):
        job()
