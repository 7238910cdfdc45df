"""The decorator that makes a kernel, and the choice between interpreting it and compiling it."""

import contextlib
import functools
import math
import threading
import time
from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, TypeVar, cast, overload

import numpy as np
from llvmlite import ir

from ohhell_env import jit
from ohhell_env.jit import cache
from ohhell_env.jit.interpreter import interpreted

Given = ParamSpec("Given")
Result = TypeVar("Result")

_ARRAY = np.ndarray
_LONG_CALL = 20_000_000  # records times bytes of bytecode, which take some seconds to interpret
_TICK = 0.02  # seconds of interpreting for each byte of a kernel's tally

_lock = threading.RLock()  # for translating and loading
_interpreted: list["_Runner"] = []

# Numba compiles a kernel again for each integer type that it is given. Passing integers through
# this keeps it to one compilation.
wide = cast(Callable[[Any], int], np.int64)

# An index that went through this is not tested for being negative, which matters in tight loops.
# Never subtract one such index from another.
unsigned = cast(Callable[[Any], int], np.uint32)


class Kernel(Protocol[Given, Result]):
    # Several times quicker to call, but every call must have the types of the first.
    unchecked: Callable[Given, Result]

    def __call__(self, *arguments: Given.args, **none: Given.kwargs) -> Result: ...


@overload
def kernel(function: Callable[Given, Result], /) -> Kernel[Given, Result]: ...
@overload
def kernel(**options: Any) -> Callable[[Callable[Given, Result]], Kernel[Given, Result]]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Marks a top-level function for numba, which compiles it to release the GIL.

    `heavy=True` says that one call can be too long to interpret, and `interpreted` is a quicker
    function with exactly the same results. Other `options` are numba's, such as `fastmath`.
    """
    if function is None:
        return functools.partial(kernel, **options)
    function.options = options
    by_kinds: dict[Any, cache.Function] = {}

    def specialised(arguments: tuple[Any, ...]) -> cache.Function:
        with _lock:
            runner = _runner(function, tuple(map(cache.kind_of, arguments)))
        return runner.code or runner

    def first_call(*arguments: Any) -> Any:
        code = vars(call)["unchecked"] = specialised(arguments)
        return code(*arguments)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        kinds = tuple(
            [
                (a.dtype, a.ndim) if type(a) is _ARRAY and a.flags.carray else cache.kind_of(a)
                for a in arguments
            ]
        )
        if (code := by_kinds.get(kinds)) is None:
            code = by_kinds[kinds] = specialised(arguments)
        return code(*arguments)

    vars(call)["unchecked"] = first_call
    return call


# For a large kernel with several callers. Copying it into each would only slow the compiler down.
# Only such a kernel is sure to keep its arguments alive while it uses their records.
outlined = kernel(forceinline=False)


def inlined(function: Callable[Given, Result]) -> Callable[Given, Result]:
    """A plain function for Python, which kernels may call too."""
    kernel(function)
    return function


def _prefetch(_: Any, array: Any, offset: Any) -> Any:
    from numba import types
    from numba.core import cgutils

    def emit(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        start = cgutils.create_struct_proxy(array)(context, code, arguments[0]).data
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        address = code.gep(code.bitcast(start, pointer), arguments[1:])
        function = code.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        code.call(function, [address, word(1), word(3), word(1)])  # to write, and keep, as data

    return types.void(array, types.int64), emit


# `prefetch(array, offset)` has the CPU start to load the byte at `offset`, which need not exist.
prefetch: Any = kernel(intrinsic=True, interpreted=lambda *_: None)(_prefetch)


class _Runner:
    """Runs a kernel for some types of arguments, as machine code from the moment there is any."""

    def __init__(self, entry: Any, kinds: cache.Kinds) -> None:
        self.code: cache.Function | None = None
        self._build, self._requested = cache.Build(entry, kinds), False
        self._seconds = self._tally = 0.0  # of interpreting: here, and in every job so far
        mode = jit.current_mode()
        if mode != "interpreted" and (mode == "compiled" or self._build.read()):
            self._load()
            return
        try:
            self._interpret = interpreted(entry)
        except OSError:
            self._load()
        else:
            _interpreted.append(self)
            self._count(0)

    def __call__(self, *arguments: Any) -> Any:
        if self.code is None and (mode := jit.current_mode()) != "interpreted":
            self._move_on(mode, arguments)
        if self.code:
            return self.code(*arguments)
        start = time.thread_time()
        result = self._interpret(*arguments)
        self._count(max(time.thread_time() - start, 1e-5))
        return result

    def _move_on(self, mode: str, arguments: tuple[Any, ...]) -> None:
        build, allowance = self._build, jit.ALLOWANCES[mode]
        records = [len(a) for a in arguments if isinstance(a, _ARRAY) and a.dtype.names]
        is_long = build.entry.options.get("heavy") or max([0, *records]) * build.size > _LONG_CALL
        # A first call is let off, so that the rest of its loop is known before the job waits.
        spent = sum(runner._tally for runner in _interpreted)
        is_due = spent >= allowance * (1 if self._seconds else 2)
        if is_long and mode == "auto":
            self._tally = allowance  # the job has proved large
        if mode != "compiled" and (is_long or is_due or mode != "auto"):
            for runner in _interpreted:
                if not runner.code and not runner._requested:
                    runner._requested = True
                    jit.request(runner._build)
        if is_due or is_long:
            jit.wait(None if is_due else build)
            self._load()
        elif self._requested and build.name not in jit.queued and build.read():
            self._load()

    def _count(self, seconds: float) -> None:
        """Adds to the tally, which is the length of a file since appending needs no lock."""
        before, self._seconds = self._seconds, self._seconds + seconds
        self._tally += seconds
        ticks = math.ceil(self._seconds / _TICK) - math.ceil(before / _TICK)
        if (ticks or not seconds) and (folder := cache.writable_folder()):
            tally = folder / f"{self._build.name}.tally"
            with contextlib.suppress(OSError), tally.open("ab") as file:
                file.write(bytes(ticks))
                self._tally = file.tell() * _TICK

    def _load(self) -> None:
        with _lock:
            if self.code is None:
                if not self._build.read():
                    jit.announce()
                self.code = self._build.load(cache.writable_folder())


_runner = functools.cache(_Runner)
