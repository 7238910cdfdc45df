"""Makes every run that a comparison still lacks, and writes its reports.

The folder holds `TASK/TRAINER/seed-N/` for each run, with `run.json` and the trainer's `training/`.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import filelock

from ohhell_agents.benchmark.report import curves_picture, markdown
from ohhell_agents.benchmark.results import Figures, Run, Summary, read_versioned, write_versioned
from ohhell_agents.benchmark.tasks import Task
from ohhell_agents.benchmark.trainers import OnReport, Trainer, find_trainer
from ohhell_agents.evaluation.duplicate import play_match
from ohhell_env import OhHellError
from ohhell_env.errors import in_range
from ohhell_env.io.files import file_label, write_atomically

MAX_SEEDS = 1000

_MARKER, _LOCK = "ohhell-benchmark.json", ".ohhell-benchmark.lock"


def run_suite(
    tasks: Sequence[Task],
    trainer_names: Sequence[str],
    seeds: int,
    out: Path,
    watch: Callable[[Task, str, int], OnReport],
) -> list[Summary]:
    """`watch(task, trainer, seed)` is called as each unfinished run starts."""
    trainers = {name: find_trainer(name) for name in trainer_names}
    seeds = in_range("seeds", seeds, 1, MAX_SEEDS)
    if not tasks or not trainers:
        raise OhHellError("a benchmark needs at least one task and one algorithm")
    summaries = []
    with _claimed(out):
        for task, name in itertools.product(dict.fromkeys(tasks), trainers):
            runs = []
            for seed in range(seeds):
                file = out / task.name / name.replace(":", "-") / f"seed-{seed}" / "run.json"
                runs.append(run := Run.read(file, task) if file.exists() else Run(seed))
                if not run.matches:
                    _finish(run, file, task, trainers[name], watch(task, name, seed))
            summaries.append(Summary(task, name, runs))
        write_versioned(out / "results.json", {"results": [each.to_dict() for each in summaries]})
        write_atomically(out / "results.md", markdown(summaries).encode())
        write_atomically(out / "curves.png", curves_picture(summaries))
    return summaries


def _finish(run: Run, file: Path, task: Task, trainer: Trainer, on_report: OnReport) -> None:
    def save_and_tell(steps: int) -> None:
        write_versioned(file, run.to_dict())
        on_report(steps)

    file.parent.mkdir(parents=True, exist_ok=True)
    agent = trainer(task, run, file.with_name("training"), save_and_tell)
    for opponent in task.opponents:
        match = play_match(agent, opponent, task.rules, task.games, task.deals)
        run.matches[opponent] = Figures(*(getattr(match, name) for name in Figures._fields))
    save_and_tell(task.steps)


@contextlib.contextmanager
def _claimed(out: Path) -> Iterator[None]:
    """Holds a folder that is new, empty or a benchmark's, so that no other file is replaced."""
    label = file_label(out, "folder")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        raise OhHellError(f"cannot make {label}: {getattr(error, 'strerror', error)}") from None
    if (out / _MARKER).exists():
        read_versioned(out / _MARKER)
    elif any(not path.name.startswith(".") for path in out.iterdir()):
        raise OhHellError(f"{label} holds other files than a benchmark's; choose another --out")
    lock = filelock.FileLock(out / _LOCK, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise OhHellError(f"another benchmark is running in {label}") from None
    try:
        write_versioned(out / _MARKER, {})
        yield
    finally:
        lock.release()
