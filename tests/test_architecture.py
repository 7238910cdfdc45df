"""Imports go one way, pyproject.toml says what they need, and asking for help stays cheap."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from ohhell_agents.cli import COMMANDS

ROOT = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
NEEDED = {
    canonicalize_name(each.name): each.specifier
    for each in map(Requirement, PYPROJECT["project"]["dependencies"])
}

# Each part of ohhell_agents may import only from those before it.
LAYERS = [
    *("core", "runtime", "hidden", "scripted", "models"),
    *("search", "external", "loading"),
    *("evaluation", "learner", "table", "training", "benchmark", "cli"),
]

# The modules that only an extra installs.
FROM_EXTRAS = [
    *("starlette", "uvicorn", "pyspiel", "stable_baselines3"),
    *("onnx", "onnxruntime", "onnxscript", "google"),
]

# What Colab's image has of our dependencies. Upgrading one there breaks other packages.
COLAB = {
    "cloudpickle": "3.1.2",
    "filelock": "4.2.4",
    "gymnasium": "1.4.0",
    "lazy-loader": "0.6",
    "llvmlite": "0.44.0",
    "matplotlib": "3.10.0",
    "numba": "0.61.2",
    "numpy": "2.1.3",
    "pillow": "11.3.0",
    "platformdirs": "4.13.6",
    "psutil": "5.9.5",
    "rich": "13.9.4",
    "safetensors": "0.8.0",
    "scipy": "1.16.3",
    "torch": "2.11.0",
}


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
    listed = PYPROJECT["tool"]["setuptools"]["packages"]
    found = [
        ".".join((name, *path.parent.relative_to(ROOT / folder).parts))
        for name, folder in (("ohhell_env", "ohhell_env"), ("ohhell_agents", "agents"))
        for path in (ROOT / folder).rglob("__init__.py")
    ]
    assert sorted(listed) == sorted(found)


def test_the_dependencies_are_what_the_source_imports():
    paths = (*ROOT.glob("ohhell_env/**/*.py"), *ROOT.glob("agents/**/*.py"))
    modules = {name.split(".")[0] for path in paths for name in imports_of(path)}
    modules -= {*sys.stdlib_module_names, "ohhell_env", "ohhell_agents", *FROM_EXTRAS}
    providers = packages_distributions()
    assert {canonicalize_name(providers[module][0]) for module in modules} == set(NEEDED)


def test_installing_on_colab_upgrades_nothing():
    assert [name for name in COLAB if COLAB[name] not in NEEDED.get(name, SpecifierSet())] == []


def test_make_takes_the_pythons_that_the_package_allows():
    allowed = SpecifierSet(PYPROJECT["project"]["requires-python"])
    (listed,) = re.findall("^VERSIONS := (.*)", (ROOT / "Makefile").read_text("utf-8"), re.M)
    assert listed.split() == list(allowed.filter(f"3.{minor}" for minor in range(100)))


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
