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
    shown: bool


_current = _Compilation()
_last_line: float | None = None


@contextlib.contextmanager
def compiling(entry: Any) -> Iterator[None]:
    _current.entry, _current.reached, _current.shown = entry, set(), False
    try:
        yield
    finally:
        _current.entry = None
        if _current.shown and _is_terminal():
            _print("", end="")


def reached(function: Any) -> None:
    """Notes that numba has come to one of the kernels under the entry."""
    if (entry := _current.entry) is not None:  # else a user's own function is calling a kernel
        _current.reached.add(function)
        show(f"{entry.__name__}, {len(_current.reached)}/{len(kernels_under(entry))}")


def show(news: str) -> None:
    global _last_line
    if _last_line is None:
        _print("ohhell: compiling for this machine, which happens once")
        _last_line = time.monotonic()
    if _is_terminal() or time.monotonic() > _last_line + _SECONDS_A_LINE:
        _print(f"ohhell: compiling {news.lstrip('_')}", end="" if _is_terminal() else "\n")
        _current.shown, _last_line = True, time.monotonic()


def _is_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def _print(line: str, end: str = "\n") -> None:
    if sys.stderr is None:
        return
    with contextlib.suppress(OSError):
        print("\r\x1b[K" * _is_terminal() + line, end=end, file=sys.stderr, flush=True)
