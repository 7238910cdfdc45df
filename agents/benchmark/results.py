"""What runs measured, and the summary of one trainer's runs over seeds."""

import contextlib
import dataclasses
import json
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ohhell_agents.benchmark.tasks import Task
from ohhell_agents.evaluation.results import RESULTS_VERSION
from ohhell_agents.evaluation.statistics import finite_or_none, mean_interval
from ohhell_env import OhHellError
from ohhell_env.io.files import file_label, read_json, write_atomically

_CURVE_POINTS = 20
_KIND, _MAX_BYTES, _MAX_DEPTH = "benchmark file", 16_000_000, 8


class Point(NamedTuple):
    """A moment of a run."""

    steps: int
    seconds: float  # of training so far
    margin: float  # against `CURVE_OPPONENT`


class Figures(NamedTuple):
    """The final agent against one opponent. The interval is over deal sequences."""

    margin: float
    margin_ci95: float
    score: float
    win_rate: float
    bid_accuracy: float


@dataclasses.dataclass
class Run:
    """One trainer on one task from one seed. It is finished once it has `matches`."""

    seed: int
    curve: list[Point] = dataclasses.field(default_factory=list)
    matches: dict[str, Figures] = dataclasses.field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "curve": [point._asdict() for point in self.curve],
            "matches": {name: figures._asdict() for name, figures in self.matches.items()},
        }

    @classmethod
    def read(cls, path: Path, task: Task) -> Self:
        saved = read_versioned(path)
        with contextlib.suppress(KeyError, TypeError, ValueError):
            curve = [
                Point(int(point["steps"]), float(point["seconds"]), float(point["margin"]))
                for point in saved["curve"]
            ]
            matches = {
                name: Figures(*(float(saved["matches"][name][key]) for key in Figures._fields))
                for name in (task.opponents if saved["matches"] else ())
            }
            if curve or not matches:
                return cls(int(saved["seed"]), curve, matches)
        raise OhHellError(f"{file_label(path, _KIND)} is damaged; delete it to make it again")


@dataclasses.dataclass(frozen=True)
class Summary:
    """One trainer's finished runs on one task. Its intervals are over seeds."""

    task: Task
    trainer: str
    runs: list[Run]

    def margin(self, opponent: str) -> tuple[float, float]:
        return mean_interval([run.matches[opponent].margin for run in self.runs])

    def curve(self) -> list[tuple[int, float, float]]:
        """Steps, mean margin and half-width, over the steps that every seed's curve covers."""
        curves = [np.array(run.curve) for run in self.runs]
        first, last = max(c[0, 0] for c in curves), min(c[-1, 0] for c in curves)
        if first > last:
            return []
        grid = np.unique(np.linspace(first, last, _CURVE_POINTS).round())
        margins = np.array([np.interp(grid, curve[:, 0], curve[:, 2]) for curve in curves])
        return [(int(steps), *mean_interval(margins[:, at])) for at, steps in enumerate(grid)]

    def to_dict(self) -> dict[str, Any]:
        task = self.task
        return {
            "task": task.name,
            "rules": task.rules.to_dict(),
            "steps": task.steps,
            "games": task.games,
            "trainer": self.trainer,
            "against": {name: _as_json(*self.margin(name)) for name in task.opponents},
            "curve": [{"steps": steps, **_as_json(*margin)} for steps, *margin in self.curve()],
            "runs": [run.to_dict() for run in self.runs],
        }


def write_versioned(path: Path, fields: dict[str, Any]) -> None:
    text = json.dumps({"version": RESULTS_VERSION, **fields}, indent=1, allow_nan=False)
    write_atomically(path, f"{text}\n".encode())


def read_versioned(path: Path) -> dict[str, Any]:
    saved = read_json(path, _KIND, _MAX_BYTES, _MAX_DEPTH)
    if not isinstance(saved, dict) or saved.get("version") != RESULTS_VERSION:
        raise OhHellError(
            f"{file_label(path, _KIND)} is not in format {RESULTS_VERSION}: it is from another "
            "program, or from a newer ohhell"
        )
    return saved


def _as_json(margin: float, half_width: float) -> dict[str, float | None]:
    return {"margin": margin, "margin_ci95": finite_or_none(half_width)}
