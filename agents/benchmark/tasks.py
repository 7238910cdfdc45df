"""The reference tasks. A change to anything that their figures depend on needs a new version."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from ohhell_env import Rules
from ohhell_env.errors import in_range, one_of

CURVE_OPPONENT = "heuristic"
PINNED = {"random": "random", "heuristic": "heuristic-v1"}  # who each opponent is, for ever


@dataclasses.dataclass(frozen=True)
class Task:
    name: str  # with its version; it names the folder of the task's runs
    rules: Rules
    steps: int  # each run's budget, in decisions learned from
    opponents: tuple[str, ...] = ("random", CURVE_OPPONENT)
    games: int = 1000  # deal sequences against each opponent
    deals: int = 7_001  # their seed
    curve_games: int = 200
    curve_deals: int = 7_002  # other deals, so that choosing by the curve gains nothing unfairly
    curve_points: int = 20
    # The NashConv of some policies to compare with. A task that has these is measured exactly.
    references: Mapping[str, float] = dataclasses.field(default_factory=dict, hash=False)
    # What an algorithm trains with, unless its entry says otherwise.
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict, hash=False)

    @property
    def is_exact(self) -> bool:
        return bool(self.references)


_EXACT_SETTINGS = {
    **{"width": 96, "depth": 2, "card_width": 32, "batch": 2048, "minibatches": 4, "epochs": 1},
    **{"learning_rate": 0.015, "weight_decay": 0.1, "entropy": 0.1, "gae_lambda": 0.6},
}

# `python -m benchmarks.mixing` works out the references.
_TINY = Task(
    "tiny-v1",
    Rules(2, [2], ranks=5, suits=1, trump="none", bidding="simultaneous"),
    500_000,
    curve_points=10,
    references={"uniform": 11.289, "best deterministic": 0.7, "OpenSpiel's CFR": 0.0115},
    settings=_EXACT_SETTINGS,
)
_NINE = Task(
    "nine-v1",
    Rules(2, [4], ranks=3, suits=3, trump="clubs", bidding="simultaneous"),
    1_000_000,
    curve_points=3,
    references={"uniform": 14.612, "CFR+ made deterministic": 1.419, "CFR+": 0.006},
    settings=_EXACT_SETTINGS,
)
_SMALL = Task("small-v1", Rules(players=3, hand_sizes=(3, 4, 5)), 2_000_000)
_RIVER = Task("river-v1", Rules.preset("river"), 6_000_000)
_HARD = Task("hard-v1", Rules.preset("auction"), 30_000_000)

_LATEST = {"small": _SMALL, "river": _RIVER, "hard": _HARD, "tiny": _TINY, "nine": _NINE}
TASKS = _LATEST | {task.name: task for task in _LATEST.values()}


def find_task(name: str, steps: int | None = None) -> Task:
    """A task by name. On another budget it gets another name, so the two are never confused."""
    task = TASKS[one_of("task", name, TASKS)]
    if steps is None or (steps := in_range("steps", steps, 1, 10**15)) == task.steps:
        return task
    return dataclasses.replace(task, name=f"{task.name}-{steps}-steps", steps=steps)
