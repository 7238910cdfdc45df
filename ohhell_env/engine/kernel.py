"""The decorator that compiles a kernel and caches the result safely.

Numba's cache notices an edit to a kernel's own file but not to a callee's. So the cache folder is
named after a hash of every source that the kernel could have been built from.
"""

import functools
import hashlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core import config, event

from ohhell_env.engine.compiler import EngineCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

_ENGINE = Path(__file__).parent
_settings: Any = config  # numba creates these attributes at run time

# Numba compiles a kernel again for each integer type, and for each constant, that it is given.
# Passing integers through this keeps it to one compilation.
wide = cast(Callable[[Any], int], np.int64)


def kernel(function: Function) -> Function:
    """Compiles a function that allocates nothing and releases the GIL."""
    package = function.__module__.partition(".")[0]
    # Without numba's runtime there is no reference counting, which costs more than a move.
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}
    options["no_cfunc_wrapper"] = True
    if package == _ENGINE.parent.name:
        options |= {"forceinline": True, "pipeline_class": EngineCompiler}
    folder = _cache_folder(package)
    usual_folder, _settings.CACHE_DIR = _settings.CACHE_DIR, str(folder or "")
    try:
        return cast(Function, numba.njit(cache=folder is not None, **options)(function))
    finally:
        _settings.CACHE_DIR = usual_folder


def specialised(function: Function, *example: Any) -> Function:
    """A kernel's machine code for arguments like `example`, several times quicker to call.

    It does not look at its arguments' types, so give it only arrays that you made or checked.
    """
    dispatcher: Any = function
    return cast(Function, dispatcher.compile(tuple(map(numba.typeof, example))))


@functools.cache
def _cache_folder(package: str) -> Path | None:
    """The first place that can be written to, or None to compile in every process."""
    digest = hashlib.sha256(f"{numba.__version__} {_settings.BOUNDSCHECK}".encode())
    for source in _sources(package):
        digest.update(source)
    homes = [_settings.CACHE_DIR, _ENGINE / "__pycache__", platformdirs.user_cache_dir("ohhell")]
    for home in filter(os.path.isabs, homes):
        folder = Path(home, f"kernels-{digest.hexdigest()[:16]}")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError:
            continue
        return folder
    return None


def _sources(package: str) -> Iterator[bytes]:
    constants = ("actions.py", "cards.py", "observation.py", "rules.py")
    for path in (*sorted(_ENGINE.glob("*.py")), *(_ENGINE.parent / name for name in constants)):
        yield path.read_bytes()
    if package != _ENGINE.parent.name:
        for root in getattr(sys.modules[package], "__path__", ()):
            sources = (path.read_bytes() for path in sorted(Path(root).rglob("*.py")))
            yield from (source for source in sources if b"@kernel" in source)


class _CompileNotice(event.Listener):
    """Explains the pause, once a process."""

    told = False

    def on_start(self, event: Any) -> None:
        if not self.told and event.data["dispatcher"].py_func.__module__.startswith("ohhell_"):
            self.told = True
            print("ohhell: compiling for this machine, which takes a moment", file=sys.stderr)

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
