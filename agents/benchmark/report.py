"""A benchmark's results as Markdown tables and as a plot of learning curves."""

import io
import itertools
import math
import statistics
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from ohhell_agents.benchmark.comparison import Comparison, comparisons
from ohhell_agents.benchmark.results import Summary, by_track
from ohhell_agents.benchmark.tasks import CURVE_OPPONENT
from ohhell_agents.evaluation.lettering import lettering
from ohhell_agents.evaluation.report import with_interval
from ohhell_env.errors import printable

_COLUMNS = 3
_MOST_CURVES = 10  # in a panel, which is how many colours there are


def markdown(summaries: Sequence[Summary]) -> str:
    """A table for each task and track, and under it who beats whom."""
    sections = []
    for rivals in by_track(summaries):
        task = rivals[0].task
        exact = ["NashConv", "of uniform", "NashConv, best move"] * task.is_exact
        against = (f"against `{name}`" for name in task.opponents)
        headings = ["algorithm", "seeds", *exact, *against, "bids made", "steps", "minutes a run"]
        rows = [headings, ["---", *["---:"] * (len(headings) - 1)], *map(_row, rivals)]
        one_seed = "One seed does not separate any two of these." * (len(rivals) > 1)
        references = "; ".join(f"{name} {value:.3g}" for name, value in task.references.items())
        sections += [
            f"### {task.name}: {rivals[0].track}",
            f"A budget of {task.steps:,} steps. Margins are points a game over {task.games:,} "
            "deal sequences, with 95% intervals across seeds."
            + f" NashConv is exact, and lower is better: {references}."
            * task.is_exact,
            "\n".join(f"| {' | '.join(row)} |" for row in rows),
            "\n".join(map(_verdict, comparisons(rivals))) if len(rivals[0].runs) > 1 else one_seed,
        ]
    return "\n\n".join(filter(None, sections)) + "\n"


def curves_picture(summaries: Sequence[Summary]) -> bytes:
    """A PNG with a panel for each task and track."""
    tracks = by_track(summaries)
    rows = math.ceil(len(tracks) / _COLUMNS)
    columns = math.ceil(len(tracks) / rows)
    figure = Figure(figsize=(6 * columns, 4.2 * rows), dpi=120, layout="constrained")
    for place, rivals in enumerate(tracks, 1):
        _draw(figure.add_subplot(rows, columns, place), rivals)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()


def _draw(axes: Axes, rivals: Sequence[Summary]) -> None:
    task, lines, title = rivals[0].task, [], "mean and 95% interval across seeds"
    if len(rivals) > _MOST_CURVES:
        title = f"the best {_MOST_CURVES} of {len(rivals)}: {title}"
        rivals = sorted(rivals, key=lambda summary: -np.mean(summary.scores()))[:_MOST_CURVES]
    for summary in rivals:
        curve = summary.curve("nash_conv" if task.is_exact else "margin")
        steps, mean, half_width = np.reshape(curve, (-1, 3)).T
        lines += axes.plot(steps, mean, marker="o" if len(steps) < 5 else "")
        band = (mean - half_width, mean + half_width)
        axes.fill_between(steps, *band, color=lines[-1].get_color(), alpha=0.2, linewidth=0)
    for value, style in zip(task.references.values(), itertools.cycle(("-", "--", ":"))):
        lines.append(axes.axhline(value, color="grey", linewidth=1, linestyle=style))
    if task.is_exact:
        axes.set(yscale="log", ylabel="NashConv", ylim=(min(task.references.values()) / 2, None))
    else:
        axes.axhline(0, color="grey", linewidth=0.8)
        axes.set(ylabel=f"margin against {CURVE_OPPONENT}")
    heading = f"{task.name}: {rivals[0].track}"
    (heading, *names), font = lettering([heading, *(r.trainer for r in rivals), *task.references])
    font.set_size("small")
    axes.legend(lines, names, title=title, title_fontsize="small", prop=font)
    axes.set_title(heading, fontproperties=font, size="large")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set(xlabel="steps")
    axes.grid(alpha=0.3)


def _row(summary: Summary) -> list[str]:
    runs, task, exact = summary.runs, summary.task, []
    if task.is_exact:
        mean, half_width = summary.final("nash_conv")
        greedy = with_interval(*summary.final("nash_conv_greedy"), 2) if summary.model else ""
        share = f"{mean / task.references['uniform']:.1%}"
        exact = [with_interval(mean, half_width, 2).lstrip("+"), share, greedy.lstrip("+")]
    return [
        _code(summary.trainer).replace("|", r"\|"),
        str(len(runs)),
        *exact,
        *(with_interval(*summary.margin(name)) for name in task.opponents),
        f"{statistics.fmean(run.matches[CURVE_OPPONENT].bid_accuracy for run in runs):.1%}",
        f"{max(run.curve[-1].steps for run in runs):,}",
        f"{statistics.fmean(run.curve[-1].seconds for run in runs) / 60:.1f}",
    ]


def _verdict(pair: Comparison) -> str:
    first, second = _code(pair.first.trainer), _code(pair.second.trainer)
    low, high = pair.interval or (0, 1)
    chance = f"{pair.probability:.0%} of the time (95% interval {low:.0%} to {high:.0%})"
    verdict = "The seeds separate them." if pair.separated else "The seeds do not separate them."
    advice = " That takes at least four." * (len(pair.first.runs) < 4)
    return f"- A run of {first} beats one of {second} {chance}. {verdict}{advice}"


def _code(name: str) -> str:
    return f"`{printable(name).replace('`', chr(39))}`"
