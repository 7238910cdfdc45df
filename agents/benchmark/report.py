"""A benchmark's results as JSON, Markdown, CSV and a picture of the learning curves."""

import re
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ohhell_agents.benchmark.comparison import Comparison, comparisons
from ohhell_agents.benchmark.results import (
    Figures,
    Point,
    Summary,
    by_track,
    read_versioned,
    write_versioned,
)
from ohhell_agents.evaluation.report import with_interval
from ohhell_agents.runtime.curves import Chart, Curve, curves_picture
from ohhell_agents.runtime.outputs import PICTURE, check_outputs, csv_bytes, write_output
from ohhell_agents.runtime.pictures import picture_format
from ohhell_agents.runtime.sheet import code, table
from ohhell_env.io.files import write_atomically

_NAMES = ("task", "trainer", "label", "model", "seed")


def check_picture(path: Path | None, out: Path) -> None:
    if path is not None:
        picture_format(path)
        if out.exists() or path.absolute().parent != out.absolute():  # else it is about to be made
            check_outputs((path, PICTURE))


def write_reports(summaries: Sequence[Summary], out: Path, picture: Path | None) -> dict[str, Any]:
    """Returns what results.json holds."""
    tracks = by_track(summaries)
    verdicts = [list(comparisons(rivals)) for rivals in tracks]
    failures = [
        dict(zip((*_NAMES, "error"), (*_names(summary, seed), error), strict=True))
        for summary in summaries
        for seed, error in sorted(summary.errors.items())
    ]
    results = [summary.to_dict() for summary in summaries if summary.runs]
    pairs = [pair.to_dict() for pairs in verdicts for pair in pairs]
    document = {"results": results, "comparisons": pairs, "failures": failures}
    write_versioned(out / "results.json", document)
    sections = [*map(_section, tracks, verdicts), *[_failures(failures)] * bool(failures)]
    write_atomically(out / "results.md", ("\n\n".join(sections) + "\n").encode())
    write_atomically(out / "results.csv", _results_csv(summaries))
    write_atomically(out / "curves.csv", _curves_csv(summaries))
    if charts := list(map(_chart, tracks)):
        write_atomically(out / "curves.png", curves_picture(charts, "curves.png"))
        if picture is not None:
            write_output(picture, PICTURE, curves_picture(charts, picture))
    else:  # an earlier command's would pass for this one's
        (out / "curves.png").unlink(missing_ok=True)
    return read_versioned(out / "results.json")


def _names(summary: Summary, seed: int) -> tuple[object, ...]:
    return summary.task.name, summary.trainer, summary.label, summary.model, seed


def _results_csv(summaries: Sequence[Summary]) -> bytes:
    """A row for each run. The match's figures are against the opponent that ranks."""
    opponents = dict.fromkeys(name for summary in summaries for name in summary.task.opponents)
    columns = [*_NAMES, "steps", "seconds", "nash_conv", "nash_conv_greedy", "opponent"]
    columns += [*Figures._fields, *(f"margin_against_{name}" for name in opponents), "error"]
    rows: list[tuple[object, ...]] = []
    for summary in summaries:
        for run in summary.runs:
            (steps, seconds, _, *exact), first = run.curve[-1], summary.task.opponents[0]
            each = (run.matches[name].margin if name in run.matches else None for name in opponents)
            figures = steps, seconds, *exact, first, *run.matches[first], *each
            rows.append((*_names(summary, run.seed), *figures, None))
        blanks = [None] * (len(columns) - len(_NAMES) - 1)
        rows += ((*_names(summary, s), *blanks, text) for s, text in sorted(summary.errors.items()))
    return csv_bytes(columns, rows)


def _curves_csv(summaries: Sequence[Summary]) -> bytes:
    rows = ((*_names(s, run.seed), *p) for s in summaries for run in s.runs for p in run.curve)
    return csv_bytes((*_NAMES, *Point._fields), rows)


def _chart(rivals: Sequence[Summary]) -> Chart:
    task = rivals[0].task
    figure = "nash_conv" if task.exact else "margin"
    curves = [Curve(each.label, *np.reshape(each.curve(figure), (-1, 3)).T) for each in rivals]
    title = f"{task.name}: {rivals[0].track}, with 95% intervals across seeds"
    if task.exact:
        return Chart(title, "steps", "NashConv", curves, task.references, is_error=True)
    return Chart(title, "steps", f"margin against {task.opponents[0]}", curves, task.references)


def _section(rivals: Sequence[Summary], verdicts: Sequence[Comparison]) -> str:
    """The table of one task and track, and under it who beats whom."""
    task = rivals[0].task
    exact = ["NashConv", "of uniform", "NashConv, best move"] * task.exact
    against = (f"against {code(name)}" for name in task.opponents)
    headings = ["algorithm", "seeds", *exact, *against, "bids made", "steps", "minutes a run"]
    references = "; ".join(f"{name} {value:.3g}" for name, value in task.references.items())
    notes = [f"- Note on {code(each.label)}: {note}." for each in rivals for note in each.notes]
    parts = [
        f"### {_plain(task.name)}: {_plain(rivals[0].track)}",
        f"A budget of {task.steps:,} steps. Margins are points a game over {task.games:,} "
        "deal sequences, with 95% intervals across seeds."
        + f" NashConv is exact, and lower is better: {references}." * task.exact
        + f" Margins to compare with: {references}." * bool(references and not task.exact),
        table(headings, *map(_row, rivals)),
        "\n".join([*dict.fromkeys(map(_verdict, verdicts)), *notes]),
    ]
    return "\n\n".join(filter(None, parts))


def _plain(name: str) -> str:
    return name if re.fullmatch("[A-Za-z0-9 ,.:-]*", name) else code(name)


def _row(summary: Summary) -> list[str]:
    runs, task, exact = summary.runs, summary.task, []
    if task.exact:
        mean, half_width = summary.final("nash_conv")
        greedy = with_interval(*summary.final("nash_conv_greedy"), 2) if summary.model else ""
        share = f"{mean / uniform:.1%}" if (uniform := task.references["uniform"]) else ""
        exact = [with_interval(mean, half_width, 2).lstrip("+"), share, greedy.lstrip("+")]
    return [
        code(summary.label),
        f"{len(runs)}" + f" ({len(summary.errors)} failed)" * bool(summary.errors),
        *exact,
        *(with_interval(*summary.margin(name), 1 + task.repeated) for name in task.opponents),
        f"{statistics.fmean(run.matches[task.opponents[0]].bid_accuracy for run in runs):.1%}",
        f"{max(run.curve[-1].steps for run in runs):,}",
        f"{statistics.fmean(run.curve[-1].seconds for run in runs) / 60:.1f}",
    ]


def _verdict(pair: Comparison) -> str:
    if pair.interval is None:
        return "- One seed does not separate an entry from any other."
    (low, high), first, second = pair.interval, code(pair.first.label), code(pair.second.label)
    doubt = f"95% interval {low:.0%} to {high:.0%}, p = {pair.p_value:.2g}"
    chance = f"{pair.probability:.0%} of the time ({doubt})"
    verdict = "The seeds separate them." if pair.separated else "The seeds do not separate them."
    few = min(len(pair.first.runs), len(pair.second.runs)) < 4 and not pair.separated
    advice = " That takes at least four." * few
    return f"- A run of {first} beats one of {second} {chance}. {verdict}{advice}"


def _failures(failures: Sequence[dict[str, Any]]) -> str:
    lines = (
        f"- {code(each['label'])} on {code(each['task'])}"
        + f" with {code(str(each['model']))}" * bool(each["model"])
        + f", seed {each['seed']}: {code(each['error'])}"
        for each in failures
    )
    return "### Failed runs\n\nAn entry with a failed run gets no verdict.\n\n" + "\n".join(lines)
