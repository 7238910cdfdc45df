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
import time
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import IO, Any

import psutil

from ohhell_env import OhHellError
from ohhell_env.errors import as_amount, printable

PATIENCE, PATIENCE_VARIABLE = 60.0, "OHHELL_MOVE_SECONDS"
MAX_REPLY = 65_536  # bytes

_ERRORS_KEPT = 2000  # bytes
_GRACE = 1.0  # seconds to exit, once its input has ended

_LOOK = 0.1  # seconds between looks at whether it lives, since its children may hold its pipes
# This leads the program's process group. Its input ends when we do, however we die.
_GUARD = f"import os, time; os.read(0, 1); time.sleep({_GRACE}); os.killpg(0, 9)"


class ProgramError(Exception):
    """What a program did in place of answering."""


class Program:
    """A process. It ends with its children when this object goes, on `close()`, or when we end."""

    def __init__(self, command: str) -> None:
        self._patience, self._owner = _patience(), os.getpid()
        try:
            with contextlib.ExitStack() as on_failure:
                words, pipe = _words_of(command), subprocess.PIPE
                group = _new_group(on_failure)  # which is spared our Ctrl-C
                process = subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=pipe, **group)
                self._process, kill_group = process, on_failure.pop_all().close
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise OhHellError(f"cannot start the program {command!r}: {reason}") from None
        assert process.stdin and process.stderr
        self.lock, self._owed = threading.Lock(), collections.deque[str]()  # lines to be answered
        self._requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._replies: collections.deque[bytes | ProgramError] = collections.deque()
        self._done: queue.SimpleQueue[None] = queue.SimpleQueue()  # it has no more to say for now
        self._errors: collections.deque[int] = collections.deque(maxlen=_ERRORS_KEPT)
        # None of the threads holds this object, or it would never go.
        jobs = (
            partial(_write, process.stdin, self._requests),
            partial(_read, process, self._owed, self._replies, self._done),
            partial(_keep_the_end, process.stderr, self._errors),
        )
        threads = [threading.Thread(target=job, daemon=True) for job in jobs]
        ending = process, kill_group, self._requests, threads, self._owner
        self.close = weakref.finalize(self, _end, *ending)
        for thread in threads:
            thread.start()

    def is_open(self) -> bool:
        """A forked process must not share its parent's."""
        return self.close.alive and self._owner == os.getpid()

    def send(self, lines: Sequence[str]) -> None:
        """Sends them all, without waiting for a reply."""
        self._owed.extend(lines)
        self._requests.put("".join(lines).encode())

    def reply(self) -> bytes:
        deadline, status = time.monotonic() + self._patience, None
        while not self._replies:
            if status is not None:  # and its last lines have had time to come
                raise ProgramError(f"exited with status {status}")
            if (status := self._process.poll()) is None and time.monotonic() > deadline:
                raise ProgramError(
                    f"gave no answer in {self._patience:g} seconds (it must flush each line, and "
                    f"{PATIENCE_VARIABLE} sets the limit)"
                )
            # Being woken for each line would cost as much as writing its position.
            with contextlib.suppress(queue.Empty):
                self._done.get(timeout=_LOOK if status is None else _GRACE)
        if isinstance(reply := self._replies.popleft(), ProgramError):
            raise reply
        return reply

    def last_errors(self) -> str:
        """The end of its standard error, as lines that are safe to print."""
        text = bytes(self._errors.copy()).decode(errors="replace")
        return "\n".join(f"  {printable(line)}" for line in text.strip().splitlines()[-10:])


def _words_of(command: str) -> list[str]:
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters = True, ""
    words.escape = "" if sys.platform == "win32" else "\\"  # there it parts a path's folders
    if not (found := list(words)):
        raise ValueError("there is no command")
    return found


def _new_group(ending: contextlib.ExitStack) -> dict[str, Any]:
    """`Popen`'s keywords for joining a new process group, which `ending` kills."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    words, nowhere = [sys.executable, "-I", "-S", "-c", _GUARD], subprocess.DEVNULL
    guard = subprocess.Popen(
        words, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, process_group=0
    )

    def kill() -> None:
        with guard, contextlib.suppress(OSError):
            os.killpg(guard.pid, signal.SIGKILL)

    ending.callback(kill)
    return {"process_group": guard.pid}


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
    owed: collections.deque[str],
    replies: collections.deque[bytes | ProgramError],
    done: queue.SimpleQueue[None],
) -> None:
    assert process.stdout is not None
    with process.stdout as pipe:
        while 0 < len(line := pipe.readline(MAX_REPLY + 1)) <= MAX_REPLY and owed:
            owed.popleft()
            replies.append(line)
            if not owed:
                done.put(None)
        if len(line) > MAX_REPLY:
            fault = f"wrote a line of over {MAX_REPLY:,} bytes"
        elif line:
            fault = f"wrote a line too many, {line[:80].decode(errors='replace')!r}"
        else:
            fault = "closed its standard output"
            with contextlib.suppress(subprocess.TimeoutExpired):
                fault = f"exited with status {process.wait(_GRACE)}"
        replies.append(ProgramError(fault))
        done.put(None)
        while pipe.read(2**16):  # or its last errors would be about a broken pipe
            pass


def _keep_the_end(pipe: IO[bytes], errors: collections.deque[int]) -> None:
    with pipe:
        while chunk := os.read(pipe.fileno(), 2**16):
            errors.extend(chunk[-_ERRORS_KEPT:])


def _end(
    process: subprocess.Popen[bytes],
    kill_group: Callable[[], None],
    requests: queue.SimpleQueue[bytes],
    threads: Sequence[threading.Thread],
    owner: int,
) -> None:
    if os.getpid() != owner:
        return
    children: list[Any] = []  # Windows cannot kill a group, and elsewhere a child can leave it
    try:
        with contextlib.suppress(psutil.Error):
            if process.poll() is None:
                children = psutil.Process(process.pid).children(recursive=True)
        requests.put(b"")
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE)
    finally:
        kill_group()
        for each in [*children, process]:
            with contextlib.suppress(psutil.Error):
                each.kill()
        process.wait()
    for thread in set(threads) - {threading.current_thread()}:
        thread.join(_GRACE)
