"""The reference tasks. A change to anything that their figures depend on needs a new version."""

import dataclasses

from ohhell_env import Rules
from ohhell_env.errors import in_range, one_of

CURVE_OPPONENT = "heuristic"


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


_SMALL = Task("small-v1", Rules(players=3, hand_sizes=(3, 4, 5)), 2_000_000)
_RIVER = Task("river-v1", Rules.preset("river"), 6_000_000)
_HARD = Task("hard-v1", Rules.preset("auction"), 30_000_000)

TASKS = {
    "small": _SMALL,
    "river": _RIVER,
    "hard": _HARD,
    **{task.name: task for task in (_SMALL, _RIVER, _HARD)},
}


def find_task(name: str, steps: int | None = None) -> Task:
    """A task by name. On another budget it gets another name, so the two are never confused."""
    task = TASKS[one_of("task", name, TASKS)]
    if steps is None or (steps := in_range("steps", steps, 1, 10**15)) == task.steps:
        return task
    return dataclasses.replace(task, name=f"{task.name}-{steps}-steps", steps=steps)
