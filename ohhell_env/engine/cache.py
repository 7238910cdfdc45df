"""Keeps compiled kernels between runs.

Numba's own cache misses an edit to a callee in another file, trusts damaged files, and can mix up
the entries of two machines that write at once. So numba only ever sees a private folder. That is
kept as one zip file for each kernel, which is replaced atomically and has checksums, and whose name
is a hash of all that the kernel was built from. Whatever goes wrong with it, the kernel compiles.
"""

import contextlib
import functools
import hashlib
import inspect
import os
import secrets
import shutil
import tempfile
import threading
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs

from ohhell_env.engine import progress
from ohhell_env.engine.callees import globals_of, kernels_under

_FOLDER = "ohhell-kernels"
_KEPT_SECONDS = 30 * 24 * 3600  # since the last use
_PATIENCE = 120  # seconds

_config: Any = numba.config  # numba creates its attributes at run time
_config_lock = threading.RLock()


def compile_cached(entry: Any, signature: tuple[Any, ...]) -> Any:
    """The machine code of the kernel `entry` for one signature."""
    function, archives = entry.__wrapped__, _archives(entry)
    try:
        with contextlib.ExitStack() as stack:
            if not (found := _read_any(archives)):
                stack.enter_context(_turn_to_compile(entry, archives))
                found = _read_any(archives)
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ohhell-")))
            for path, content in found.items():
                (scratch / path).parent.mkdir(exist_ok=True)
                (scratch / path).write_bytes(content)
            with _numba_cache_in(scratch):
                dispatcher = numba.njit(cache=True, **entry.options)(function)
            compiled = dispatcher.compile(signature)
            if (files := _files_in(scratch)) != found:
                any(_write(archive, files) for archive in archives)
            return compiled
    except (OSError, RuntimeError):  # no room for the private folder, or no source file
        return numba.njit(**entry.options)(function).compile(signature)


def lacks(entry: Any) -> bool:
    return not any(map(os.path.exists, _archives(entry)))


def _archives(entry: Any) -> list[Path]:
    return [Path(home, _FOLDER, f"{entry.__name__}-{_fingerprint(entry)}.zip") for home in _homes()]


def _homes() -> list[str]:
    """The user's choice if it can be written, or else beside the code or among their caches."""
    chosen = [_config.CACHE_DIR] if _config.CACHE_DIR else []
    for home in chosen:
        with contextlib.suppress(OSError):
            Path(home).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=home).close()
            return chosen
    usual = [str(Path(__file__).with_name("__pycache__")), platformdirs.user_cache_dir("ohhell")]
    return chosen + list(filter(os.path.isabs, usual))


@functools.cache
def _fingerprint(entry: Any) -> str:
    """Covers every kernel that `entry` reaches, and their constants. Numba adds types and CPU."""
    values = [entry, *(value for kernel in kernels_under(entry) for value in globals_of(kernel))]
    facts = numba.__version__, _config.BOUNDSCHECK, entry.__module__, list(map(_describe, values))
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _describe(value: Any) -> Any:
    if inspect.isfunction(value):
        options = getattr(value, "options", {})
        return _describe(inspect.unwrap(value).__code__), list(map(_describe, options.values()))
    if inspect.iscode(value):
        return value.co_code, value.co_names, list(map(_describe, value.co_consts))
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, set | frozenset):
        return sorted(value)
    return getattr(value, "__name__", value), getattr(value, "_fields", None)


@contextlib.contextmanager
def _turn_to_compile(entry: Any, archives: list[Path]) -> Iterator[None]:
    """Waits while another process compiles the same kernel, though not for one that is stuck."""
    import filelock

    with contextlib.ExitStack() as held:
        for archive in archives:
            lock = filelock.FileLock(archive.with_suffix(".lock"))
            with contextlib.suppress(OSError, NotImplementedError):  # no locks can be had here
                for seconds in range(1, _PATIENCE):
                    with contextlib.suppress(filelock.Timeout):
                        held.enter_context(lock.acquire(timeout=1))
                        break
                    progress.show(f"{entry.__name__} on another core, {seconds} s")
                break
        yield


@contextlib.contextmanager
def _numba_cache_in(folder: Path) -> Iterator[None]:
    with _config_lock:
        usual, _config.CACHE_DIR = _config.CACHE_DIR, str(folder)
        try:
            yield
        finally:
            _config.CACHE_DIR = usual


def _files_in(folder: Path) -> dict[str, bytes]:
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.glob("*/*")}


def _read_any(archives: list[Path]) -> dict[str, bytes]:
    return next(filter(None, map(_read, archives)), {})


def _read(archive: Path) -> dict[str, bytes]:
    """Nothing for an archive that is missing or damaged."""
    try:
        with zipfile.ZipFile(archive) as packed:
            files = {name: packed.read(name) for name in packed.namelist()}
    except Exception:  # zipfile has a dozen ways to report damage
        return {}
    with contextlib.suppress(OSError):
        os.utime(archive)
    return files


def _write(archive: Path, files: dict[str, bytes]) -> bool:
    partial = archive.with_suffix(f".{secrets.token_hex(8)}")
    try:
        archive.parent.mkdir(parents=True, exist_ok=True)
        _remove_old(archive.parent)
        with zipfile.ZipFile(partial, "w") as packed:
            for name, content in files.items():
                packed.writestr(name, content)
        partial.replace(archive)
    except OSError:
        with contextlib.suppress(OSError):
            partial.unlink()
        return False
    return True


def _remove_old(folder: Path) -> None:
    for path in folder.iterdir():
        with contextlib.suppress(OSError):
            if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                path.unlink()
    for released in folder.parent.glob("kernels-" + "[0-9a-f]" * 16):  # as version 0.1 kept them
        shutil.rmtree(released, ignore_errors=True)
