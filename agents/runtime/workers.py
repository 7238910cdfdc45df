"""The one way to start other processes: new interpreters, the same on every system.

loky starts them, so a script needs no `__main__` guard, and cloudpickle carries their work, so a
class from a notebook will do. A worker has one thread, leaves Ctrl-C to its parent, and never
outlives it. loky's executor is not used: it has no way to talk to a job that is running.
"""

import contextlib
import ctypes
import os
import pickle
import platform
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from multiprocessing import Pipe
from multiprocessing.connection import wait
from typing import Any, TypeAlias, TypeVar

import loky
import loky.backend
import psutil
from cloudpickle import dumps  # type: ignore[attr-defined]

from ohhell_agents.runtime.signals import STOPS
from ohhell_env.errors import OhHellError, in_range
from ohhell_env.ram import free_ram

Result = TypeVar("Result")
Tell: TypeAlias = Callable[[Any], object]  # sends a message from a job to its caller
Job: TypeAlias = Callable[[Tell], Result]

MAX_WORKERS = 60 if sys.platform == "win32" else 256  # Windows waits on few handles at once

_LIBRARIES = "OMP_NUM", "MKL_NUM", "OPENBLAS_NUM", "VECLIB_MAXIMUM"
_ONE_THREAD = {f"{library}_THREADS": "1" for library in _LIBRARIES}
_ONE_AT_A_TIME = threading.Lock()
_PULSE = 0.2  # seconds between looks at a process, whose pipe a child of its own may hold open


class WorkerLostError(OhHellError):
    """A worker's process ended in the middle of a job."""


class UnsendableError(OhHellError):
    """A job cannot be pickled here, or unpickled in a worker."""

    def __str__(self) -> str:
        return f"this work cannot be sent to other processes ({self.args[0]}); use --workers 1"


def worker_count(given: int | None, bytes_each: int = 300_000_000, most: int = MAX_WORKERS) -> int:
    """`given`, checked. For None, as many as the cores, the CPU quota and the memory allow."""
    if given is not None:
        return in_range("workers", given, 1, MAX_WORKERS)
    return max(1, min(most, MAX_WORKERS, int(loky.cpu_count()), free_ram() // bytes_each))


class Pool(contextlib.ExitStack):
    """Up to `size` workers, which start when they are needed. Leaving the block ends them."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size, self._workers, self._busy = size, list[Worker](), False

    def run(self, jobs: Sequence[Job[Result]], hear: Tell = lambda _: None) -> Iterator[Result]:
        """The jobs' results in order. With one worker or one job no process is started.

        Each job is called with a function that passes a message to `hear` in this process.
        The first exception in any job is raised here.
        """
        if min(self.size, len(jobs)) <= 1:
            yield from (job(hear) for job in jobs)
            return
        if self._busy:  # with jobs whose results nobody wants
            self.close()
            self._workers = []
        self._busy, missing = True, min(self.size, len(jobs)) - len(self._workers)
        self._workers += self.enter_context(spawn([_take_jobs] * missing))
        waiting, finished = iter(range(len(jobs))), dict[int, Result]()
        for worker, first in zip(self._workers, waiting, strict=False):
            worker.send((jobs, first))
        for job in range(len(jobs)):
            while job not in finished:
                wait([worker.pipe for worker in self._workers], _PULSE)
                for worker in filter(Worker.poll, self._workers):
                    index, content = worker.receive()
                    if index is None:
                        hear(content)
                        continue
                    finished[index] = content
                    if (following := next(waiting, None)) is not None:
                        worker.send((None, following))
            yield finished.pop(job)
        self._busy = False


def _take_jobs(parent: "Parent") -> None:
    jobs: Sequence[Job[Any]] = ()
    while True:
        new, index = parent.receive()
        jobs = new or jobs
        parent.send((index, jobs[index](lambda message: parent.send((None, message)))))


@contextlib.contextmanager
def spawn(jobs: Sequence[Callable[["Parent"], object]]) -> Iterator[list["Worker"]]:
    """Runs each job in a process of its own, in the background. Leaving the block ends them all."""
    with contextlib.ExitStack() as stack:
        workers = []
        for number in range(len(jobs)):
            with _starting() as safe_path:
                workers.append(Worker(number == 0, safe_path))
                stack.callback(workers[-1].kill)
        for worker, job in zip(workers, jobs, strict=True):
            worker.receive()  # it has started
            worker.send(job)
        yield workers


@contextlib.contextmanager
def _starting() -> Iterator[str]:
    """What a new process must inherit. Gives the caller's own value of PYTHONSAFEPATH.

    With that set, no file in the working folder stands in for a library as Python starts. With the
    signals blocked, the process hears no Ctrl-C before it can ignore it (except the very first,
    where an older Python unblocks them as it starts its resource tracker).
    """
    with _ONE_AT_A_TIME, contextlib.ExitStack() as undo:
        if not (safe_path := os.environ.get("PYTHONSAFEPATH", "")):
            os.environ["PYTHONSAFEPATH"] = "1"
            undo.callback(os.environ.pop, "PYTHONSAFEPATH")
        if sys.platform != "win32":
            usual = signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)
            undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, usual)
        yield safe_path


class Worker:
    """A process of `spawn`. Any call raises what its job raised, or `WorkerLostError`."""

    def __init__(self, speaks: bool, safe_path: str) -> None:
        self.pipe, pipe = Pipe()
        lifeline, self._lifeline = Pipe(duplex=False)
        self._messages: list[Any] = []
        self._process = loky.backend.get_context("loky").Process(
            target=_serve, args=(pipe, lifeline, speaks, safe_path), env=_ONE_THREAD
        )
        with pipe, lifeline:
            self._process.start()

    def send(self, message: object) -> None:
        """Gives a message to the job's `parent.receive()`."""
        try:
            data = dumps(message)
        except Exception as error:
            raise UnsendableError(repr(error)) from error
        try:
            self.pipe.send_bytes(data)
        except OSError:
            while True:  # until the cause is raised
                self.receive()

    def receive(self) -> Any:
        """Waits for the next message from the job's `parent.send`."""
        while not self.poll(_PULSE):
            pass
        return self._messages.pop()

    def poll(self, seconds: float = 0.0) -> bool:
        """Whether a message has come. The job's warnings are raised again here."""
        if self._messages:
            return True
        alive = self._process.is_alive()
        try:
            if not self.pipe.poll(seconds) and alive:
                return False
            data = self.pipe.recv_bytes() if self.pipe.poll() else b""
        except (EOFError, OSError):
            data = b""
        message = pickle.loads(data) if data else self._loss()
        if isinstance(message, Warning):
            warnings.warn(message, stacklevel=1)
        elif isinstance(message, BaseException):
            raise message
        else:
            self._messages.append(message)
        return bool(self._messages)

    def _loss(self) -> WorkerLostError:
        self._process.join(5)
        status = self._process.exitcode or 0
        cause = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        hint = ", as happens when memory runs out; fewer workers need less" if status == -9 else ""
        return WorkerLostError(f"a worker process {cause}{hint}")

    def kill(self) -> None:
        if self._process.is_alive():
            _kill_family(self._process.pid)
        self._process.join()
        self.pipe.close()
        self._lifeline.close()


class Parent:
    """What a job of `spawn` is called with: its end of the pipe to the caller's `Worker`."""

    def __init__(self, pipe: Any) -> None:
        self._pipe, self._sending = pipe, threading.Lock()

    def send(self, message: object) -> None:
        data = dumps(message)
        with self._sending, contextlib.suppress(OSError):  # the parent has gone
            self._pipe.send_bytes(data)

    def receive(self) -> Any:
        try:
            data = self._pipe.recv_bytes()
        except (EOFError, OSError):
            threading.Event().wait()  # for _end_with_parent
        try:
            return pickle.loads(data)
        except Exception as error:
            raise UnsendableError(repr(error)) from error


def _serve(pipe: Any, lifeline: Any, speaks: bool, safe_path: str) -> None:
    """A worker's life."""
    for number in set(STOPS) - {signal.SIGTERM}:  # a terminal sends these to the parent too
        signal.signal(number, signal.SIG_IGN)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPS)
    os.environ["PYTHONSAFEPATH"] = safe_path  # the parent's, for any program that the job starts
    threading.Thread(target=_end_with_parent, args=(lifeline, speaks), daemon=True).start()
    keep_freed_memory()
    if sys.stdout is not None:  # since being killed would lose what a buffer holds
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[union-attr]
    parent = Parent(pipe)
    warnings.showwarning = lambda message, *_, **__: parent.send(_portable(message))
    parent.send("started")
    try:
        parent.receive()(parent)
    except BaseException as error:
        parent.send(_portable(error))
    pipe.close()


def _end_with_parent(lifeline: Any, speaks: bool) -> None:
    parent = os.getppid()
    with contextlib.suppress(OSError):
        while not lifeline.poll(_PULSE) and os.getppid() == parent:
            pass
    if speaks:
        with contextlib.suppress(OSError):
            os.write(2, b"ohhell: the main process was killed, so its workers have stopped\n")
    _kill_family(os.getpid())


def _kill_family(pid: int) -> None:
    """Its children first, such as the programs that play for an opponent."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        for member in [*process.children(recursive=True), process]:
            with contextlib.suppress(psutil.Error):
                member.kill()


def _portable(error: Any) -> Any:
    """The error in a form that survives pickling, with its traceback unless it is a mistake."""
    where = f"In a worker process:\n{''.join(traceback.format_exception(error))}"
    try:
        pickle.loads(dumps(error))
    except Exception:
        error = (UserWarning if isinstance(error, Warning) else RuntimeError)(repr(error))
    if not isinstance(error, OhHellError | Warning):
        error.add_note(where)
    return error


_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's numbers for these options


def keep_freed_memory() -> None:
    """Otherwise each batch's arrays go back to the system, and are slowly faulted in again."""
    if platform.libc_ver()[0] == "glibc":
        for option in (_TRIM_THRESHOLD, _MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 2**28)
