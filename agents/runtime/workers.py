"""Runs jobs side by side, in processes of one thread each that never outlive their parent."""

import contextlib
import ctypes
import functools
import math
import multiprocessing
import os
import pickle
import platform
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import cloudpickle
import psutil
import threadpoolctl

from ohhell_env import OhHellError
from ohhell_env.errors import in_range
from ohhell_env.ram import cgroup_folders, free_ram

Result = TypeVar("Result")
Tell: TypeAlias = Callable[[Any], object]  # sends a message from a job to its caller
Job: TypeAlias = Callable[[Tell], Result]

MAX_WORKERS = 256
FORKS = sys.platform == "linux"  # elsewhere the system's own libraries do not survive a fork

_MESSAGE, _RESULT, _FAILURE = range(3)
_STOPS = (signal.SIGINT, signal.SIGTERM)


class WorkerLostError(OhHellError):
    """A worker's process ended in the middle of a job."""


class UnsendableError(OhHellError):
    """Jobs cannot be pickled, as they must be for workers that are not forked."""


def worker_count(given: int | None, bytes_each: int = 300_000_000, most: int = MAX_WORKERS) -> int:
    """`given`, checked. For None, as many as the cores, the CPU quota and the memory allow."""
    if given is not None:
        return in_range("workers", given, 1, MAX_WORKERS)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else psutil.cpu_count() or 1
    return max(1, min(most, cores, *_cpu_quotas(), free_ram() // bytes_each))


def _cpu_quotas() -> Iterator[int]:
    """In cores, for each control group of either version that this process is in."""
    for folder in cgroup_folders("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with contextlib.suppress(OSError, ValueError):  # no such group, or "max"
                text = " ".join(Path(folder, name).read_text() for name in names)
                quota, period = map(int, text.split())
                if quota > 0:
                    yield math.floor(quota / period + 0.5)


@contextlib.contextmanager
def share_out(
    jobs: Sequence[Job[Result]],
    workers: int,
    on_message: Tell = lambda _: None,
    *,
    fork: bool = FORKS,
) -> Iterator[Iterator[Result]]:
    """Gives the jobs' results in order. Leaving the block, in any way, ends every worker.

    Each job is called with a function that passes a message to `on_message` in this process. The
    first exception in any job is raised here. With one worker or one job no process is started.

    A forked worker inherits the jobs and all compiled code, so compile first. Without `fork`, as a
    GPU needs, the jobs are pickled. Results and messages always are. Workers ignore Ctrl-C.
    """
    if min(workers, len(jobs)) <= 1:
        yield (job(on_message) for job in jobs)
        return
    with start_workers(jobs, workers, on_message, fork=fork) as started:
        yield iter(started)


class Workers:
    """Processes at work. Iterating gives their jobs' results in order."""

    def __init__(self, processes: dict[Connection, Any], jobs: int, on_message: Tell) -> None:
        self._processes, self._jobs, self._on_message = processes, jobs, on_message
        self._running = {connection: job for job, connection in enumerate(processes)}
        self._waiting, self._finished = iter(range(len(processes), jobs)), dict[int, Any]()

    def __iter__(self) -> Iterator[Any]:
        for job in range(self._jobs):
            while job not in self._finished:
                self.listen()
            yield self._finished.pop(job)

    def listen(self, seconds: float = 1.0) -> None:
        """Waits up to `seconds` for news: passes on messages, and raises a failure or a death."""
        ready = wait(list(self._running), seconds)
        for connection in list(self._running):
            process = self._processes[connection]
            # A dead worker's pipe stays open if a child of its own holds it.
            if connection not in ready and process.is_alive():
                continue
            kind, content = _receive(connection, process)
            if kind == _FAILURE:
                raise content
            if kind == _MESSAGE:
                self._on_message(content)
                continue
            self._finished[self._running.pop(connection)] = content
            if (following := next(self._waiting, None)) is not None:
                self._running[connection] = following
                with contextlib.suppress(OSError):  # the next look finds it dead
                    connection.send(following)


@contextlib.contextmanager
def start_workers(
    jobs: Sequence[Job[Any]],
    workers: int,
    on_message: Tell = lambda _: None,
    *,
    fork: bool = FORKS,
) -> Iterator[Workers]:
    """`share_out`, but always in other processes, which are at work when the block begins."""
    context: Any = multiprocessing.get_context("fork" if fork else "spawn")
    sent, processes = jobs if fork else _pickled(jobs), dict[Connection, Any]()
    try:
        for number in range(min(workers, len(jobs))):
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(sent, number, theirs))
            with theirs, _starting():
                process.start()
                processes[ours] = process
        yield Workers(processes, len(jobs), on_message)
    finally:
        for process in processes.values():
            process.kill()
        for connection, process in processes.items():
            process.join()
            connection.close()


def _pickled(jobs: Sequence[Job[Any]]) -> bytes:
    """Python's own pickle would refuse closures, and the classes of a notebook."""
    try:
        return bytes(cloudpickle.dumps(jobs))  # type: ignore[attr-defined]
    except Exception as error:
        raise UnsendableError(
            f"this work cannot be sent to other processes ({error}); use --workers 1"
        ) from error


@contextlib.contextmanager
def _starting() -> Iterator[None]:
    """Holds signals back until the new process has its own handlers."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)  # see _settle
        yield


def _receive(connection: Connection, process: Any) -> Any:
    with contextlib.suppress(EOFError, OSError):
        if connection.poll():
            return pickle.loads(connection.recv_bytes())
    process.join(5)
    status = process.exitcode or 0
    cause = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
    hint = ", as happens when memory runs out; fewer workers need less" if status == -9 else ""
    raise WorkerLostError(f"a worker process {cause}{hint}")


def _serve(jobs: Any, job: int, connection: Connection) -> None:
    """A worker's life: the job of its own number, and then whichever it is sent."""
    _settle(speaks=job == 0)

    def send(kind: int, content: Any) -> None:
        data = pickle.dumps((kind, content))
        with contextlib.suppress(OSError):  # the parent has gone
            connection.send_bytes(data)

    while True:
        try:
            jobs = pickle.loads(jobs) if isinstance(jobs, bytes) else jobs
            send(_RESULT, jobs[job](functools.partial(send, _MESSAGE)))
        except BaseException as error:
            send(_FAILURE, _portable(error))
        try:
            job = connection.recv()
        except (EOFError, OSError):
            threading.Event().wait()  # for _end_with_parent


def _settle(speaks: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPS)
    # The parent's other threads are gone, and a progress bar's may have held the streams' locks.
    sys.stdout, sys.stderr = (
        open(number, "w", 1, errors="backslashreplace", closefd=False)  # noqa: SIM115
        for number in (1, 2)
    )
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
    # A library that is loaded has read those variables already.
    threadpoolctl.threadpool_limits(1)  # type: ignore[no-untyped-call]
    keep_freed_memory()
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    threading.Thread(target=_end_with_parent, args=(speaks,), daemon=True).start()


def _end_with_parent(speaks: bool) -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    if speaks:
        with contextlib.suppress(OSError):
            os.write(2, b"ohhell: the main process was killed, so its workers have stopped\n")
    os._exit(1)


def _portable(error: BaseException) -> BaseException:
    """The error in a form that survives pickling, with its traceback unless it is a mistake."""
    where = f"In a worker process:\n{''.join(traceback.format_exception(error))}"
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(repr(error))
    if not isinstance(error, OhHellError):
        error.add_note(where)
    return error


_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's numbers for these options


def keep_freed_memory() -> None:
    """Otherwise each batch's arrays go back to the system, and are slowly faulted in again."""
    if platform.libc_ver()[0] == "glibc":
        for option in (_TRIM_THRESHOLD, _MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 2**28)
