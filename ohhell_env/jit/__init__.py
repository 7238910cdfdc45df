"""Compiles kernels with numba, and keeps them between runs. It knows nothing of cards."""

import contextlib
from collections.abc import Iterator
from typing import Literal, TypeAlias

Mode: TypeAlias = Literal["auto", "large", "background", "compiled", "interpreted"]


@contextlib.contextmanager
def mode(name: Mode) -> Iterator[None]:
    """Says how this process runs the kernels that it has not yet loaded, in every thread."""
    yield
