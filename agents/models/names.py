"""What a policy's name stands for: a shipped file or a path, and perhaps a temperature."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from ohhell_agents.core.names import LATEST, LEVELS, POLICIES, SHIPPED
from ohhell_agents.models.files import POLICY_NAME

__all__ = ["LEVELS", "SHIPPED"]

_AT_TEMPERATURE = re.compile(r"(.+)@([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)", re.DOTALL)


class Source(NamedTuple):
    path: Path
    temperature: float = 0.0


def split_temperature(name: str) -> tuple[str, float | None]:
    """`expert@2` as `expert` and 2. An existing path wins over this reading."""
    match = None if os.path.exists(name) else _AT_TEMPERATURE.fullmatch(name)  # noqa: PTH110
    return (match[1], float(match[2])) if match else (name, None)


def policy_source(name: object) -> Source | None:
    """The file behind a built-in policy, a run folder or a path. None for any other agent."""
    if not isinstance(name, str | os.PathLike):
        return None
    base, temperature = split_temperature(os.fspath(name))
    if isinstance(name, str) and base in POLICIES:
        stem = "generalist-v1" if base in LEVELS else LATEST.get(base, base)
        path = Path(__file__).parents[1] / "weights" / f"{stem}.safetensors"
        return Source(path, LEVELS.get(base, 0.0) if temperature is None else temperature)
    if not os.path.exists(base):  # noqa: PTH110
        return None
    return Source(
        Path(base, POLICY_NAME) if Path(base).is_dir() else Path(base), temperature or 0.0
    )
