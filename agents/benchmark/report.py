"""A comparison as Markdown tables and as a plot of learning curves."""

import io
import statistics
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from ohhell_agents.benchmark.results import Summary
from ohhell_agents.benchmark.tasks import CURVE_OPPONENT, Task
from ohhell_agents.evaluation.report import with_interval


def markdown(summaries: Sequence[Summary]) -> str:
    """A table for each task. Trainers' names are import paths, so backticks are enough."""
    sections = []
    for task, rivals in _by_task(summaries).items():
        against = (f"against `{name}`" for name in task.opponents)
        headings = ["algorithm", "seeds", *against, "bids made", "steps", "minutes a run"]
        rows = [headings, ["---", *["---:"] * (len(headings) - 1)], *map(_row, rivals)]
        sections += [
            f"### {task.name}",
            f"A budget of {task.steps:,} steps. Margins are points a game over {task.games:,} "
            "deal sequences, with 95% intervals across seeds.",
            "\n".join(f"| {' | '.join(row)} |" for row in rows),
        ]
    return "\n\n".join(sections) + "\n"


def curves_picture(summaries: Sequence[Summary]) -> bytes:
    """A PNG with a panel for each task."""
    by_task = _by_task(summaries)
    figure = Figure(figsize=(6 * len(by_task), 4.2), dpi=120, layout="constrained")
    panels = figure.subplots(1, len(by_task), squeeze=False)[0]
    for axes, (task, rivals) in zip(panels, by_task.items(), strict=True):
        lines = []
        for summary in rivals:
            steps, margin, half_width = np.reshape(summary.curve(), (-1, 3)).T
            lines += axes.plot(steps, margin, marker="o" if len(steps) == 1 else "")
            band = (margin - half_width, margin + half_width)
            axes.fill_between(steps, *band, color=lines[-1].get_color(), alpha=0.2, linewidth=0)
        axes.axhline(0, color="grey", linewidth=0.8)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.set(title=task.name, xlabel="steps", ylabel=f"margin against {CURVE_OPPONENT}")
        axes.grid(alpha=0.3)
        names = [summary.trainer for summary in rivals]
        axes.legend(lines, names, title="mean and 95% interval across seeds", loc="lower right")
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()


def _by_task(summaries: Sequence[Summary]) -> dict[Task, list[Summary]]:
    tasks = dict.fromkeys(summary.task for summary in summaries)
    return {task: [summary for summary in summaries if summary.task == task] for task in tasks}


def _row(summary: Summary) -> list[str]:
    runs = summary.runs
    return [
        f"`{summary.trainer}`",
        str(len(runs)),
        *(with_interval(*summary.margin(name)) for name in summary.task.opponents),
        f"{statistics.fmean(run.matches[CURVE_OPPONENT].bid_accuracy for run in runs):.1%}",
        f"{max(run.curve[-1].steps for run in runs):,}",
        f"{statistics.fmean(run.curve[-1].seconds for run in runs) / 60:.1f}",
    ]
