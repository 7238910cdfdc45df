"""Makes one run: an algorithm on our rollout, or a user's whole trainer."""

import dataclasses
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from ohhell_agents.benchmark.entries import Entry
from ohhell_agents.benchmark.results import Figures, Point, Run, write_versioned
from ohhell_agents.benchmark.store import RUN_NAME, Case
from ohhell_agents.benchmark.tasks import Task
from ohhell_agents.benchmark.trial import Trial
from ohhell_agents.evaluation.duplicate import play_match
from ohhell_agents.evaluation.exact import nash_conv
from ohhell_agents.loading import AgentLike, load
from ohhell_agents.models.registry import MEMORY_MODEL, MODELS
from ohhell_agents.runtime.imports import users_code
from ohhell_agents.training.config import Settings
from ohhell_agents.training.curves import read_metrics
from ohhell_agents.training.run import train
from ohhell_agents.training.run_folder import SETTINGS_NAME, stored_settings
from ohhell_agents.training.status import Status
from ohhell_env import OhHellError
from ohhell_env.errors import in_range

Tell = Callable[[int | Point], object]  # is given the steps so far, and each new point


def check(task: Task, entry: Entry) -> None:
    """Builds an algorithm and its model once, so that a mistake shows before any run starts."""
    if entry.model is not None:
        import torch

        from ohhell_agents.training.distributed import World
        from ohhell_agents.training.trainer import Trainer

        try:
            Trainer(entry.settings_for(task).checked(), World(torch.device("cpu")), from_init=False)
        except OhHellError as error:
            raise OhHellError(f"{entry.full_name}: {error}") from error


def warm_up(task: Task, model: str | None) -> None:
    """Compiles and imports what runs need, once for all the workers that are then started."""
    with tempfile.TemporaryDirectory() as folder:
        agent: AgentLike = "random"
        if model is not None:
            model = model if model in MODELS else "mlp"
            episode, out = "game" if model == MEMORY_MODEL else "round", Path(folder)
            agent = train(
                Settings(rules=task.rules, model=model, episode=episode, steps=1, out=out)
            )
        play_match(agent, task.player(task.opponents[0]), task.rules, 1)
    if task.exact:
        nash_conv("random", task.rules)  # builds the tree


def finish(case: Case, seed: int, threads: int, reruns: int, tell: Tell) -> None:
    """Trains and scores a run, from wherever it has come to."""
    from ohhell_agents.training.devices import using_device  # which loads torch

    task, job = case.task, _Job(case, case.run(seed), threads, tell)
    job.folder.mkdir(parents=True, exist_ok=True)
    job.save()  # so that the folder says which code began it
    with using_device("cpu", 0, threads):
        agent = _train_whole(job, reruns) if case.entry.model is None else _train_algorithm(job)
        for opponent in task.opponents:
            match = play_match(agent, task.player(opponent), task.rules, task.games, task.deals)
            job.run.matches[opponent] = Figures(*(getattr(match, key) for key in Figures._fields))
    job.save()


@dataclasses.dataclass
class _Job:
    case: Case
    run: Run  # its curve is filled in as training goes
    threads: int
    tell: Tell
    resumed_at: float = 0.0  # when training last went on, so that measuring is not counted

    @property
    def folder(self) -> Path:
        return self.case.folder / f"seed-{self.run.seed}"

    def save(self) -> None:
        write_versioned(self.folder / RUN_NAME, self.run.to_dict())

    def start_clock(self) -> None:
        self.resumed_at = time.perf_counter()

    def seconds(self, steps: int) -> float:
        """Of training up to now, which is at `steps`."""
        earlier = [point.seconds for point in self.run.curve if point.steps < steps]
        return max(earlier, default=0.0) + time.perf_counter() - self.resumed_at

    def add(self, point: Point) -> None:
        """After an interruption, training may have gone back to a checkpoint or to the start."""
        self.run.curve = [*(each for each in self.run.curve if each.steps < point.steps), point]
        self.save()
        self.tell(point)
        self.start_clock()


def _train_algorithm(job: _Job) -> AgentLike:
    from ohhell_agents.training.checkpoint import KEPT_NAME

    task, entry, run, folder = job.case.task, job.case.entry, job.run, job.folder / "training"
    # All of an entry's seeds train alike, even if the defaults have changed since the first began.
    others = sorted(job.case.folder.glob("seed-*/training/*.safetensors"))
    begun = [folder] if (folder / SETTINGS_NAME).exists() else [each.parent for each in others]
    settings = today = entry.settings_for(task)
    if begun:  # but only the entry says which code runs, and on what
        kept = {key: getattr(today, key) for key in ("algo", "model", "rules", "opponents", "init")}
        settings = dataclasses.replace(stored_settings(begun[0]), **kept)
    settings = dataclasses.replace(
        settings, seed=run.seed, out=folder, resume=True, threads=job.threads
    )
    statuses = 0

    def on_status(status: Status) -> None:
        nonlocal statuses
        now, statuses = status.counts, statuses + 1
        if statuses <= 2:  # the first batch may wait for the compiler
            job.start_clock()
        run.curve = [point for point in run.curve if point.steps <= now.steps]
        for policy in sorted(folder.glob(f"{KEPT_NAME}/[0-9]*.safetensors")):
            steps = int(policy.stem)
            if steps > now.steps:  # it was kept after the last checkpoint
                policy.unlink()
            elif steps > max((point.steps for point in run.curve), default=0):
                seconds = job.seconds(steps) if statuses > 1 else now.seconds * steps / now.steps
                greedy, sampling = (
                    load(policy, task.rules, temperature=temperature, model=entry.model)
                    for temperature in (0, 1)
                )
                job.add(_measured(task, steps, seconds, greedy, sampling))
        job.tell(now.steps)

    train(settings, on_status=on_status)
    if settings.keep:
        run.settings = stored_settings(folder).to_dict()
    else:  # version 0.1 kept no policies to measure, only its own margins
        run.curve = [Point(r["steps"], r["seconds"], r["margin"]) for r in read_metrics(folder)]
    return load(folder, task.rules, model=entry.model)


def _train_whole(job: _Job, reruns: int) -> AgentLike:
    task, run = job.case.task, job.run
    run.settings, points = job.case.entry.settings, []
    agent, seconds = _call_trainer(job, task.steps, "training", job.add)
    if run.curve:
        if task.exact:  # its result is that of the agent that it returned
            run.curve[-1] = _measured(task, *run.curve[-1][:2], agent)
        return agent
    # It never reported, so only shorter runs of their own can show how it learns.
    for steps in sorted({task.steps >> halvings for halvings in range(1, reruns + 1)} - {0}):
        shorter, its_seconds = _call_trainer(job, steps, f"rerun-{steps}", lambda point: None)
        points.append(_measured(task, steps, its_seconds, shorter))
    run.curve = [*points, _measured(task, task.steps, seconds, agent)]
    for point in run.curve:
        job.tell(point)
    return agent


def _call_trainer(
    job: _Job, budget: int, name: str, add: Callable[[Point], None]
) -> tuple[AgentLike, float]:
    """Returns the agent, and the seconds since its last report."""
    task, entry, reported = job.case.task, job.case.entry, 0

    def report(steps: int, agent: AgentLike) -> None:
        nonlocal reported
        reported = in_range("steps", steps, 0, 2**53)
        add(_measured(task, reported, job.seconds(reported), agent))
        job.tell(reported)

    def due(steps: int) -> bool:
        return steps * task.curve_points // budget > reported * task.curve_points // budget

    (folder := job.folder / name).mkdir(exist_ok=True)
    settings = dict(entry.settings)
    trial = Trial(
        task.rules,
        budget,
        job.run.seed,
        folder,
        report,
        due,
        settings,
        job.threads,
        task.sparring_partner,
    )
    job.start_clock()
    with users_code(entry.algo):
        agent: AgentLike = entry.code(trial)
    seconds = time.perf_counter() - job.resumed_at
    try:
        load(agent, task.rules)
    except OhHellError as error:
        raise OhHellError(f"{entry.algo} must return an agent: {error}") from error
    return agent, seconds


def _measured(
    task: Task, steps: int, seconds: float, agent: AgentLike, sampling: AgentLike | None = None
) -> Point:
    """`sampling` is the same policy at temperature 1, if `agent` is one of ours."""
    opponent = task.player(task.opponents[0])
    margin = play_match(agent, opponent, task.rules, task.curve_games, task.curve_deals).margin
    if not task.exact:
        return Point(steps, seconds, margin)
    exact = (nash_conv(each, task.rules) for each in (sampling, agent) if each is not None)
    return Point(steps, seconds, margin, *exact)
