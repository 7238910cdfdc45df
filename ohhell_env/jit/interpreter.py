"""Runs kernels as Python, with the compiler's results to the last bit.

Integers become `int`, float64 becomes `float`, and float32 becomes `_Single`. Where Python or NumPy
would differ from numba (powers, division by zero, `min`, `max` and `math`), the kernel's source is
rewritten to do as numba does.

Values carry the types here, where numba gives them to variables. So a kernel needs a cast where a
float32 meets an integer of 16 bits or fewer, and where it does float32 arithmetic on a variable
that is a float64 in another branch. The tests run every kernel both ways to find such places.
"""

import ast
import ctypes
import functools
import inspect
import linecache
import math
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ohhell_env.jit.cache import Function, globals_of, is_kernel, kernels_under

# Compiled code calls these very functions, which round differently from NumPy's.
_C_LIBRARY = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)


def interpreted(function: Function) -> Function:
    """A kernel for Python to call. It raises OSError if the source is gone or was edited."""
    for kernel in kernels_under(function):
        values = {name: _global(value) for name, value in globals_of(kernel).items()}
        _translated(kernel).__globals__.update(values)
    translated = _global(function)

    def call(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            return _plain(translated(*map(_typed, arguments)))

    return call


def _global(value: Any) -> Any:
    if is_kernel(value):
        twin = value.options.get("interpreted")
        return _adapted(twin) if twin else _translated(value)
    return _CASTS.get(value, value) if isinstance(value, type) else _typed(value)


@functools.cache
def _translated(function: Any) -> Any:
    file, scope = function.__code__.co_filename, dict(_BUILTINS)
    if not (node := _definitions(file).get(function.__code__)):
        raise OSError(f"{file} does not hold the source of {function.__name__}")
    module = ast.Module([ast.fix_missing_locations(_Rewriter().visit(node))], [])
    exec(compile(module, file, "exec"), scope)
    return scope[function.__name__]


@functools.cache
def _definitions(file: str) -> dict[Any, ast.FunctionDef]:
    """A file's functions by their code, which tells whether they are still as they were loaded."""
    tree = ast.parse("".join(linecache.getlines(file)))
    nodes = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    codes = filter(inspect.iscode, compile(tree, file, "exec").co_consts)
    return {code: nodes[code.co_name] for code in codes if code.co_name in nodes}


class _Rewriter(ast.NodeTransformer):
    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.decorator_list, node.returns = [], None
        for argument in node.args.args:
            argument.annotation = None
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        name = type(node.op).__name__
        return _call(node, name, node.left, node.right) if name in _BUILTINS else node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        self.generic_visit(node)
        if (name := type(node.op).__name__) not in _BUILTINS:
            return node
        before = ast.parse(ast.unparse(node.target), mode="eval").body
        after = _call(node, name, before, node.value)
        return ast.copy_location(ast.Assign([node.target], after), node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node.func:
            case ast.Attribute(ast.Name("np")):
                node.func = _call(node, "Numpy", node.func)
            case ast.Attribute(ast.Name("math"), name):
                return _call(node, "Math", ast.Constant(name), *node.args)
        return node


def _call(where: ast.AST, name: str, *arguments: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(name, ast.Load()), list(arguments), []), where)


class _Single(float):
    """A float32. Arithmetic with anything but another, or a boolean, gives a float64."""

    __slots__ = ()


def _in_single_precision(operation: Callable[..., float]) -> Callable[..., float]:
    def method(*operands: Any) -> float:
        result = operation(*operands)
        if type(operands[-1]) in (_Single, bool):
            return _Single(ctypes.c_float(result).value)
        return result

    return method


for _name in "add radd sub rsub mul rmul truediv rtruediv mod neg abs".split():  # noqa: SIM905
    setattr(_Single, f"__{_name}__", _in_single_precision(getattr(float, f"__{_name}__")))


def _divide(top: Any, bottom: Any) -> Any:
    return top / bottom if bottom else float(np.float64(top) / bottom)


def _power(base: Any, exponent: Any) -> Any:
    """Numba multiplies whole powers out."""
    if isinstance(exponent, float):
        return _math("pow", base, exponent)
    result = type(base)(1)
    for bit in range(abs(exponent).bit_length()):
        result, base = result * base if abs(exponent) >> bit & 1 else result, base * base
    return result if exponent >= 0 else _divide(type(base)(1), result)


def _math(name: str, *arguments: Any) -> Any:
    if set(map(type, arguments)) == {_Single}:
        return _Single(_c_function(name + "f", ctypes.c_float, len(arguments))(*arguments))
    return _c_function(name, ctypes.c_double, len(arguments))(*arguments)


@functools.cache
def _c_function(name: str, number: Any, count: int) -> Any:
    return ctypes.CFUNCTYPE(number, *[number] * count)((name, _C_LIBRARY))


def _choosing(is_better: Callable[[Any, Any], bool]) -> Callable[..., Any]:
    """`min` or `max`, whose result is of a type that holds every argument."""

    def choose(best: Any, *others: Any) -> Any:
        for other in others:
            if type(best) is not type(other):
                common = float if isinstance(best, float) or isinstance(other, float) else int
                best, other = common(best), common(other)
            best = other if is_better(other, best) else best
        return best

    return choose


@functools.cache
def _adapted(function: Function) -> Function:
    """A function that takes and returns NumPy's values, for a kernel to call."""
    return _CASTS.get(function) or (lambda *values: _typed(function(*map(_plain, values))))


_CASTS: dict[Any, Function] = {
    **{np.int64: int, np.uint32: int, np.float64: float},
    np.float32: lambda value: _Single(ctypes.c_float(value).value),
    np.uint64: lambda value: np.uint64(int(value) % 2**64),
}
_BUILTINS: dict[str, Any] = {
    **{"Div": _divide, "Pow": _power, "Math": _math, "Numpy": _adapted},
    **{"min": _choosing(operator.lt), "max": _choosing(operator.gt)},
    "float": lambda value: value if isinstance(value, float) else float(value),
    "round": lambda value: round(value) if math.isfinite(value) else -(2**63),
}


class _Array:
    """Single numbers go through a memoryview, which is several times quicker than NumPy."""

    def __init__(self, array: np.ndarray[Any, Any]) -> None:
        self.array, self.shape, self._parts = array, array.shape, dict[Any, Any]()
        self._number = _number_for(array.dtype)
        self._memory: Any = None if array.dtype.names else array.data

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, index: Any) -> Any:
        if type(index) is slice:
            return _Array(self.array[index])
        try:
            if self._parts and index in self._parts:
                return self._parts[index]
            return self._number(self._memory[index])
        except (TypeError, NotImplementedError):
            places = _places(index)
        found = _typed(self.array[places])
        if isinstance(found, _Array | _Record) and slice not in map(type, places):
            self._parts[index] = found
        return found

    def __setitem__(self, index: Any, value: Any) -> None:
        try:
            self._memory[index] = value
        except (TypeError, NotImplementedError, ValueError):
            self.array[_places(index)] = _stored(value, self.array.dtype)

    def view(self, dtype: np.dtype[Any]) -> "_Array":
        return _Array(self.array.view(dtype))


def _places(index: Any) -> tuple[Any, ...]:
    """NumPy would take a boolean for a mask."""
    places = index if isinstance(index, tuple) else (index,)
    return tuple([int(place) if type(place) is bool else place for place in places])


class _Record:
    def __init__(self, record: np.void) -> None:
        self._record = record


@functools.cache
def _record_class(dtype: Any) -> type:
    """Compiled code reads a record's fields as attributes."""

    def field(name: str) -> Any:
        if dtype[name].shape:
            return functools.cached_property(lambda self: _Array(self._record[name]))
        number = _number_for(dtype[name])

        def store(self: _Record, value: Any) -> None:
            try:
                self._record[name] = value
            except (OverflowError, ValueError):
                self._record[name] = _stored(value, dtype[name])

        return property(lambda self: number(self._record[name]), store)

    return type("Record", (_Record,), {name: field(name) for name in dtype.names})


def _number_for(dtype: np.dtype[Any]) -> Any:
    if dtype.kind == "f":
        return _Single if dtype.itemsize == 4 else float
    return bool if dtype.kind == "b" else np.uint64 if dtype == np.uint64 else int


def _stored(value: Any, dtype: np.dtype[Any]) -> Any:
    """A number that does not fit wraps round, where NumPy would refuse it."""
    return value._record if isinstance(value, _Record) else np.asarray(value).astype(dtype)


def _typed(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return _Array(value)
    if isinstance(value, np.void):
        return _record_class(value.dtype)(value)
    if isinstance(value, np.generic):
        return _number_for(value.dtype)(value)
    return tuple.__new__(type(value), map(_typed, value)) if isinstance(value, tuple) else value


def _plain(value: Any) -> Any:
    if isinstance(value, _Array):
        return value.array
    if isinstance(value, _Single | np.uint64):
        return float(value) if isinstance(value, float) else int(value)
    return tuple.__new__(type(value), map(_plain, value)) if isinstance(value, tuple) else value
