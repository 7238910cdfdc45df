"""Turns whatever a user gives as `rules` into `Rules`."""

import json
import os
import tomllib
from pathlib import Path
from typing import Any, TypeAlias

from ohhell_env.rules import Rules

RulesLike: TypeAlias = Rules | str | os.PathLike[str]


def load_rules(rules: RulesLike = "river", /, **changes: Any) -> Rules:
    """Takes a `Rules`, a preset's name or the path of a TOML or JSON file, and any changes."""
    if isinstance(rules, Rules):
        return rules.replace(**changes) if changes else rules
    path = Path(rules)
    if not path.is_file():
        return Rules.preset(str(rules), **changes)
    fields = (json if path.suffix == ".json" else tomllib).loads(path.read_text())
    return Rules.preset(fields.pop("preset", "river"), **(fields | changes))
