"""Requests to stop: Ctrl-C, `kill`, a scheduler's time limit, or a terminal that was closed."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator

STOPS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]
_ECHO = 1.0  # seconds; a closing terminal and `timeout` each send their signal twice


@contextlib.contextmanager
def handle_stops(on_first: Callable[[], object] | None = None) -> Iterator[None]:
    """Within the block, SIGTERM and SIGHUP raise `KeyboardInterrupt`, as Ctrl-C does.

    With `on_first`, the first request calls that instead, so that the work can end in good order,
    and the second raises. A signal that the process ignores, as under `nohup`, stays ignored.
    Outside the main thread nothing changes.
    """
    first: float | None = None

    def stop(number: int, _: object) -> None:
        nonlocal first
        if first is None:
            first = time.monotonic()
            if on_first is None:
                raise KeyboardInterrupt
            on_first()
        elif number == signal.SIGINT or time.monotonic() > first + _ECHO:
            raise KeyboardInterrupt

    with contextlib.ExitStack() as undo:
        for number in STOPS if threading.current_thread() is threading.main_thread() else ():
            if (usual := signal.getsignal(number)) not in (signal.SIG_IGN, None):
                undo.callback(signal.signal, number, usual)
                signal.signal(number, stop)
        yield
