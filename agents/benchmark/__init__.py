"""Comparisons of training methods, on our reference tasks or on yours."""

import dataclasses
import functools
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ohhell_agents.benchmark.methods import Method, MethodLike, read_methods
from ohhell_agents.benchmark.report import Summary, write_reports
from ohhell_agents.benchmark.store import Case, Point, make_current, read_versioned
from ohhell_agents.benchmark.tasks import TASKS, Task, TaskLike, load_task
from ohhell_agents.benchmark.trials import Runner, Trial
from ohhell_agents.evaluation.exact import nash_conv
from ohhell_agents.loading import resolve
from ohhell_agents.models.registry import ModelLike
from ohhell_agents.runtime.imports import seed_global_generators, working_folder_on_path
from ohhell_agents.runtime.outputs import PICTURE, check_outputs, claim_folder, json_bytes
from ohhell_agents.runtime.pictures import picture_format
from ohhell_agents.runtime.workers import Pool, Tell, WorkerLostError, worker_count
from ohhell_agents.training import ALGORITHMS
from ohhell_agents.training.trainer import check
from ohhell_env import OhHellError
from ohhell_env.errors import in_range, quoted
from ohhell_env.files import PathLike, write_atomically

__all__ = ["TASKS", "FailedRunsError", "Task", "Trial", "run"]

_MARKER = "ohhell-benchmark.json"
_BYTES_A_RUN = 1_000_000_000  # about what `hard-v1` takes


class FailedRunsError(OhHellError):
    """Some runs failed. The reports cover the others, and so does `results`."""

    def __init__(self, message: str, results: dict[str, Any]) -> None:
        super().__init__(message)
        self.results = results


class _CallbackError(BaseException):
    """Takes a failure of the caller's own past the handlers that would blame a run for it."""


@working_folder_on_path()
def run(
    tasks: Sequence[TaskLike] = ("small",),
    algos: Sequence[MethodLike] = ALGORITHMS,
    seeds: int = 5,
    out: PathLike = "runs/benchmark",
    *,
    models: Sequence[ModelLike] = ("cards",),
    steps: int | None = None,
    labels: Sequence[str] = (),
    picture: PathLike | None = None,
    reuse: bool = False,
    redo: bool = False,
    workers: int | None = 1,
    threads: int = 1,
    reruns: int = 0,
    on_report: Callable[[dict[str, Any]], object] | None = None,
    on_progress: Callable[[float, str], object] | None = None,
    owns_process: bool = False,
) -> dict[str, Any]:
    """Does what `ohhell benchmark` does, and returns what it writes to results.json.

    Each of `algos` is a name, a class, a trainer's function, or a pair of one and its settings.
    No hash can vouch for a class or function, so their stored runs need `reuse` or `redo`.

    `on_report` gets each new point of each run's curve. `on_progress` gets the share of the work
    that is done, and the name of the run that moved it. Both are called in this process. Its
    global generators are seeded before each run only with `owns_process`, and a worker's always.
    """
    if reuse and redo:
        raise OhHellError("give --reuse or --redo, not both")
    seeds, threads = in_range("seeds", seeds, 1, 1000), in_range("threads", threads, 1, 1024)
    options = threads, in_range("reruns", reruns, 0, 10), 0 if owns_process else os.getpid()
    count = worker_count(workers, _BYTES_A_RUN)
    out, extra = Path(out), None if picture is None else Path(picture)
    if extra is not None:
        picture_format(extra)
        if out.exists() or extra.absolute().parent != out.absolute():  # else it is yet to be made
            check_outputs((extra, PICTURE))
    chosen = [load_task(each).with_steps(steps) for each in _listed(tasks)]
    cases = _cases(chosen, read_methods(_listed(algos), _listed(models)), _listed(labels), out)
    errors, stops = defaultdict[Path, dict[int, str]](dict), []

    def hear(message: tuple[int, int | Point | str]) -> None:
        (case, seed), news = pending[message[0]], message[1]
        try:
            if isinstance(news, str):
                errors[case.folder][seed] = news
            elif isinstance(news, Point) and on_report:
                on_report(case.names(seed) | news.to_dict())
            elif isinstance(news, int) and on_progress:
                done[message[0]] = min(news, case.task.steps)
                name = f"{case.task.name}: {case.method.full_name}, seed {seed}"
                on_progress(sum(done) / budget, name)
        except Exception as error:
            raise _CallbackError(error) from None

    with claim_folder(out, "benchmark", _MARKER):
        if (out / _MARKER).exists():
            read_versioned(out / _MARKER)
        write_atomically(out / _MARKER, json_bytes({}))
        make_current(cases, reuse, redo)
        # A method that spells out its tuned settings has the same runs as one that does not.
        distinct = {case.folder: case for case in cases}.values()
        pending = [(c, seed) for c in distinct for seed in range(seeds) if not c.run(seed).matches]
        done, budget = [0] * len(pending), sum(case.task.steps for case, _ in pending)
        jobs = [functools.partial(_job, at, *each, options) for at, each in enumerate(pending)]
        try:
            with Pool(count if workers else max(1, count // threads)) as pool:
                list(pool.run(jobs, hear))
        except _CallbackError as error:
            raise error.args[0] from None
        except WorkerLostError as error:
            stops.append(f"{error}. The same command carries on")
        summaries = [Summary(case, seeds, errors[case.folder]) for case in cases]
        results = write_reports(summaries, out, extra)
    failure = "{trainer} failed on {task} from seed {seed}: {error}"
    if stops := [*stops, *map(failure.format_map, results["failures"])]:
        more = f". {len(stops) - 1} more failed, which results.md names" * (len(stops) > 1)
        raise FailedRunsError(f"{stops[0]}{more}", results)
    return results


def _job(index: int, case: Case, seed: int, options: tuple[int, int, int], tell: Tell) -> None:
    """A run that fails says why, and the others go on."""
    threads, reruns, borrowed_process = options
    tell((index, 0))
    if os.getpid() != borrowed_process:
        seed_global_generators(seed)
    try:
        Runner(case, seed, threads, lambda news: tell((index, news))).finish(reruns)
    except (Exception, SystemExit) as error:
        tell((index, str(error) if isinstance(error, OhHellError) else repr(error)))
    tell((index, case.task.steps))


def _listed(given: Any) -> list[Any]:
    """One name would otherwise be taken letter by letter."""
    is_one = isinstance(given, str | os.PathLike | Task) or callable(given)
    return [given] if is_one else list(given)


def _cases(tasks: list[Task], methods: list[Method], labels: list[str], out: Path) -> list[Case]:
    """Each is tried here, so that a mistake shows before any run starts."""
    if not (tasks and methods):
        raise OhHellError("a benchmark needs at least one task and one algorithm, and a model")
    # Methods that differ only in their model may share a label.
    names = [each.full_name if len(labels) == len(methods) else each.name for each in methods]
    distinct = list(dict.fromkeys(names))
    if labels and not (len(distinct) == len(labels) == len(set(filter(None, labels)))):
        raise OhHellError(
            f"give one label, unlike the others, for each of the {len(distinct)} methods "
            f"{quoted(distinct)}, not {quoted(labels)}"
        )
    label_of, cases = dict(zip(distinct, map(str, labels or distinct), strict=True)), []
    by_name, players = dict[str, Task](), functools.cache(resolve)
    for task in dict.fromkeys(tasks):
        if by_name.setdefault(task.name.casefold(), task) != task:
            raise OhHellError(f"two tasks are called {task.name!r}; rename one")
        try:
            opponents = {name: players(task.player(name)) for name in task.opponents}
            for opponent in opponents.values():
                opponent.load(task.rules)
            if task.exact and "uniform" not in task.references:
                references = {"uniform": nash_conv("random", task.rules), **task.references}
                task = dataclasses.replace(task, references=references)
        except OhHellError as error:
            raise OhHellError(f"the task {task.name}: {error}") from error
        for method, name in zip(methods, names, strict=True):
            try:
                if method.model:
                    check(method.settings_for(task))
            except OhHellError as error:
                raise OhHellError(f"{method.full_name}: {error}") from error
            cases.append(Case(task, opponents, method, label_of[name], out))
    return cases
