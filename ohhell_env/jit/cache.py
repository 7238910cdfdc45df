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
import logging
import os
import secrets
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

from ohhell_env.jit.callees import globals_of, kernels_under

_FOLDER = "ohhell-kernels"
_KEPT_SECONDS = 30 * 24 * 3600  # since the last use

_config: Any = numba.config  # numba creates its attributes at run time
_config_lock = threading.RLock()


def compile_cached(entry: Any, signature: tuple[Any, ...]) -> Any:
    """The machine code of the kernel `entry` for one signature."""
    function, archives = entry.__wrapped__, _archives(entry)
    if not (found := next(filter(None, map(_read, archives)), {})):
        _announce()
    try:
        with tempfile.TemporaryDirectory(prefix="ohhell-") as scratch:
            with _numba_cache_in(scratch):
                dispatcher = numba.njit(cache=True, **entry.options)(function)
            # Numba names this after the source's folder, which the archive must not depend on.
            folder = Path(dispatcher.stats.cache_path)
            for name, content in found.items():
                (folder / Path(name).name).write_bytes(content)
            compiled = _machine_code(dispatcher, signature)
            if (files := {path.name: path.read_bytes() for path in folder.iterdir()}) != found:
                any(_write(archive, files) for archive in archives)
            return compiled
    except (OSError, RuntimeError):  # no room for the private folder, or no source file
        return _machine_code(numba.njit(**entry.options)(function), signature)


def _machine_code(dispatcher: Any, signature: tuple[Any, ...]) -> Any:
    """Numba turns Ctrl-C into a SystemError if the result is a tuple, so this turns it back."""
    compiled = dispatcher.compile(signature)

    def call(*arguments: Any) -> Any:
        try:
            return compiled(*arguments)
        except SystemError as error:
            cause: BaseException = error
            while cause.__cause__:
                cause = cause.__cause__
        raise cause

    result = dispatcher.nopython_signatures[0].return_type
    return call if isinstance(result, numba.types.BaseTuple) else compiled


@functools.cache
def _announce() -> None:
    logging.getLogger("ohhell").warning("ohhell: compiling for this machine, which happens once")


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
    settings = numba.__version__, _config.BOUNDSCHECK, int(_config.OPT), _config.LOOP_VECTORIZE
    facts = (
        settings,
        Path(inspect.getfile(entry.__wrapped__)).read_bytes(),
        list(map(_describe, values)),
    )
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _describe(value: Any) -> Any:
    if inspect.isfunction(inspect.unwrap(value)):  # a kernel or an intrinsic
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
def _numba_cache_in(folder: str) -> Iterator[None]:
    with _config_lock:
        usual, _config.CACHE_DIR = _config.CACHE_DIR, folder
        try:
            yield
        finally:
            _config.CACHE_DIR = usual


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
