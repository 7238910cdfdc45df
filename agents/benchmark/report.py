"""A benchmark's runs summed up and compared: as JSON, Markdown, CSV and a picture."""

import itertools
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ohhell_agents.benchmark.methods import MAX_METHODS
from ohhell_agents.benchmark.store import METRICS, NAME_COLUMNS, Case, Point
from ohhell_agents.evaluation import statistics
from ohhell_agents.evaluation.compare import Comparison, judge, usual_within
from ohhell_agents.evaluation.statistics import half_width, mean_interval, with_interval
from ohhell_agents.runtime.outputs import PICTURE, csv_bytes, json_bytes, write_output
from ohhell_agents.runtime.pictures import Chart, Curve, curves_picture
from ohhell_agents.runtime.sheet import code, table
from ohhell_agents.training.curves import mean_curve
from ohhell_env.files import write_atomically

# Of results.json alone. In 1, the `margin_ci95` of `against` and `curve` covered only the seeds,
# and `comparisons` had a `probability` and a `p_value` in place of a `gain` and a `verdict`.
VERSION = 2
_EXACT_METRICS = ("nash_conv", "nash_conv_greedy")


class Summary:
    """One method's finished runs on one task. Its intervals cover both seeds and deals."""

    def __init__(self, case: Case, seeds: int, errors: dict[int, str]) -> None:
        self.case, self.task, self.errors, self.name = case, case.task, errors, case.label
        self.runs = [run for run in map(case.run, range(seeds)) if run.matches]
        self.complete = len(self.runs) == seeds  # else the seeds that survived would flatter it
        doubts = ", and ".join(dict.fromkeys(case.doubts()))
        self.notes = [f"its runs were kept although {doubts}"] if doubts else []
        if case.method.trains_against_the_judge(self.task):
            self.notes.append("it trained against the opponent that ranks, which flatters it")
        self.margins = case.margins(self.runs)

    def finals(self, metric: str | int | None = None) -> tuple[list[float], float]:
        """Each run's NashConv or margin against opponent n, and a half-width over the deals."""
        if metric is None:
            metric = "nash_conv" if self.task.exact else 0
        if isinstance(metric, str):
            return [getattr(run.curve[-1], metric) for run in self.runs], 0.0
        matches = [run.matches[self.task.opponents[metric]] for run in self.runs]
        luck = float(np.mean([match["margin_ci95"] for match in matches]))  # an upper bound
        if self.margins is not None:
            luck = mean_interval(self.margins[:, metric].mean(0))[1]
        return [match["margin"] for match in matches], luck

    def result(self, metric: str | int | None = None) -> tuple[float, float]:
        """The mean and its half-width, by default of what ranks."""
        values, luck = self.finals(metric)
        return float(np.mean(values)), half_width(luck, values)

    def curve(self, metric: str) -> Curve:
        """A curve has fewer deals than the final match, so their luck is scaled up from that."""
        luck = self.finals(0)[1] * math.sqrt(self.task.games / self.task.curve_games)
        luck *= metric == "margin"
        points = ([(p.steps, getattr(p, metric), luck) for p in run.curve] for run in self.runs)
        curves = [Curve(self.name, *np.array(each, float).T) for each in points]
        return mean_curve(curves, aligned=all(run.settings is not None for run in self.runs))

    def to_dict(self) -> dict[str, Any]:
        task, model = self.task, self.case.method.model_name
        exact = [key for key in _EXACT_METRICS if getattr(self.runs[0].curve[-1], key) is not None]
        curves = {metric: self.curve(metric) for metric in ("margin", *exact)}
        points = [{"steps": round(steps)} for steps in curves["margin"].x]
        for (metric, curve), (at, point) in itertools.product(curves.items(), enumerate(points)):
            point |= _as_json(curve.y[at], curve.ci95[at], metric)
        return {
            "task": task.name,
            "rules": task.rules.to_dict(),
            "steps": task.steps,
            "games": task.games,
            "trainer": self.case.method.name,
            "label": self.case.label,
            "model": model,
            "track": model or "whole trainers",
            **{k: v for key in exact for k, v in _as_json(*self.result(key), key).items()},
            "references": dict(task.references),
            "opponents": {name: task.player(name) for name in task.opponents},
            "against": {name: _as_json(*self.result(n)) for n, name in enumerate(task.opponents)},
            "curve": points,
            "runs": [run.to_dict() for run in self.runs],
            "notes": self.notes,
        }


def write_reports(summaries: Sequence[Summary], out: Path, picture: Path | None) -> dict[str, Any]:
    """Returns what results.json holds."""
    measured, sections, charts, pairs = [each for each in summaries if each.runs], [], [], []
    for task, group in itertools.groupby(measured, lambda each: each.task):
        rivals = sorted(group, key=lambda each: each.result()[0] * (1 if task.exact else -1))
        shared = [each.name for each in rivals]
        for each in (each for each in rivals if shared.count(each.name) > 1):
            each.name = f"{each.name} ({each.case.method.model_name})"
        # The best comes first, so even the largest sweep has it compared with every other.
        every = itertools.combinations((each for each in rivals if each.complete), 2)
        verdicts = {pair: _compare(*pair) for pair in itertools.islice(every, MAX_METHODS)}
        sections.append(_section(rivals, verdicts))
        charts.append(_chart(rivals))
        for (first, second), verdict in verdicts.items():
            a, b = first.case.method, second.case.method
            names = {"task": task.name, "first": a.name, "second": b.name, "model": a.model_name}
            by = {"second_model": b.model_name, "by": "nash_conv" if task.exact else "margin"}
            pairs.append(names | by | verdict.to_dict())
    failures = [
        each.case.names(seed) | {"error": error}
        for each in summaries
        for seed, error in sorted(each.errors.items())
    ]
    results = [each.to_dict() for each in measured]
    document = {"version": VERSION, "results": results, "comparisons": pairs, "failures": failures}
    write_atomically(out / "results.json", json_bytes(document))
    sections += [_failures(failures)] * bool(failures)
    write_atomically(out / "results.md", ("\n\n".join(sections) + "\n").encode())
    write_atomically(out / "results.csv", _results_csv(summaries))
    rows = ((*e.case.names(r.seed).values(), *p) for e in measured for r in e.runs for p in r.curve)
    write_atomically(out / "curves.csv", csv_bytes((*NAME_COLUMNS, *Point._fields), rows))
    (out / "curves.png").unlink(missing_ok=True)  # an earlier command's would pass for this one's
    for path in filter(None, [out / "curves.png", picture]) if charts else ():
        write_output(path, PICTURE, curves_picture(charts, path))
    return document


def _compare(first: Summary, second: Summary) -> Comparison:
    """As `compare` would at a single look. On an exact task the gain is the fall in NashConv."""
    task, within = first.task, usual_within(first.task.rules)
    is_paired = len(first.runs) > 1 and not task.exact  # one seed says nothing of a method
    if is_paired and first.margins is not None and second.margins is not None:
        return judge(first.margins[:, 0], second.margins[:, 0], task.rules, within)
    (a, a_luck), (b, b_luck) = first.finals(), second.finals()
    gain = round(abs(float(np.mean(a) - np.mean(b))), 9)  # rounding error must not break a tie
    width = round(half_width(a_luck + b_luck, a, b), 9)
    return Comparison(gain, width, task.games, within, needs_seeds=task.exact or math.isinf(width))


def _as_json(mean: float, half: float, name: str = "margin") -> dict[str, Any]:
    return {name: float(mean), f"{name}_ci95": statistics.finite_or_none(float(half))}


def _results_csv(summaries: Sequence[Summary]) -> bytes:
    """A row for each run. The match's metrics are against the opponent that ranks."""
    opponents = dict.fromkeys(name for summary in summaries for name in summary.task.opponents)
    columns = [*NAME_COLUMNS, "steps", "seconds", *_EXACT_METRICS, "opponent", *METRICS]
    columns += [*(f"margin_against_{name}" for name in opponents), "error"]
    rows = []
    for summary in summaries:
        names, first = summary.case.names, summary.task.opponents[0]
        for run in summary.runs:
            against = {f"margin_against_{name}": m["margin"] for name, m in run.matches.items()}
            metrics = run.curve[-1]._asdict() | run.matches[first] | against
            rows.append(names(run.seed) | metrics | {"opponent": first})
        rows += (names(seed) | {"error": text} for seed, text in sorted(summary.errors.items()))
    return csv_bytes(columns, (map(row.get, columns) for row in rows))


def _chart(rivals: Sequence[Summary]) -> Chart:
    """Each curve ends in the table's result, so that the two have one ranking."""
    task, curves = rivals[0].task, []
    for each in rivals:
        curve = each.curve("nash_conv" if task.exact else "margin")
        end = [float(np.mean([run.curve[-1].steps for run in each.runs])), *each.result()]
        columns = zip((curve.x, curve.y, curve.ci95), end, strict=True)
        x, y, ci95 = (np.append(column[:-1], last) for column, last in columns)
        curves.append(Curve(each.name, x, y, ci95))
    title = f"{task.name}, with 95% intervals over seeds{'' if task.exact else ' and deals'}"
    measure = "NashConv" if task.exact else f"margin against {task.opponents[0]}"
    return Chart(title, "steps", measure, curves, task.references, is_error=task.exact)


def _section(rivals: Sequence[Summary], verdicts: dict[tuple[Summary, Summary], Comparison]) -> str:
    """The table of one task, best first, and under it who beats whom."""
    task = rivals[0].task
    exact = ["NashConv", "of uniform", "NashConv, best move"] * task.exact
    against = (f"against {code(name)}" for name in task.opponents)
    headings = ["method", "model", "seeds", *exact, *against, "bids made", "steps", "minutes a run"]
    references = "; ".join(f"{name} {value:.3g}" for name, value in task.references.items())
    # Past five methods, only the best one's verdicts are printed.
    shown = [pair for pair in verdicts if len(verdicts) <= 10 or pair[0] is next(iter(verdicts))[0]]
    lines = [f"- {verdicts[a, b].sentence(code(a.name), code(b.name))}" for a, b in shown]
    lines += (f"- Note on {code(e.name)}: {_plain(note)}." for e in rivals for note in e.notes)
    parts = [
        f"### {_plain(task.name)}",
        f"A budget of {task.steps:,} steps. Margins are points a game over {task.games:,} "
        "deal sequences, with 95% intervals over seeds and deals."
        + f" NashConv is exact, ranks them, and lower is better: {references}." * task.exact
        + f" Margins to compare with: {references}." * bool(references and not task.exact),
        table(headings, *map(_row, rivals)),
        "\n".join(lines),
    ]
    return "\n\n".join(filter(None, parts))


def _plain(text: str) -> str:
    """A user's words must not be read as markup."""
    return text if re.fullmatch("[A-Za-z0-9 ,.:-]*", text) else code(text)


def _shown(mean: float, half: float, digits: int) -> str:
    """A result that no seed or deal changes has no interval to show."""
    return with_interval(mean, half, digits) if half > 1e-9 else f"{mean:+z.{digits}f}"


def _row(summary: Summary) -> list[str]:
    runs, task, model, exact = summary.runs, summary.task, summary.case.method.model_name, []
    if task.exact:
        mean, half = summary.result()
        greedy = _shown(*summary.result("nash_conv_greedy"), 2) if model else ""
        share = f"{mean / uniform:.1%}" if (uniform := task.references["uniform"]) else ""
        exact = [_shown(mean, half, 2).lstrip("+"), share, greedy.lstrip("+")]
    return [
        code(summary.case.label),
        code(model) if model else "",
        f"{len(runs)}" + f" ({len(summary.errors)} failed)" * bool(summary.errors),
        *exact,
        *(_shown(*summary.result(n), 1 + task.repeated) for n in range(len(task.opponents))),
        f"{np.mean([run.matches[task.opponents[0]]['bid_accuracy'] for run in runs]):.1%}",
        f"{max(run.curve[-1].steps for run in runs):,}",
        f"{np.mean([run.curve[-1].seconds for run in runs]) / 60:.1f}",
    ]


def _failures(failures: Sequence[dict[str, Any]]) -> str:
    lines = (
        f"- {code(each['label'])} on {code(each['task'])}"
        + f" with {code(str(each['model']))}" * bool(each["model"])
        + f", seed {each['seed']}: {code(each['error'])}"
        for each in failures
    )
    return "### Failed runs\n\nA method with a failed run gets no verdict.\n\n" + "\n".join(lines)
