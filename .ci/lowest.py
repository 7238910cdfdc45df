"""Prints the lowest version that pyproject.toml allows of each small library, for pip."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

LARGE = {"llvmlite", "numba", "numpy", "scipy", "torch"}

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for needed in map(Requirement, project["dependencies"] + project["optional-dependencies"]["web"]):
    if needed.name not in LARGE:
        (lowest,) = (bound.version for bound in needed.specifier if bound.operator == ">=")
        print(f"{needed.name}=={lowest}")
