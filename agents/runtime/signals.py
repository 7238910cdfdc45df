"""Requests to stop: Ctrl-C, `kill`, a scheduler's time limit, or a terminal that was closed."""

import contextlib
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator

STOPS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]
_ECHO = 1.0  # seconds; a closing terminal and `timeout` each send their signal twice
_GRACE = 2.0  # seconds that a command still has after a second Ctrl-C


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
        if signal.Signals(number).name == "SIGHUP":
            _leave_terminal()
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


def _leave_terminal() -> None:
    """Printing to a closed terminal raises, which would cut short the saving of the work."""
    for stream in (1, 2):
        try:
            os.write(stream, b"")
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


@contextlib.contextmanager
def exit_if_stuck(status: int) -> Iterator[None]:
    """For a command: soon after a second Ctrl-C the process ends, whatever it is doing.

    A user's code may catch `KeyboardInterrupt`, or wait in a library where Python cannot raise it.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    reader, writer = socket.socketpair()

    def watch() -> None:
        heard = b""
        with reader:
            while numbers := reader.recv(64):
                if (heard := heard + numbers).count(signal.SIGINT) > 1 and not over.wait(_GRACE):
                    os._exit(status)

    over = threading.Event()
    threading.Thread(target=watch, daemon=True).start()
    with writer:
        writer.setblocking(False)
        usual = signal.set_wakeup_fd(writer.fileno())
        try:
            yield
        finally:
            signal.set_wakeup_fd(usual)
            over.set()
