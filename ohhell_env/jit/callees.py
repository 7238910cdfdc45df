"""What a kernel is built from: the constants that it names, and the kernels that it calls."""

import inspect
from typing import Any


def globals_of(kernel: Any) -> list[Any]:
    function = inspect.unwrap(kernel)
    names, scope = function.__code__.co_names, function.__globals__
    values = [scope[name] for name in names if name in scope]
    ours = [v for v in values if inspect.ismodule(v) and v.__name__.startswith("ohhell_")]
    return values + [scope[name] for scope in map(vars, ours) for name in names if name in scope]


def kernels_under(entry: Any) -> list[Any]:
    """`entry`, and every kernel that it calls, however indirectly."""
    found = [entry]
    for kernel in found:
        found += [v for v in globals_of(kernel) if _is_kernel(v) and v not in found]
    return found


def _is_kernel(value: Any) -> bool:
    return inspect.isfunction(value) and hasattr(value, "options")
