"""Training runs' reports as learning curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.runtime import curves
from ohhell_agents.training.run_folder import MAX_BYTES, MAX_DEPTH, METRICS_NAME
from ohhell_agents.training.status import Report
from ohhell_env import OhHellError
from ohhell_env.io.files import PathLike, file_label, parse_json, read_text

CURVES_NAME = "curves.png"

_DETAILS = ("entropy", "value_loss", "imitation_loss")
_AXES = {"steps": (1, "steps"), "seconds": (60, "minutes")}


def read_metrics(folder: Path) -> list[Report]:
    path, kind = folder / METRICS_NAME, "metrics file"
    lines = filter(str.strip, read_text(path, kind, 16 * MAX_BYTES).splitlines())
    reports = [parse_json(line, f"{kind} {str(path)!r}", MAX_DEPTH) for line in lines]
    if not reports:
        raise OhHellError(f"{str(folder)!r} has made no report yet")
    for report in reports:
        for name in (*_AXES, "margin", "margin_ci95"):
            if not isinstance(report, dict) or not isinstance(report.get(name), int | float):
                raise OhHellError(f"{file_label(path, kind)} has a line without its {name}")
    return reports


def curves_picture(
    runs: Mapping[str, Sequence[Report]], by: str = "steps", path: PathLike = CURVES_NAME
) -> bytes:
    """The margin of each run by its name, as the contents for a file called `path`."""
    alone = len(runs) == 1  # its name is then the title
    lines = [_curve("" if alone else name, reports, by) for name, reports in runs.items()]
    title = f"{next(iter(runs)) if alone else 'Learning curves'}, with 95% intervals"
    chart = curves.Chart(title, _AXES[by][1], "margin against heuristic, points a game", lines)
    return curves.curves_picture([chart], path)


def _curve(name: str, reports: Sequence[Report], by: str) -> curves.Curve:
    def column(key: str) -> NDArray[np.float64]:
        values = (report.get(key) for report in reports)
        return np.array([v if isinstance(v, int | float) else np.nan for v in values], float)

    shown = [key for key in _DETAILS if key in reports[-1]] or ["bid_accuracy"]
    details = {key.replace("_", " "): column(key) for key in shown}
    x = column(by) / _AXES[by][0]
    return curves.Curve(name, x, column("margin"), column("margin_ci95"), details)
