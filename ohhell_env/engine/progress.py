"""Shows that compiling is advancing, and stays silent when the cache has everything."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from ohhell_env.engine.callees import kernels_under

_SECONDS_A_LINE = 3  # in a log, where a line cannot be rewritten


class _Compilation(threading.local):
    """The one under way in this thread."""

    entry: Any = None
    reached: set[Any]


_current = _Compilation()
_last_line: float | None = None


@contextlib.contextmanager
def compiling(entry: Any) -> Iterator[None]:
    _current.entry, _current.reached = entry, set()
    try:
        yield
    finally:
        _current.entry = None
        if _current.reached and _is_terminal():
            _show("", end="")


def reached(function: Any) -> None:
    """Notes that numba has come to one of the kernels under the entry."""
    global _last_line
    if _current.entry is None:  # a user's own function is calling a kernel
        return
    _current.reached.add(function)
    if _last_line is None:
        _show("ohhell: compiling for this machine, which happens once")
        _last_line = time.monotonic()
    name = _current.entry.__name__.strip("_")
    line = f"ohhell: compiling {name}, {len(_current.reached)}/{len(kernels_under(_current.entry))}"
    if _is_terminal():
        _show(line, end="")
    elif time.monotonic() > _last_line + _SECONDS_A_LINE:
        _show(line)
        _last_line = time.monotonic()


def _is_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def _show(line: str, end: str = "\n") -> None:
    with contextlib.suppress(OSError):
        print("\r\x1b[K" * _is_terminal() + line, end=end, file=sys.stderr, flush=True)
