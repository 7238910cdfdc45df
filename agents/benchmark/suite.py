"""Makes every run that a comparison still lacks, and writes its reports.

The folder holds `TASK/ENTRY/seed-N/` for each run, with `run.json` and the trainer's `training/`.
"""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ohhell_agents.benchmark.comparison import comparisons
from ohhell_agents.benchmark.entries import read_entries
from ohhell_agents.benchmark.report import curves_picture, markdown
from ohhell_agents.benchmark.results import (
    Figures,
    Run,
    Summary,
    by_track,
    read_versioned,
    write_versioned,
)
from ohhell_agents.benchmark.tasks import PINNED, Task
from ohhell_agents.benchmark.trainers import Job, OnReport, check, train_job
from ohhell_agents.evaluation.duplicate import play_match
from ohhell_agents.training.run_folder import locked
from ohhell_env import OhHellError
from ohhell_env.errors import in_range
from ohhell_env.io.files import file_label, write_atomically

MAX_SEEDS, MAX_RERUNS = 1000, 10

_MARKER, _LOCK = "ohhell-benchmark.json", ".ohhell-benchmark.lock"


def run_suite(
    tasks: Sequence[Task],
    trainer_names: Sequence[str],
    seeds: int,
    out: Path,
    watch: Callable[[Task, str, int], OnReport],
    *,
    models: Sequence[str] = ("cards",),
    threads: int | None = None,
    reruns: int = 0,
) -> list[Summary]:
    """`watch(task, entry, seed)` is called as each unfinished run starts."""
    entries = read_entries(trainer_names, models)
    seeds, reruns = (
        in_range("seeds", seeds, 1, MAX_SEEDS),
        in_range("reruns", reruns, 0, MAX_RERUNS),
    )
    threads = None if threads is None else in_range("threads", threads, 1, 1024)
    if not (tasks and entries and models):
        raise OhHellError("a benchmark needs at least one task and one algorithm, and a model")
    cases = list(itertools.product(dict.fromkeys(tasks), entries))
    for task, entry in cases:
        check(task, entry)
    summaries = [Summary(task, entry.name, [], entry.model) for task, entry in cases]
    with _claimed(out):
        for (index, (task, entry)), seed in itertools.product(enumerate(cases), range(seeds)):
            file = out / task.name / entry.folder / f"seed-{seed}" / "run.json"
            summaries[index].runs.append(
                run := Run.read(file, task) if file.exists() else Run(seed)
            )
            if not run.matches:
                save, tell = functools.partial(_save, run, file), watch(task, entry.label, seed)
                _finish(Job(task, entry, run, file.parent, save, tell, threads, reruns))
        _write_reports(summaries, out)
    return summaries


def _finish(job: Job) -> None:
    job.folder.mkdir(parents=True, exist_ok=True)
    agent, task = train_job(job), job.task
    for opponent in task.opponents:
        match = play_match(agent, PINNED[opponent], task.rules, task.games, task.deals)
        job.run.matches[opponent] = Figures(*(getattr(match, name) for name in Figures._fields))
    job.save()


def _save(run: Run, file: Path) -> None:
    write_versioned(file, run.to_dict())


def _write_reports(summaries: Sequence[Summary], out: Path) -> None:
    pairs = [pair.to_dict() for rivals in by_track(summaries) for pair in comparisons(rivals)]
    results = [summary.to_dict() for summary in summaries]
    write_versioned(out / "results.json", {"results": results, "comparisons": pairs})
    write_atomically(out / "results.md", markdown(summaries).encode())
    write_atomically(out / "curves.png", curves_picture(summaries))


@contextlib.contextmanager
def _claimed(out: Path) -> Iterator[None]:
    """Holds a folder that is new, empty or a benchmark's, so that no other file is replaced."""
    if (out / _MARKER).exists():
        read_versioned(out / _MARKER)
    elif out.is_dir() and any(not path.name.startswith(".") for path in out.iterdir()):
        label = file_label(out, "folder")
        raise OhHellError(f"{label} holds other files than a benchmark's; choose another --out")
    with locked(out / _LOCK, "benchmark"):
        write_versioned(out / _MARKER, {})
        yield
