"""A digest of a user's code, which tells runs of its earlier versions from today's.

A module counts as its file and the files of the user's that it imports, without comments or
layout. A script or notebook also holds the call of the benchmark, so there only the class or
function counts, with whatever it refers to.
"""

import argparse
import ast
import contextlib
import dataclasses
import dis
import hashlib
import importlib.util
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from ohhell_env import OhHellError

_OURS = ("ohhell_agents", "ohhell_env")
_NAMESPACES = (argparse.Namespace, SimpleNamespace)
# Each module's spec, which a reload replaces, and its text when we first saw it so loaded.
_loaded: dict[str, tuple[object, str]] = {}


def source_digest(*codes: object) -> str | None:
    """None if none of `codes` is the user's."""
    parts: list[str] = []
    modules: dict[str, str] = {}
    for code in filter(callable, codes):
        if not _is_ours(name := str(code.__module__)):
            _add_module(name, name.partition(".")[0], modules)
            parts += _described(code, set(), modules)
    parts += (modules[name] for name in sorted(modules))
    return hashlib.sha256("\0".join(parts).encode()).hexdigest() if parts else None


def _described(value: Any, seen: set[int], modules: dict[str, str]) -> Iterator[str]:
    """What `value` is. The modules that it comes from are added to `modules`."""
    if value is None or isinstance(value, int | float | str | bytes | Path):
        yield repr(value)
    elif isinstance(value, set | frozenset):
        yield from sorted("".join(_described(each, seen, modules)) for each in value)
    elif isinstance(value, tuple) or id(value) not in seen:
        seen.add(id(value))
        if isinstance(value, ModuleType):
            _add_module(value.__name__, "", modules)
        elif isinstance(value, type | FunctionType):
            _add_module(str(value.__module__), "", modules)
            yield value.__qualname__
        for part in _parts(value):
            yield from _described(part, seen, modules)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, list | tuple | dict):
        return list(value.items() if isinstance(value, dict) else value)
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, staticmethod | classmethod | property):
        return [value.fget if isinstance(value, property) else value.__func__]
    if not isinstance(value, type | FunctionType):
        is_settings = isinstance(value, _NAMESPACES) or dataclasses.is_dataclass(value)
        return [type(value), *(getattr(value, "__dict__", {}).items() if is_settings else ())]
    unfiled = value.__module__ == "__main__" or value.__module__ not in sys.modules
    if isinstance(value, type):
        own = vars(value).items() if unfiled or "<locals>" in value.__qualname__ else ()
        return [*value.__bases__, *(pair for pair in own if not _is_special(*pair))]
    # The same text makes other functions from other numbers. A list there is more likely a log.
    parts: list[Any] = [value.__defaults__]
    for cell in value.__closure__ or ():
        with contextlib.suppress(ValueError):  # it is empty
            parts += [] if isinstance(cell.cell_contents, list) else [cell.cell_contents]
    if unfiled:
        used = map(value.__globals__.get, _names(value.__code__))
        parts += [value.__code__, value.__kwdefaults__, *used]
    return parts


def _is_special(name: str, value: object) -> bool:
    """Python's own notes on a class, such as its line number."""
    return name.startswith("__") and not callable(value)


def _names(code: CodeType) -> Iterator[str]:
    """The global ones that it reads."""
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _add_module(name: str, package: str, modules: dict[str, str]) -> None:
    """With what it imports. Of installed code only `package` counts, which the user named."""
    path = None if name in modules or _is_ours(name) else _file_of(name)
    if path is None or (_is_installed(path) and name.partition(".")[0] != package):
        return
    try:
        tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError) as error:
        raise OhHellError(f"cannot read the source of {name}: {error}") from None
    modules[name] = text = ast.unparse(tree)
    if spec := getattr(sys.modules.get(name), "__spec__", None):
        if name not in _loaded or _loaded[name][0] is not spec:
            _loaded[name] = spec, text
        if _loaded[name][1] != text:
            raise OhHellError(f"{str(path)!r} has changed since it was imported; reload it first")
    home = name if path.stem == "__init__" else name.rpartition(".")[0]
    for imported in _imports(tree, home):
        _add_module(imported, package, modules)


def _imports(tree: ast.AST, home: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = home.split(".")[: len(home.split(".")) + 1 - node.level] if node.level else []
            yield (module := ".".join(filter(None, [*above, node.module])))
            yield from (f"{module}.{alias.name}" for alias in node.names)


def _file_of(name: str) -> Path | None:
    """A module's source, found without importing it. A script counts as having none."""
    top, *rest = name.split(".")
    if name in sys.modules:
        file = None if name == "__main__" else getattr(sys.modules[name], "__file__", None)
        return Path(file) if str(file).endswith(".py") and file else None
    loaded = getattr(sys.modules.get(top), "__spec__", None)
    spec = loaded if top in sys.modules or not top else importlib.util.find_spec(top)
    if spec is None or not rest:
        return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None
    places = (Path(folder, *rest) for folder in spec.submodule_search_locations or ())
    files = (file for place in places for file in (place / "__init__.py", Path(f"{place}.py")))
    return next(filter(Path.is_file, files), None)


def _is_ours(name: str) -> bool:
    return name.partition(".")[0] in _OURS


def _is_installed(path: Path) -> bool:
    in_library = path.is_relative_to(sysconfig.get_path("stdlib"))
    return in_library or bool({"site-packages", "dist-packages"} & set(path.parts))
