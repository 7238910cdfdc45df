"""Makes one run: an algorithm on our rollout, or a user's whole trainer."""

import contextlib
import dataclasses
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeAlias

from ohhell_agents.benchmark.entries import Entry
from ohhell_agents.benchmark.results import Point, Run
from ohhell_agents.benchmark.tasks import CURVE_OPPONENT, PINNED, Task
from ohhell_agents.benchmark.trial import Trial
from ohhell_agents.evaluation.duplicate import play_match
from ohhell_agents.evaluation.exact import nash_conv
from ohhell_agents.loading import AgentLike, load
from ohhell_agents.runtime.imports import import_callable, users_code
from ohhell_agents.training.run import train
from ohhell_agents.training.run_folder import METRICS_NAME, SETTINGS_NAME, stored_settings
from ohhell_env import OhHellError
from ohhell_env.errors import in_range

OnReport: TypeAlias = Callable[[int], None]  # told the steps so far


@dataclasses.dataclass(frozen=True)
class Job:
    task: Task
    entry: Entry
    run: Run  # its curve is filled in as training goes
    folder: Path  # the run's, in that of its entry
    save: Callable[[], None]
    on_progress: OnReport
    threads: int | None
    reruns: int


def check(task: Task, entry: Entry) -> None:
    """Builds an algorithm and its model once, so that a mistake shows before any run starts."""
    if entry.model is not None:
        import torch

        from ohhell_agents.training.distributed import World
        from ohhell_agents.training.trainer import Trainer

        try:
            Trainer(entry.settings_for(task).checked(), World(torch.device("cpu")), from_init=False)
        except OhHellError as error:
            raise OhHellError(f"{entry.label}: {error}") from error


def train_job(job: Job) -> AgentLike:
    """Returns the agent to score."""
    with _torch_threads(job.threads):
        return _train_whole(job) if job.entry.model is None else _train_algorithm(job)


def _train_algorithm(job: Job) -> AgentLike:
    from ohhell_agents.training.checkpoint import KEPT_NAME

    task, run, folder = job.task, job.run, job.folder / "training"
    # All of an entry's seeds train alike, even if the defaults have changed since the first began.
    started = sorted(job.folder.parent.glob(f"seed-*/training/{SETTINGS_NAME}"))
    settings = stored_settings(started[0].parent) if started else job.entry.settings_for(task)
    settings = dataclasses.replace(
        settings, seed=run.seed, out=folder, resume=True, threads=job.threads
    )
    train(settings, on_status=lambda status: job.on_progress(status.counts.steps))
    lines = list(map(json.loads, (folder / METRICS_NAME).read_text("utf-8").splitlines()))
    if not settings.keep:  # version 0.1 kept no policies to measure, only its own margins
        run.curve = [Point(line["steps"], line["seconds"], line["margin"]) for line in lines]
        return folder
    run.settings = stored_settings(folder).to_dict()
    for line in lines[len(run.curve) :]:
        policy = folder / KEPT_NAME / f"{line['steps']:012}.safetensors"
        greedy, sampling = (
            load(policy, task.rules, temperature=temperature, model=settings.model)
            for temperature in (0, 1)
        )
        run.curve.append(_measured(task, line["steps"], line["seconds"], greedy, sampling))
        job.save()
    return load(folder, task.rules, model=settings.model)


def _train_whole(job: Job) -> AgentLike:
    task, run = job.task, job.run
    run.settings = job.entry.settings
    agent, point = _call_trainer(job, task.steps, job.folder / "training")
    if point is None:
        return agent
    # It never reported, so only shorter runs of their own can show how it learns.
    budgets = sorted({task.steps >> halvings for halvings in range(1, job.reruns + 1)} - {0})
    shorter = dataclasses.replace(job, run=Run(run.seed))
    points = [_call_trainer(shorter, steps, job.folder / f"rerun-{steps}")[1] for steps in budgets]
    run.curve = [*filter(None, points), point]
    return agent


def _call_trainer(job: Job, budget: int, folder: Path) -> tuple[AgentLike, Point | None]:
    """Returns the agent, and its own point if the trainer has reported none."""
    task, run, name = job.task, job.run, job.entry.algo
    resumed_at, reported = time.perf_counter(), 0

    def report(steps: int, agent: AgentLike) -> None:
        nonlocal resumed_at, reported
        seconds, steps = time.perf_counter() - resumed_at, in_range("steps", steps, 0, 2**53)
        # After an interruption the trainer may have gone back to a checkpoint, or to the start.
        earlier = [point for point in run.curve if point.steps < steps]
        seconds += earlier[-1].seconds if earlier else 0.0
        run.curve = [*earlier, _measured(task, steps, seconds, agent)]
        job.save()
        job.on_progress(steps)
        resumed_at, reported = time.perf_counter(), steps

    def due(steps: int) -> bool:
        return steps * task.curve_points // budget > reported * task.curve_points // budget

    folder.mkdir(exist_ok=True)
    trial = Trial(
        task.rules, budget, run.seed, folder, report, due, job.entry.settings, job.threads
    )
    with users_code(name):
        agent: AgentLike = import_callable(name)(trial)
    seconds = time.perf_counter() - resumed_at
    try:
        load(agent, task.rules)
    except OhHellError as error:
        raise OhHellError(f"{name} must return an agent: {error}") from error
    if not run.curve:
        return agent, _measured(task, budget, seconds, agent)
    if task.is_exact:  # its result is that of the agent that it returned
        run.curve[-1] = _measured(task, *run.curve[-1][:2], agent)
    return agent, None


def _measured(
    task: Task, steps: int, seconds: float, agent: AgentLike, sampling: AgentLike | None = None
) -> Point:
    """`sampling` is the same policy at temperature 1, if `agent` is one of ours."""
    opponent = PINNED[CURVE_OPPONENT]
    margin = play_match(agent, opponent, task.rules, task.curve_games, task.curve_deals).margin
    if not task.is_exact:
        return Point(steps, seconds, margin)
    exact = (nash_conv(each, task.rules) for each in (sampling, agent) if each is not None)
    return Point(steps, seconds, margin, *exact)


@contextlib.contextmanager
def _torch_threads(threads: int | None) -> Iterator[None]:
    if threads is None:
        yield
        return
    import torch

    usual = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(usual)
