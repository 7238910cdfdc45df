"""An outside program that answers each line of its input with one line."""

import collections
import contextlib
import os
import queue
import shlex
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Iterator, Sequence
from functools import partial
from typing import IO

from ohhell_env import OhHellError
from ohhell_env.errors import as_amount, printable

PATIENCE, PATIENCE_VARIABLE = 60.0, "OHHELL_MOVE_SECONDS"
MAX_REPLY = 65_536  # bytes

_ERRORS_KEPT = 2000  # bytes
_GRACE = 1.0  # seconds to exit, once its input has ended

_running: weakref.WeakValueDictionary[tuple[int, str], "Program"] = weakref.WeakValueDictionary()
_keepers: list[list["Program"]] = []


class ProgramError(Exception):
    """What a program did in place of answering."""


class Program:
    """A process, which ends when this object goes, on `close()`, or with our own process."""

    def __init__(self, command: str) -> None:
        self._patience = _patience()
        try:
            if not (words := shlex.split(command)):
                raise ValueError("there is no command")
            pipe = subprocess.PIPE
            # In a session of its own, it is spared our Ctrl-C, and its children can be found.
            process = subprocess.Popen(
                words, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise OhHellError(f"cannot start the program {command!r}: {reason}") from None
        assert process.stdin and process.stderr
        self.lock, self._owed = threading.Lock(), threading.Semaphore(0)
        self._requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[bytes | ProgramError] = queue.SimpleQueue()
        self._errors: collections.deque[int] = collections.deque(maxlen=_ERRORS_KEPT)
        # None of the threads holds this object, or it would never go.
        jobs = (
            partial(_write, process.stdin, self._requests),
            partial(_read, process, self._owed, self._replies),
            partial(_keep_the_end, process.stderr, self._errors),
        )
        threads = [threading.Thread(target=job, daemon=True) for job in jobs]
        self.close = weakref.finalize(self, _end, process, self._requests, threads, os.getpid())
        for thread in threads:
            thread.start()

    def send(self, lines: Sequence[bytes]) -> None:
        """Sends them all, without waiting for a reply."""
        self._owed.release(len(lines))
        self._requests.put(b"".join(lines))

    def reply(self) -> bytes:
        try:
            reply = self._replies.get(timeout=self._patience)
        except queue.Empty:
            raise ProgramError(
                f"gave no answer in {self._patience:g} seconds (it must flush each line, and "
                f"{PATIENCE_VARIABLE} sets the limit)"
            ) from None
        if isinstance(reply, ProgramError):
            raise reply
        return reply

    def last_errors(self) -> str:
        """The end of its standard error, as lines that are safe to print."""
        text = bytes(self._errors.copy()).decode(errors="replace")
        return "\n".join(f"  {printable(line)}" for line in text.strip().splitlines()[-10:])


def program_for(command: str) -> Program:
    """The one live process of `command`, which is started if there is none."""
    key = os.getpid(), command  # a forked process must not share its parent's
    if (program := _running.get(key)) is None or not program.close.alive:
        program = _running[key] = Program(command)
        for kept in _keepers:
            kept.append(program)
    return program


@contextlib.contextmanager
def programs_kept() -> Iterator[None]:
    """Keeps every program that starts meanwhile for the whole block, and ends it then."""
    kept: list[Program] = []
    _keepers.append(kept)
    try:
        yield
    finally:
        _keepers.pop()
        for program in kept:
            program.close()


def _patience() -> float:
    given = os.environ.get(PATIENCE_VARIABLE, PATIENCE)
    with contextlib.suppress(ValueError):
        given = float(given)
    return as_amount(PATIENCE_VARIABLE, given, high=1e6, zero=False)


def _write(pipe: IO[bytes], requests: queue.SimpleQueue[bytes]) -> None:
    with contextlib.suppress(OSError), pipe:  # the reader tells of a program that has gone
        while lines := requests.get():
            pipe.write(lines)
            pipe.flush()


def _read(
    process: subprocess.Popen[bytes],
    owed: threading.Semaphore,
    replies: queue.SimpleQueue[bytes | ProgramError],
) -> None:
    assert process.stdout is not None
    with process.stdout as pipe:
        while 0 < len(line := pipe.readline(MAX_REPLY + 1)) <= MAX_REPLY:
            if not owed.acquire(blocking=False):
                break
            replies.put(line)
        if len(line) > MAX_REPLY:
            fault = f"wrote a line of over {MAX_REPLY:,} bytes"
        elif line:
            fault = f"wrote a line too many, {line[:80].decode(errors='replace')!r}"
        else:
            fault = "closed its standard output"
            with contextlib.suppress(subprocess.TimeoutExpired):
                fault = f"exited with status {process.wait(_GRACE)}"
        replies.put(ProgramError(fault))
        while pipe.read(2**16):  # or its last errors would be about a broken pipe
            pass


def _keep_the_end(pipe: IO[bytes], errors: collections.deque[int]) -> None:
    with pipe:
        while chunk := os.read(pipe.fileno(), 2**16):
            errors.extend(chunk[-_ERRORS_KEPT:])


def _end(
    process: subprocess.Popen[bytes],
    requests: queue.SimpleQueue[bytes],
    threads: Sequence[threading.Thread],
    owner: int,
) -> None:
    if os.getpid() != owner:
        return
    try:
        requests.put(b"")
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE)
    finally:
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
    for thread in set(threads) - {threading.current_thread()}:
        thread.join(_GRACE)
