"""Hashes of the user's files that a run depends on."""

import ast
import hashlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from ohhell_agents.core.names import LATEST, parse_name
from ohhell_agents.loading import resolve
from ohhell_agents.models.files import POLICY_NAME
from ohhell_agents.runtime.imports import import_path
from ohhell_env import OhHellError, Rules

FILE, POLICY = "the file", "the policy"  # how the names of digests start
_OURS = ("ohhell_agents", "ohhell_env")
# Each imported module's spec, which a reload replaces, and its hash when we first saw that spec.
_imported: dict[str, tuple[object, str]] = {}


class Fingerprint:
    """`digests` has a hash for each part of the user's, or None where no hash could show a change.

    A module brings in the user's modules that it imports, and the files that its strings name.
    Installed libraries do not count, nor does a file whose path is put together at run time.
    """

    def __init__(self, rules: Rules) -> None:
        self.digests, self.files, self._rules = dict[str, str | None](), dict[str, Path](), rules

    def add(self, given: object, kind: str = FILE, beside: Path = Path()) -> None:
        """Takes a class, a function or a setting. Text is read as an agent's name would be."""
        if isinstance(given, list | tuple | dict):
            for each in given.values() if isinstance(given, dict) else given:
                self.add(each, kind)
        elif callable(given) and not import_path(given).startswith(f"{_OURS[0]}."):
            self.digests[f"the Python object {import_path(given)}"] = None
        elif isinstance(given, str) and not given.startswith(("champion:", "montecarlo:")):
            name = parse_name(given)
            if name.kind == "program":
                self.digests[f"the program {name}"] = None
            elif name.kind == "factory":
                self._add_module(module := name.base.partition(":")[0], module.partition(".")[0])
            elif name.kind == "built-in" and name.base in LATEST:
                self.digests[f"the player {name}"] = resolve(given).version(self._rules)
            for path in (beside / name.base, Path(name.base), Path(name.base, POLICY_NAME)):
                if os.path.isfile(path):  # noqa: PTH113 (any text may come here)
                    self.files[key := f"{kind} {name.base}"] = path.absolute()
                    self.digests[key] = _file_digest(path)

    def files_now(self) -> dict[str, str | None]:
        return {key: _file_digest(path) for key, path in self.files.items()}

    def _add_module(self, module: str, package: str) -> None:
        """Of installed code only `package` counts, which the user named."""
        if (top := module.partition(".")[0]) == "__main__":
            self.digests["the script or notebook"] = None
        for name, spec in () if top in (*_OURS, "__main__") else _specs(module):
            key, path = f"the module {name}", Path(spec.origin or "")
            is_library = _installed(path) and top != package
            if key in self.digests or is_library or not spec.has_location:
                continue
            if path.suffix != ".py":  # a compiled extension
                self.digests[key] = _file_digest(path)
                continue
            try:
                tree = ast.parse(path.read_bytes())
            except (OSError, SyntaxError, ValueError) as error:
                raise OhHellError(f"cannot read the source of {name}: {error}") from None
            # Unparsed, so that comments and layout do not count.
            self.digests[key] = digest = hashlib.sha256(ast.unparse(tree).encode()).hexdigest()
            if loaded := getattr(sys.modules.get(name), "__spec__", None):
                if name not in _imported or _imported[name][0] is not loaded:
                    _imported[name] = loaded, digest
                if _imported[name][1] != digest:
                    raise OhHellError(f"{str(path)!r} has changed since it was imported; reload it")
            home = name if spec.submodule_search_locations else name.rpartition(".")[0]
            for node in ast.walk(tree):
                if isinstance(node, ast.Constant):
                    self.add(node.value, beside=path.parent)
                for imported in _imports(node, home):
                    self._add_module(imported, package)


def _imports(node: ast.AST, home: str) -> list[str]:
    if isinstance(node, ast.ImportFrom):
        above = home.rsplit(".", node.level - 1)[0] if node.level else ""
        return [".".join(filter(None, [above, node.module, each.name])) for each in node.names]
    return [each.name for each in node.names] if isinstance(node, ast.Import) else []


def _specs(module: str) -> Iterator[tuple[str, ModuleSpec]]:
    """Those of a module and of the packages above it, found without importing any."""
    name, *rest = module.split(".")
    loaded = getattr(sys.modules.get(name), "__spec__", None)
    spec = loaded if name in sys.modules else importlib.util.find_spec(name)
    while spec:
        yield name, spec
        if not (rest and (folders := list(spec.submodule_search_locations or ()))):
            return
        name, spec = f"{name}.{rest[0]}", PathFinder.find_spec(rest.pop(0), folders)


def _installed(path: Path) -> bool:
    in_library = path.is_relative_to(sysconfig.get_path("stdlib"))
    return in_library or bool({"site-packages", "dist-packages"} & set(path.parts))


def _file_digest(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
