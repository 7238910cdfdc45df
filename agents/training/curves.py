"""Draws the learning curves of one run or of several."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ohhell_agents.evaluation.lettering import lettering
from ohhell_agents.training.run_folder import MAX_BYTES, MAX_DEPTH, METRICS_NAME
from ohhell_agents.training.status import Report
from ohhell_env import OhHellError
from ohhell_env.io.files import file_label, parse_json, read_text

CURVES_NAME = "curves.png"

_PANELS = ("entropy", "value_loss", "imitation_loss")
_AXES = {"steps": (1e6, "decisions learned from (millions)"), "seconds": (60, "minutes")}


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


def curves_picture(runs: Mapping[str, Sequence[Report]], by: str = "steps") -> bytes:
    """A PNG of the margin, with the algorithms' own figures beside it."""
    panels = [name for name in _PANELS if any(name in reports[-1] for reports in runs.values())]
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    mosaic: Any = [["margin", "margin", name] for name in panels or ["bid_accuracy"]]
    axes, (unit, caption) = figure.subplot_mosaic(mosaic, sharex=True), _AXES[by]
    for reports in runs.values():
        columns = {
            name: np.array([report.get(name, np.nan) for report in reports], float)
            for name in (by, "margin_ci95", *axes)
        }
        x, margin, spread = columns[by] / unit, columns["margin"], columns["margin_ci95"]
        axes["margin"].fill_between(x, margin - spread, margin + spread, alpha=0.2, linewidth=0)
        for name, panel in axes.items():
            panel.plot(x, columns[name], marker=".")
    if len(runs) > 1:
        labels, font = lettering(list(runs))
        axes["margin"].legend(axes["margin"].lines, labels, prop=font)
    for name, panel in axes.items():
        panel.set_title(name.replace("_", " "), loc="left")
        panel.grid(alpha=0.3)
    axes["margin"].axhline(0, color="grey", linewidth=0.8)
    axes["margin"].set_title("margin against heuristic, points a game (95%)", loc="left")
    figure.supxlabel(caption, fontsize="medium")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    return picture.getvalue()
