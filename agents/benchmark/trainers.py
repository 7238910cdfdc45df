"""The built-in algorithms and users' trainers, each as a function that makes one run."""

import functools
import json
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from ohhell_agents.benchmark.results import Point, Run
from ohhell_agents.benchmark.tasks import CURVE_OPPONENT, Task
from ohhell_agents.benchmark.trial import Trial
from ohhell_agents.evaluation.duplicate import play_match
from ohhell_agents.imports import import_callable
from ohhell_agents.loading import AgentLike, load
from ohhell_agents.training.config import ALGORITHMS, Settings
from ohhell_env import OhHellError
from ohhell_env.errors import in_range, unknown

OnReport: TypeAlias = Callable[[int], None]  # told the steps so far

# It trains in the folder, fills in the run's curve, and returns the agent to score.
Trainer: TypeAlias = Callable[[Task, Run, Path, OnReport], AgentLike]


def find_trainer(name: str) -> Trainer:
    if name in ALGORITHMS:
        return functools.partial(_train_built_in, name)
    if ":" not in name:
        raise OhHellError(f"{unknown('algorithm', name, ALGORITHMS)}, or package.module:function")
    return functools.partial(_train_users, name, import_callable(name))


def _train_built_in(algo: str, task: Task, run: Run, folder: Path, on_report: OnReport) -> Path:
    from ohhell_agents.training.run import train

    settings = Settings(
        rules=task.rules, algo=algo, steps=task.steps, seed=run.seed, out=folder, resume=True
    )
    train(settings, lambda report: on_report(report["steps"]))
    lines = map(json.loads, (folder / "metrics.jsonl").read_text("utf-8").splitlines())
    run.curve = [Point(line["steps"], line["seconds"], line["margin"]) for line in lines]
    return folder


def _train_users(
    name: str,
    function: Callable[[Trial], AgentLike],
    task: Task,
    run: Run,
    folder: Path,
    on_report: OnReport,
) -> AgentLike:
    resumed_at = time.perf_counter()

    def report(steps: int, agent: AgentLike) -> None:
        nonlocal resumed_at
        seconds, steps = time.perf_counter() - resumed_at, in_range("steps", steps, 0, 2**53)
        match = play_match(agent, CURVE_OPPONENT, task.rules, task.curve_games, task.curve_deals)
        # After an interruption the trainer may have gone back to a checkpoint, or to the start.
        earlier = [point for point in run.curve if point.steps < steps]
        seconds += earlier[-1].seconds if earlier else 0.0
        run.curve = [*earlier, Point(steps, seconds, match.margin)]
        on_report(steps)
        resumed_at = time.perf_counter()

    folder.mkdir(exist_ok=True)
    try:
        agent = function(Trial(task.rules, task.steps, run.seed, folder, report))
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        raise OhHellError(
            f"{name} failed with {error!r}, at line {place.lineno} of {place.filename!r}"
        ) from error
    try:
        load(agent, task.rules)
    except OhHellError as error:
        raise OhHellError(f"{name} must return an agent: {error}") from error
    if not run.curve:
        report(task.steps, agent)
    return agent
