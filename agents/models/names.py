"""What a policy's name stands for: a shipped file or a path, and perhaps a temperature."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from ohhell_agents.models.files import POLICY_NAME, read_header
from ohhell_env import OhHellError, Rules
from ohhell_env.errors import unknown
from ohhell_env.rules import FIELDS

_VERSIONS = {"expert": 4, "generalist": 5}  # a version never changes
SHIPPED = tuple(f"{name}-v{n + 1}" for name, count in _VERSIONS.items() for n in range(count))
LATEST = {name: f"{name}-v{count}" for name, count in _VERSIONS.items()}
LEVELS = {"beginner": 6.3, "casual": 4.7, "strong": 3.1}  # temperatures of generalist-v1
POLICIES = (*LATEST, *LEVELS, *SHIPPED)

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


def find_policy(name: str | os.PathLike[str]) -> Path:
    if (source := policy_source(name)) is None:
        error = unknown("policy", os.fspath(name), (*LATEST, *SHIPPED))
        raise OhHellError(f"{error}, or the path of a policy file or run folder")
    return source.path


def trained_rules(name: object) -> Rules | None:
    """The rules that a policy was trained for. None for a mix of rules, or for any other agent."""
    source = policy_source(name)
    return None if source is None else read_header(source.path).rules


def best_suited(name: str, rules: Rules) -> str:
    """Who plays when `name` is asked for: under other rules, an expert's generalist."""
    if split_temperature(name)[0] in POLICIES and rule_differences(name, rules):
        return name.replace("expert", "generalist")
    return name


def rule_differences(name: object, played: Rules) -> list[str]:
    """The fields that matter to a policy. It sees one round at a time, so their order does not."""
    if (trained := trained_rules(name)) is None:
        return []
    deals_every_card = played.peak * played.players == played.cards
    matters = {
        "hand_sizes": not set(played.hand_sizes) <= set(trained.hand_sizes),
        "duplicates": played.decks > 1,
        "full_deal": "turn-up" in played.trump_rotation and deals_every_card,
        "allow_no_trump": played.trump == "auction",
        "allow_inversion": played.trump == "auction",
        "hook_from": played.hook,
        "zero_multiplier": played.scoring == "progressive",
    }
    return [
        field
        for field in FIELDS
        if matters.get(field, True) and getattr(trained, field) != getattr(played, field)
    ]
