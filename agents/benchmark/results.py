"""What runs measured, and the summary of one trainer's runs over seeds."""

import contextlib
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ohhell_agents.benchmark.tasks import Task
from ohhell_agents.evaluation.statistics import finite_or_none, mean_interval
from ohhell_agents.runtime.outputs import RESULTS_VERSION, json_bytes
from ohhell_env import OhHellError
from ohhell_env.io.files import file_label, read_json, write_atomically

_CURVE_POINTS = 20
_KIND, _MAX_BYTES, _MAX_DEPTH = "benchmark file", 16_000_000, 16


class Point(NamedTuple):
    """A moment of a run."""

    steps: int
    seconds: float  # of training so far
    margin: float  # against the task's first opponent
    nash_conv: float | None = None  # on an exact task; one of our policies samples its moves
    nash_conv_greedy: float | None = None  # of that policy's best moves

    def to_dict(self) -> dict[str, float]:
        return {name: value for name, value in self._asdict().items() if value is not None}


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
    settings: dict[str, Any] | None = None  # all that it trained with; version 0.1 stored none
    source: str | None = None  # the digest of the user's code; before 0.3 there was none

    def to_dict(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "curve": [point.to_dict() for point in self.curve],
            "matches": {name: figures._asdict() for name, figures in self.matches.items()},
            "settings": self.settings,
            **({"source": self.source} if self.source else {}),
        }

    @classmethod
    def read(cls, path: Path, task: Task) -> Self:
        saved = read_versioned(path)
        with contextlib.suppress(KeyError, TypeError, ValueError, OverflowError, AttributeError):
            curve = [
                Point(int(point.pop("steps")), **{key: float(point[key]) for key in point})
                for point in saved["curve"]
            ]
            matches = {
                name: Figures(*(float(saved["matches"][name][key]) for key in Figures._fields))
                for name in (task.opponents if saved["matches"] else ())
            }
            complete = all(point.nash_conv is not None for point in curve if task.exact)
            settings = None if saved.get("settings") is None else {**saved["settings"]}
            if complete and (curve or not matches):
                return cls(int(saved["seed"]), curve, matches, settings, saved.get("source"))
        raise OhHellError(f"{file_label(path, _KIND)} is damaged; delete it to make it again")


@dataclasses.dataclass(frozen=True)
class Summary:
    """One trainer's finished runs on one task. Its intervals are over seeds."""

    task: Task
    trainer: str
    runs: list[Run]
    model: str | None  # None for a whole trainer
    label: str  # what tables and pictures call it
    errors: dict[int, str] = dataclasses.field(default_factory=dict)  # of the seeds that failed
    notes: Sequence[str] = ()  # what a reader must know about its runs
    has_old_defaults: bool = False

    @property
    def track(self) -> str:
        """Only entries of one track are compared."""
        if self.model is None:
            return "whole trainers"
        released = any(run.settings is None for run in self.runs)
        return self.model + ", as version 0.1 trained and measured it" * released

    def scores(self) -> list[float]:
        """What each seed is ranked by. Higher is better."""
        if self.task.exact:  # rounding error must not break a tie
            return [-round(run.curve[-1].nash_conv or 0, 9) for run in self.runs]
        return [round(run.matches[self.task.opponents[0]].margin, 9) for run in self.runs]

    def final(self, figure: str) -> tuple[float, float]:
        return mean_interval([getattr(run.curve[-1], figure) for run in self.runs])

    def margin(self, opponent: str) -> tuple[float, float]:
        return mean_interval([run.matches[opponent].margin for run in self.runs])

    def curve(self, figure: str = "margin") -> list[tuple[int, float, float]]:
        """Steps, mean and half-width, over the steps that every seed's curve covers."""
        curves = [np.array([(p.steps, getattr(p, figure)) for p in run.curve]) for run in self.runs]
        first, last = max(c[0, 0] for c in curves), min(c[-1, 0] for c in curves)
        if first > last:
            return []
        released = any(run.settings is None for run in self.runs)
        if len(set(map(len, curves))) == 1 and not released:  # keep to where they were measured
            grid = np.mean([curve[:, 0] for curve in curves], axis=0).clip(first, last)
        else:
            grid = np.linspace(first, last, _CURVE_POINTS)
        grid = np.unique(grid.round())
        values = np.array([np.interp(grid, *curve.T) for curve in curves])
        return [(int(steps), *mean_interval(values[:, at])) for at, steps in enumerate(grid)]

    def to_dict(self) -> dict[str, Any]:
        task, exact = self.task, dict[str, float | None]()
        curve = [{"steps": steps, **_as_json(mean, half)} for steps, mean, half in self.curve()]
        for figure in ("nash_conv", "nash_conv_greedy"):
            if getattr(self.runs[0].curve[-1], figure) is not None:
                exact |= _as_json(*self.final(figure), figure)
                for point, (_, mean, half_width) in zip(curve, self.curve(figure), strict=True):
                    point |= _as_json(mean, half_width, figure)
        return {
            "task": task.name,
            "rules": task.rules.to_dict(),
            "steps": task.steps,
            "games": task.games,
            "trainer": self.trainer,
            "label": self.label,
            "model": self.model,
            "track": self.track,
            **exact,
            "references": dict(task.references),
            "opponents": {name: task.player(name) for name in task.opponents},
            "against": {name: _as_json(*self.margin(name)) for name in task.opponents},
            "curve": curve,
            "runs": [run.to_dict() for run in self.runs],
            "notes": list(self.notes),
        }


def by_track(summaries: Sequence[Summary]) -> list[list[Summary]]:
    """The groups of one task and one track, without entries that have no finished run."""
    groups: dict[tuple[Task, str], list[Summary]] = {}
    for summary in summaries:
        if summary.runs:
            groups.setdefault((summary.task, summary.track), []).append(summary)
    return list(groups.values())


def write_versioned(path: Path, fields: dict[str, Any]) -> None:
    write_atomically(path, json_bytes({"version": RESULTS_VERSION, **fields}))


def read_versioned(path: Path) -> dict[str, Any]:
    saved = read_json(path, _KIND, _MAX_BYTES, _MAX_DEPTH)
    if not isinstance(saved, dict) or saved.get("version") != RESULTS_VERSION:
        raise OhHellError(
            f"{file_label(path, _KIND)} is not in format {RESULTS_VERSION}: it is from another "
            "program, or from a newer ohhell"
        )
    return saved


def _as_json(mean: float, half_width: float, name: str = "margin") -> dict[str, float | None]:
    return {name: mean, f"{name}_ci95": finite_or_none(half_width)}
