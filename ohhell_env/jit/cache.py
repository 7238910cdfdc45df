"""Has numba compile a kernel, and keeps the machine code between runs.

Numba's own cache misses an edit to a callee in another file, trusts damaged files, and can mix up
the entries of two machines that write at once. So numba only ever sees a private folder. That is
kept as one zip file for each kernel, which is replaced atomically and has checksums, and whose name
is a hash of all that the code was built from and for. Whatever goes wrong, the kernel compiles.

Numba is imported only to compile or to load, since a small job is over in less time than that.
"""

import contextlib
import functools
import hashlib
import importlib.metadata
import inspect
import os
import secrets
import shutil
import sys
import tempfile
import time
import types
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import llvmlite.binding as llvm
import numpy as np
import platformdirs

Function: TypeAlias = Callable[..., Any]
Kinds: TypeAlias = tuple[Any, ...]  # `kind_of` each argument

_FOLDER = "ohhell-kernels"
_KEPT_SECONDS = 30 * 24 * 3600  # since the last use
_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "ENABLE_AVX")
# A callee would inherit `fastmath` from its caller, unless it is told.
_OPTIONS = {"nogil": True, "error_model": "numpy", "forceinline": True, "fastmath": False}


class Build:
    """The machine code of the kernel `entry`, for one kind of arguments on this kind of machine."""

    def __init__(self, entry: Any, kinds: Kinds) -> None:
        self.entry, self.kinds, kernels = entry, kinds, kernels_under(entry)
        self.size = _size(kernels)
        values = [entry, *(value for kernel in kernels for value in globals_of(kernel).values())]
        place = entry.__module__, entry.__code__.co_firstlineno  # numba names its files after it
        settings = _OPTIONS, [os.getenv(f"NUMBA_{name}") for name in _SETTINGS]
        facts = _toolchain(), processor(), settings, place, kinds, list(map(_describe, values))
        self.name = f"{entry.__name__}-{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}.zip"

    def read(self) -> dict[str, bytes]:
        """Numba's files, or none if the archive is missing or damaged."""
        for archive in (folder / self.name for folder in _folders()):
            # zipfile has a dozen ways to report damage.
            with contextlib.suppress(Exception), zipfile.ZipFile(archive) as packed:
                with contextlib.suppress(OSError):
                    os.utime(archive)
                return {name: packed.read(name) for name in packed.namelist()}
        return {}

    def load(self, folder: Path | None) -> Function:
        """If it has to be compiled, it is kept in `folder`."""
        found = self.read()
        try:
            code, files = _compile(self.entry, self.kinds, found)
        except Exception:  # as when the files name a callee's module, and that has been renamed
            if not found:
                raise
            code, files = _compile(self.entry, self.kinds, {})
        if folder and files and files != found:
            _write(folder / self.name, files)
        returns = self.entry.__annotations__.get("return", tuple)
        return code if returns in (None, bool, int) else functools.partial(_interruptible, code)


def _interruptible(code: Function, *arguments: Any) -> Any:
    """Numba turns Ctrl-C into a SystemError if the result is a tuple, so this turns it back."""
    try:
        return code(*arguments)
    except SystemError as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
    raise cause


def is_kernel(value: Any) -> bool:
    return inspect.isfunction(value) and hasattr(value, "options")


def globals_of(function: Any) -> dict[str, Any]:
    """What a kernel names outside itself, with each kernel among that as it was written."""
    scope = function.__globals__
    values = {name: scope[name] for name in function.__code__.co_names if name in scope}
    return {name: inspect.unwrap(v) if is_kernel(v) else v for name, v in values.items()}


def kernels_under(entry: Function) -> list[Any]:
    """`entry`, and every kernel that it calls, however indirectly."""
    found = [entry]
    for kernel in found:
        found += [v for v in globals_of(kernel).values() if is_kernel(v) and v not in found]
    return found


def _size(kernels: list[Any]) -> int:
    return sum(len(kernel.__code__.co_code) for kernel in kernels)


def kind_of(value: Any) -> Any:
    """Tells apart what needs other machine code, in a fraction of the time of `numba.typeof`."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        return value.dtype, value.ndim, flags.c_contiguous, flags.writeable
    if isinstance(value, tuple):
        return type(value), *map(kind_of, value)
    if isinstance(value, np.void):
        return (value.dtype,)
    if type(value) in (int, np.int64):
        return np.uint64 if value >= 2**63 else int
    return type(value)


def _example_of(kind: Any) -> Any:
    match kind:
        case (np.dtype() as dtype, dimensions, is_contiguous, is_writeable):
            array = np.zeros((3,) * dimensions, dtype)
            array.flags.writeable = is_writeable
            return array if is_contiguous else array[::2]
        case (np.dtype() as dtype,):
            return np.zeros(1, dtype)[0]
        case (container, *parts):
            return tuple.__new__(container, map(_example_of, parts))
    return kind()


def processor() -> tuple[str, str]:
    """The name and the features of the CPU that numba compiles for."""
    name = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
    features = "" if name == "generic" else None
    with contextlib.suppress(RuntimeError):  # LLVM cannot list them on every system
        features = llvm.get_host_cpu_features().flatten() if features is None else features
    return name, os.environ.get("NUMBA_CPU_FEATURES", features or "")


@functools.cache
def _toolchain() -> tuple[Any, ...]:
    return sys.version_info[:2], importlib.metadata.version("numba"), llvm.get_process_triple()


def _describe(value: Any) -> Any:
    if inspect.isfunction(value):
        options = getattr(value, "options", {})
        return _describe(value.__code__), list(options), list(map(_describe, options.values()))
    if inspect.iscode(value):
        return value.co_code, value.co_names, list(map(_describe, value.co_consts))
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, set | frozenset):
        return sorted(value)
    return getattr(value, "__name__", value), getattr(value, "_fields", None)


def _folders() -> list[Path]:
    """The user's choice if it can be written, or else beside the code or among their caches."""
    chosen = [Path(home, _FOLDER).absolute() for home in [os.getenv("NUMBA_CACHE_DIR")] if home]
    usual = [Path(__file__).with_name("__pycache__"), platformdirs.user_cache_path("ohhell")]
    if chosen and _is_writable(chosen[0]):
        return chosen
    return chosen + [home / _FOLDER for home in usual if home.is_absolute()]


def writable_folder() -> Path | None:
    return next(filter(_is_writable, _folders()), None)


@functools.cache
def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (trial := folder / secrets.token_hex(8)).touch()  # tempfile would try for ever on Windows
        trial.unlink()
    except OSError:
        return False
    return True


def _write(archive: Path, files: dict[str, bytes]) -> None:
    partial = archive.with_suffix(f".{secrets.token_hex(8)}")
    with contextlib.suppress(OSError), contextlib.ExitStack() as cleanup:
        cleanup.callback(partial.unlink, missing_ok=True)
        archive.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(partial, "w") as packed:
            for name, content in files.items():
                packed.writestr(name, content)
        partial.replace(archive)
        for path in archive.parent.iterdir():
            if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                path.unlink()


def _compile(entry: Any, kinds: Kinds, files: dict[str, bytes]) -> tuple[Any, dict[str, bytes]]:
    """Machine code, and numba's files for it. Given those files, numba only loads them."""
    import numba

    signature = tuple(numba.typeof(_example_of(kind)) for kind in kinds)
    function, options = _linked(entry), _options(entry)
    options["forceinline"] = False  # which would only copy an entry into each of numba's wrappers
    with contextlib.suppress(OSError, RuntimeError), contextlib.ExitStack() as cleanup:
        # Numba caches beside a function's source, or under that folder's name in its own cache.
        private = Path(tempfile.mkdtemp(prefix=f"ohhell-{secrets.token_hex(8)}"))
        cleanup.callback(shutil.rmtree, private, ignore_errors=True)
        (source := private / Path(function.__code__.co_filename).name).touch()
        os.utime(source, (10**9, 10**9))
        function.__code__ = function.__code__.replace(co_filename=str(source))
        dispatcher = numba.njit(cache=True, **options)(function)
        home = Path(vars(numba.config)["CACHE_DIR"] or private)
        folder = next(home.glob(f"{private.name}?*"), private / "__pycache__")
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        for name, content in files.items():
            (folder / Path(name).name).write_bytes(content)
        code = dispatcher.compile(signature)
        return code, {path.name: path.read_bytes() for path in folder.iterdir()}
    return numba.njit(**options)(function).compile(signature), {}  # no room for the folder


def _options(kernel: Any) -> dict[str, Any]:
    ours = ("heavy", "interpreted")
    return _OPTIONS | {name: value for name, value in kernel.options.items() if name not in ours}


def _linked(entry: Any) -> types.FunctionType:
    """A copy of `entry` whose callees numba knows."""
    for kernel in kernels_under(entry):
        callees = {name: _callee(v) for name, v in globals_of(kernel).items() if is_kernel(v)}
        _copy(kernel).__globals__.update(callees)
    return types.FunctionType(entry.__code__, _copy(entry).__globals__)


@functools.cache
def _copy(kernel: Any) -> types.FunctionType:
    return types.FunctionType(kernel.__code__, dict(kernel.__globals__))


@functools.cache
def _callee(kernel: Any) -> Any:
    """As an overload, it needs no wrapper for Python and no cache of its own."""
    from numba import extending, njit

    if kernel.options.get("intrinsic"):
        return extending.intrinsic(prefer_literal=True)(kernel)
    # LLVM goes over all that a function calls again. So a short one above many is merged first.
    if not kernel.options and _size(kernels_under(kernel)) > max(4 * _size([kernel]), 1500):
        return njit(inline="always", **_options(kernel))(_copy(kernel))
    return extending.register_jitable(**_options(kernel))(_copy(kernel))
