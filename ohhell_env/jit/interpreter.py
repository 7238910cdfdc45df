"""Runs kernels as plain Python, for `NUMBA_DISABLE_JIT=1`: slowly, but open to a debugger.

Compiled code reads a record's fields as attributes, and does its sums in 64 bits however narrow
the numbers were stored. NumPy does neither, so a kernel's arrays are wrapped in views that do.
"""

import functools
import types
from collections.abc import Callable
from typing import Any

import numpy as np


def interpreted(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.cache
    def with_our_numpy() -> Callable[..., Any]:
        return types.FunctionType(function.__code__, function.__globals__ | {"np": _NumPy()})

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            return _as_plain(with_our_numpy()(*map(_as_compiled, arguments)))

    return call


class _NumPy:
    """Wraps the arrays that a kernel makes for itself."""

    def __getattr__(self, name: str) -> Any:
        if name in ("empty", "zeros", "ones", "full"):
            return lambda *arguments: _as_compiled(getattr(np, name)(*arguments))
        return getattr(np, name)


class _Array(np.ndarray[Any, Any]):
    def __getitem__(self, index: Any) -> Any:
        return _as_compiled(super().__getitem__(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, _as_stored(value, self.dtype))


class _Record:
    def __init__(self, record: np.void) -> None:
        self.__dict__["_record"] = record

    def __getattr__(self, field: str) -> Any:
        return _as_compiled(self._record[field])

    def __setattr__(self, field: str, value: Any) -> None:
        self._record[field] = _as_stored(value, self._record.dtype[field])

    __getitem__, __setitem__ = __getattr__, __setattr__


def _as_compiled(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value if type(value) is _Array else value.view(_Array)
    if isinstance(value, np.void):
        return _Record(value)
    if isinstance(value, np.integer | np.bool_) and not isinstance(value, np.uint64):
        return value.item()
    if isinstance(value, np.floating):
        return np.float64(value)
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_as_compiled, value))
    return value


def _as_plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_as_plain, value))
    return np.asarray(value) if isinstance(value, _Array) else value


def _as_stored(value: Any, dtype: np.dtype[Any]) -> Any:
    """A number that does not fit wraps round, where NumPy would refuse it."""
    return value._record if isinstance(value, _Record) else np.asarray(value).astype(dtype.base)
