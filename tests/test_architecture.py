"""Imports go one way, and asking for help stays cheap."""

import ast
import subprocess
import sys
import tomllib
from pathlib import Path

from ohhell_agents.cli import COMMANDS

ROOT = Path(__file__).parents[1]

# Each part of ohhell_agents may import only from those before it.
LAYERS = [
    *("core", "runtime", "hidden", "scripted", "models"),
    *("search", "external", "loading"),
    *("evaluation", "learner", "table", "training", "benchmark", "cli"),
]


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_environment_knows_nothing_of_agents_or_torch():
    for path in ROOT.glob("ohhell_env/**/*.py"):
        assert not {name.split(".")[0] for name in imports_of(path)} & {"ohhell_agents", "torch"}


def test_each_layer_of_the_agents_imports_only_from_those_below():
    for path in set(ROOT.glob("agents/**/*.py")) - {ROOT / "agents/__init__.py"}:
        layer = LAYERS.index(path.relative_to(ROOT / "agents").with_suffix("").parts[0])
        for name in imports_of(path):
            if name.startswith("ohhell_agents."):
                assert name.split(".")[1] in LAYERS[: layer + 1], f"{path} imports {name}"


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = [
        ".".join((name, *path.parent.relative_to(ROOT / folder).parts))
        for name, folder in (("ohhell_env", "ohhell_env"), ("ohhell_agents", "agents"))
        for path in (ROOT / folder).rglob("__init__.py")
    ]
    assert sorted(listed) == sorted(found)


HELP = """
import sys
from ohhell_agents.cli import COMMANDS, main
for command in COMMANDS:
    try:
        main([command, "--help"])
    except SystemExit as stop:
        assert stop.code == 0
print("heavy:", sorted({"torch", "numba"} & set(sys.modules)))
"""


def test_help_imports_neither_torch_nor_numba():
    done = subprocess.run([sys.executable, "-c", HELP], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.endswith("heavy: []\n"), done.stderr
    assert all(f"ohhell {command}" in done.stdout for command in COMMANDS)
