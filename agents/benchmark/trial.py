"""What the benchmark hands to a user's trainer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ohhell_agents.loading import AgentLike
from ohhell_env import Rules


@dataclass(frozen=True)
class Trial:
    """One run to make. A trainer takes this and returns an agent, or what `load` takes."""

    rules: Rules
    steps: int  # the budget, in decisions learned from
    seed: int
    folder: Path  # the trainer's own; after an interruption it is called with the same one
    report: Callable[[int, AgentLike], None]  # (steps so far, agent): adds to the learning curve
    due: Callable[[int], bool]  # whether the task's next point is reached
    settings: Mapping[str, Any]  # those of its entry in `--algos`
    threads: int  # `--threads`; torch is already set to it
    opponent: str | None = None  # on a repeated task, the name of the one to train against
