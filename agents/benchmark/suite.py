"""Makes every run that a comparison still lacks, and writes its reports."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from ohhell_agents.benchmark import trainers
from ohhell_agents.benchmark.entries import Entry, EntryLike, read_entries
from ohhell_agents.benchmark.jobs import Jobs, OnProgress, OnReport
from ohhell_agents.benchmark.report import check_picture, write_reports
from ohhell_agents.benchmark.results import read_versioned, write_versioned
from ohhell_agents.benchmark.sources import source_digest
from ohhell_agents.benchmark.store import Case, make_current
from ohhell_agents.benchmark.task_file import TaskLike, load_task
from ohhell_agents.benchmark.tasks import Task
from ohhell_agents.core.agent import is_program
from ohhell_agents.evaluation.exact import nash_conv
from ohhell_agents.loading import load
from ohhell_agents.models.registry import ModelLike
from ohhell_agents.runtime.imports import working_folder_on_path
from ohhell_agents.runtime.outputs import claim_folder
from ohhell_agents.runtime.workers import WorkerLostError, worker_count
from ohhell_agents.training.config import ALGORITHMS
from ohhell_env import OhHellError
from ohhell_env.errors import in_range, quoted
from ohhell_env.io.files import PathLike

Item = TypeVar("Item")

MAX_SEEDS, MAX_RERUNS = 1000, 10

_MARKER = "ohhell-benchmark.json"
_BYTES_A_RUN = 1_000_000_000  # about what `hard-v1` takes


class FailedRunsError(OhHellError):
    """Some runs failed. The reports cover the others, and so does `results`."""

    def __init__(self, message: str, results: dict[str, Any]) -> None:
        super().__init__(message)
        self.results = results


@working_folder_on_path()
def run(
    tasks: Sequence[TaskLike] = ("small",),
    algos: Sequence[EntryLike] = ALGORITHMS,
    seeds: int = 5,
    out: PathLike = "runs/benchmark",
    *,
    models: Sequence[ModelLike] = ("cards",),
    steps: int | None = None,
    labels: Sequence[str] = (),
    picture: PathLike | None = None,
    redo: bool = False,
    workers: int | None = 1,
    threads: int = 1,
    reruns: int = 0,
    on_report: OnReport | None = None,
    on_progress: OnProgress | None = None,
) -> dict[str, Any]:
    """Does what `ohhell benchmark` does, and returns what it writes to results.json.

    `on_report` gets each new point of each run's curve. `on_progress` gets the share of the work
    that is done, and the name of the run that moved it. Both are called in this process.
    """
    seeds, threads = in_range("seeds", seeds, 1, MAX_SEEDS), in_range("threads", threads, 1, 1024)
    reruns = in_range("reruns", reruns, 0, MAX_RERUNS)
    count = worker_count(workers, _BYTES_A_RUN)
    workers = count if workers else max(1, count // threads)
    out, extra = Path(out), None if picture is None else Path(picture)
    check_picture(extra, out)
    entries = read_entries(_listed(algos), _listed(models))
    cases = _cases(_tasks(_listed(tasks), steps), entries, _listed(labels), out)
    if any(is_program(case.task.player(name)) for case in cases for name in case.task.opponents):
        workers = 1  # one process of a program serves the whole command
    with claim_folder(out, "benchmark", _MARKER):
        if (out / _MARKER).exists():
            read_versioned(out / _MARKER)
        write_versioned(out / _MARKER, {})
        make_current(cases, redo)
        jobs, stops = Jobs(cases, seeds, on_report, on_progress), []
        try:
            jobs.finish(workers, threads, reruns)
        except WorkerLostError as error:
            stops.append(f"{error}. The same command carries on")
        summaries = [case.summary(seeds, jobs.errors[case.folder]) for case in cases]
        summaries += (summary for case in cases for summary in case.untuned(seeds))
        results = write_reports(summaries, out, extra)
    stops += (
        f"{each['trainer']} failed on {each['task']} from seed {each['seed']}: {each['error']}"
        for each in results["failures"]
    )
    if stops:
        more = f". {len(stops) - 1} more failed, which results.md names" * (len(stops) > 1)
        raise FailedRunsError(f"{stops[0]}{more}", results)
    return results


def _listed(given: Sequence[Item]) -> Sequence[Item]:
    """One name would otherwise be taken letter by letter."""
    one: Any = given
    return [one] if isinstance(one, str | os.PathLike | Task) or callable(one) else list(given)


def _tasks(given: Sequence[TaskLike], steps: int | None) -> list[Task]:
    """Each is tried here, so that a mistake shows before any run starts."""
    tasks: dict[str, Task] = {}
    for task in (load_task(each).with_steps(steps) for each in given):
        try:
            for opponent in task.opponents:
                load(task.player(opponent), task.rules)
            if task.exact and "uniform" not in task.references:
                references = {"uniform": nash_conv("random", task.rules), **task.references}
                task = dataclasses.replace(task, references=references)
        except OhHellError as error:
            raise OhHellError(f"the task {task.name}: {error}") from error
        if tasks.setdefault(task.name.casefold(), task) != task:
            raise OhHellError(f"two tasks are called {task.name!r}; rename one")
    return list(tasks.values())


def _cases(tasks: list[Task], entries: list[Entry], labels: Sequence[str], out: Path) -> list[Case]:
    if not (tasks and entries):
        raise OhHellError("a benchmark needs at least one task and one algorithm, and a model")
    names = list(dict.fromkeys(entry.name for entry in entries))
    if labels and not (len(names) == len(labels) == len(set(filter(None, labels)))):
        raise OhHellError(
            f"give one label, unlike the others, for each of the {len(names)} entries "
            f"{quoted(names)}, not {quoted(labels)}"
        )
    label_of, cases = dict(zip(names, map(str, labels or names), strict=True)), []
    sources = [source_digest(entry.code, entry.model_code) for entry in entries]
    for task in tasks:
        for entry, source in zip(entries, sources, strict=True):
            trainers.check(task, entry)
            cases.append(Case(task, entry, label_of[entry.name], source, out))
    return cases
