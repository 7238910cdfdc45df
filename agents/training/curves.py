"""Training runs' reports as learning curves."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ohhell_agents.evaluation.statistics import half_width
from ohhell_agents.runtime import pictures
from ohhell_agents.runtime.pictures import Curve
from ohhell_agents.training.run_folder import Report
from ohhell_env import OhHellError
from ohhell_env.engine import Doubles
from ohhell_env.files import PathLike

CURVES_NAME = "curves.png"

_DETAILS = ("entropy", "value_loss", "imitation_loss")
_AXES = {"steps": (1, "steps"), "seconds": (60, "minutes")}


def curves_picture(groups: Mapping[str, list[list[Report]]], by: str, path: PathLike) -> bytes:
    """Each named group's margin as a mean and a band, as the contents for a file called `path`."""
    alone, lines = len(groups) == 1, []  # its name is then the title
    for name, runs in groups.items():
        curves = [_curve("" if alone else name, reports, by) for reports in runs]
        lines.append(mean_curve(curves) if len(curves) > 1 else curves[0])
        if not len(lines[-1].x):
            raise OhHellError(f"the runs of {name!r} have no {by} in common, so they have no mean")
    title = f"{next(iter(groups)) if alone else 'Learning curves'}, with 95% intervals"
    chart = pictures.Chart(title, _AXES[by][1], "margin against heuristic, points a game", lines)
    return pictures.curves_picture([chart], path)


def mean_curve(curves: Sequence[Curve], aligned: bool = True) -> Curve:
    """Over the range that all seeds cover. Its band adds their spread to the luck of the deals."""
    first, last = max(curve.x[0] for curve in curves), min(curve.x[-1] for curve in curves)
    grid = np.linspace(first, last, 20)
    if aligned and len({len(curve.x) for curve in curves}) == 1:  # where they were measured
        grid = np.mean([curve.x for curve in curves], axis=0)
    grid = np.unique(grid.clip(first, last)) if first <= last else np.empty(0)

    def each(values: Iterable[Doubles]) -> Doubles:
        return np.array([np.interp(grid, c.x, y) for c, y in zip(curves, values, strict=True)])

    y, luck = each(curve.y for curve in curves), each(curve.ci95 for curve in curves).mean(0)
    shared = [key for key in curves[0].details if all(key in curve.details for curve in curves)]
    details = {key: each(curve.details[key] for curve in curves).mean(0) for key in shared}
    return Curve(curves[0].name, grid, y.mean(0), np.array([*map(half_width, luck, y.T)]), details)


def _curve(name: str, reports: Sequence[Report], by: str) -> Curve:
    def column(key: str) -> Doubles:
        values = (report.get(key) for report in reports)
        return np.array([v if isinstance(v, int | float) else np.nan for v in values], float)

    shown = [key for key in _DETAILS if key in reports[-1]] or ["bid_accuracy"]
    details = {key.replace("_", " "): column(key) for key in shown}
    x = column(by) / _AXES[by][0]
    return Curve(name, x, column("margin"), column("margin_ci95"), details)
