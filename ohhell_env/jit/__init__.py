"""Runs kernels: interpreted while a job is small, and compiled by numba once it proves large.

This file has the modes, and the processes that compile. Nothing in the folder knows of cards.
Libraries that only compiling needs are imported then, so that a small job starts quickly.
"""

import atexit
import contextlib
import functools
import gc
import inspect
import logging
import math
import multiprocessing
import os
import pickle
import pkgutil
import platform
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, TypeAlias

from ohhell_env.errors import OhHellError
from ohhell_env.jit import cache

Mode: TypeAlias = Literal["auto", "large", "background", "compiled", "interpreted"]

# The seconds of interpreting after which a job waits for the compiler.
ALLOWANCES = {"auto": 8, "large": 1, "background": math.inf, "compiled": 0, "interpreted": math.inf}
_MOST_COMPILERS, _BYTES_EACH = 8, 500_000_000
_PATIENCE = 180  # seconds, with a lock whose holder may have been suspended
_IDLE = 3  # seconds that a compiler waits for more work, since starting one takes about two
_PAUSE = 0.5  # seconds between tries at a lock, each of which is costly on some file systems
_MESSAGE = "ohhell: compiling what this job needs, which later jobs will reuse"

_modes: list[str] = []
_threads: list[threading.Thread] = []
queued: dict[str, tuple[cache.Build, threading.Lock]] = {}  # until a compiler has tried them
if sys.platform != "win32":  # a forked process has none of our threads
    os.register_at_fork(after_in_child=queued.clear)


@contextlib.contextmanager
def mode(name: Mode) -> Iterator[None]:
    """Says how this process, in every thread, runs the kernels that it has not yet loaded.

    The environment variable `OHHELL_JIT` sets the default. Results are the same in every mode, and
    all but the last use what is cached. For the rest:

    - `auto` interprets until that has cost 8 seconds, over all the jobs that share the cache. Then
      it waits while every core compiles.
    - `large` starts to compile at once, and waits after a second of interpreting.
    - `background` starts to compile at once, and waits only for a call too long to interpret.
    - `compiled` compiles in this process, and never interprets.
    - `interpreted` always interprets, so a debugger can step into a kernel.

    Inside one of the last two, the first three have no effect.
    """
    _modes.append(name)
    try:
        yield
    finally:
        _modes.pop()


def current_mode() -> str:
    if (default := os.getenv("OHHELL_JIT") or "auto") not in ALLOWANCES:
        raise OhHellError(f"OHHELL_JIT must be one of {', '.join(ALLOWANCES)}, not {default!r}")
    if os.getenv("NUMBA_DISABLE_JIT", "0") not in ("0", ""):
        return "interpreted"
    names = [default, *_modes]
    return ([name for name in names if name in ("compiled", "interpreted")] or names)[-1]


def request(*builds: cache.Build) -> None:
    """Has other processes put kernels into the cache, if it can be written."""
    if folder := cache.writable_folder():
        queued.update({b.name: (b, threading.Lock()) for b in builds if b.name not in queued})
        _threads[:] = [thread for thread in _threads if thread.is_alive()]
        while len(_threads) < min(len(queued), _cores()):
            _threads.append(threading.Thread(target=_drive_compiler, args=[folder], daemon=True))
            _threads[-1].start()


def wait(only: cache.Build | None = None) -> None:
    """Returns once all that is being compiled is done. After two seconds it shows its progress."""
    builds = [build for build, _ in queued.copy().values() if only in (None, build)]
    if not builds or not (folder := cache.writable_folder()):
        return
    # What stands in for a terminal, such as a command's own bar, takes only whole lines.
    draws = "ipykernel" in sys.modules or (sys.stderr is sys.__stderr__ and os.isatty(2))
    total, line, started = sum(build.size for build in builds), "", time.monotonic()
    owner = (multiprocessing.parent_process() or multiprocessing.current_process()).pid
    with contextlib.ExitStack() as stack:
        speaks = _hold(stack, folder / f"{platform.node()}-bar-{owner}")  # for all its workers
        stack.callback(lambda: _draw(" " * len(line) + "\r") if line else None)
        while left := sum(build.size for build in builds if build.name in queued):
            request()  # replaces a compiler that has failed
            time.sleep(0.05)
            if speaks and (seconds := int(time.monotonic() - started)) >= 2:
                bar = f"{_MESSAGE} [{'#' * (15 * (total - left) // total):-<15}] {seconds} s"
                if not draws:
                    announce()
                elif bar != line:
                    _draw(line := bar)


def _draw(line: str) -> None:
    print(end=f"\r{line}", file=sys.stderr, flush=True)


@functools.cache
def announce() -> None:
    logging.getLogger("ohhell").warning(_MESSAGE)


@functools.cache
def _cores() -> int:
    import loky

    from ohhell_env.ram import free_ram

    return max(1, min(int(loky.cpu_count()), _MOST_COMPILERS, free_ram() // _BYTES_EACH))


def _hold(stack: contextlib.ExitStack, path: Path) -> bool:
    """Takes a lock, unless someone has it. Without locks, some work is merely done twice."""
    import filelock

    try:
        stack.enter_context(filelock.FileLock(f"{path}.lock").acquire(blocking=False))
    except (OSError, NotImplementedError) as error:
        return not isinstance(error, filelock.Timeout)
    return True


def _drive_compiler(folder: Path) -> None:
    """Takes the largest kernels first. Jobs that start together share the cores and the work."""
    cores = [folder / f"{platform.node()}-core-{core}" for core in range(_cores())]
    compiler, has_core, started = None, False, time.monotonic()
    last_done = started
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        while queued or time.monotonic() < last_done + _IDLE:
            is_late = time.monotonic() > started + _PATIENCE
            if queued and not has_core:
                has_core = is_late or any(_hold(stack, core) for core in cores)
            for build, turn in sorted(queued.copy().values(), key=lambda job: -job[0].size):
                with contextlib.ExitStack() as claim:
                    if not turn.acquire(blocking=False):
                        continue
                    claim.callback(turn.release)
                    is_ours = has_core and (_hold(claim, folder / build.name) or is_late)
                    if build.read():
                        queued.pop(build.name, None)
                    elif is_ours:
                        claim.callback(queued.pop, build.name, None)
                        compiler = compiler or stack.enter_context(_compiler(folder))
                        compiler(build)
                        last_done = time.monotonic()
                        break
            else:
                time.sleep(_PAUSE if queued else 0.05)


@contextlib.contextmanager
def _compiler(folder: Path) -> Iterator[Any]:
    """A process that compiles. If it fails, our own attempt at the kernel will show why."""

    def compile_there(build: cache.Build) -> None:
        assert process.stdin and process.stdout
        entry = f"{build.entry.__module__}:{build.entry.__qualname__}"
        process.stdin.write(pickle.dumps((entry, build.kinds)))
        if not process.stdout.read(1):
            raise ChildProcessError

    def end() -> None:
        process.kill()
        process.wait()

    with tempfile.TemporaryDirectory(prefix="ohhell-", ignore_cleanup_errors=True) as scratch:
        code = f"import {__name__} as jit; jit._serve({os.getpid()}, {str(folder)!a}, {scratch!a})"
        paths = os.pathsep.join(os.path.abspath(path) for path in sys.path)  # noqa: PTH100
        private = {"PYTHONPATH": paths, "NUMBA_CACHE_DIR": scratch, "TMPDIR": scratch}
        private["MALLOC_TOP_PAD_"] = str(2**26)  # glibc would give LLVM's memory back at each pass
        with subprocess.Popen(
            [sys.executable, "-P", "-c", code],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | private,
            # Out of the reach of Ctrl-C, which the owner may survive.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        ) as process:
            atexit.register(end)
            atexit.register(queued.clear)
            try:
                yield compile_there
            finally:
                end()


def _serve(owner: int, folder: str, scratch: str) -> None:
    """The compiler's side. It answers each kernel with a byte, and ends when its owner does."""
    import psutil

    def watch() -> None:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(owner)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.05)
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)

    threading.Thread(target=watch).start()
    answers, sys.stdout = sys.stdout.fileno(), sys.stderr
    gc.disable()  # numba makes a great many objects, and keeps them
    try:
        while True:
            entry, kinds = pickle.load(sys.stdin.buffer)
            cache.Build(inspect.unwrap(pkgutil.resolve_name(entry)), kinds).load(Path(folder))
            os.write(answers, b".")
    finally:
        os._exit(1)
