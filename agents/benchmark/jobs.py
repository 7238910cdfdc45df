"""Shares the unfinished runs out among workers, and passes their news on to the caller."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from ohhell_agents.benchmark import trainers
from ohhell_agents.benchmark.results import Point
from ohhell_agents.benchmark.store import Case
from ohhell_agents.runtime.workers import FORKS, Tell, share_out
from ohhell_env import OhHellError

OnReport: TypeAlias = Callable[[dict[str, Any]], object]
OnProgress: TypeAlias = Callable[[float, str], object]


class _CallbackError(BaseException):
    """Takes a failure of the caller's own past the handlers that would blame a run for it."""


@dataclasses.dataclass
class Jobs:
    cases: Sequence[Case]
    seeds: int
    on_report: OnReport | None
    on_progress: OnProgress | None

    def __post_init__(self) -> None:
        # An entry that spells out its tuned settings has the same runs as one that does not.
        distinct = {case.folder: case for case in self.cases}
        runs = ((case, seed) for case in distinct.values() for seed in range(self.seeds))
        self._pending = [(case, seed) for case, seed in runs if not case.run(seed).matches]
        self._steps = [0] * len(self._pending)
        self._budget = sum(case.task.steps for case, _ in self._pending)
        self.errors: dict[Path, dict[int, str]] = {folder: {} for folder in distinct}  # by seed

    def finish(self, workers: int, threads: int, reruns: int) -> None:
        """A run that fails is noted in `errors`, and the others go on."""
        if min(workers, len(self._pending)) > 1:
            for task, model in {(case.task, case.entry.model_name) for case, _ in self._pending}:
                trainers.warm_up(task, model)
        jobs = [
            functools.partial(_job, index, case, seed, threads, reruns)
            for index, (case, seed) in enumerate(self._pending)
        ]
        try:
            # A forked process hangs if it starts torch's threads after its parent has.
            with share_out(jobs, workers, self._hear, fork=FORKS and threads == 1) as results:
                list(results)
        except _CallbackError as error:
            raise error.args[0] from None

    def _hear(self, message: tuple[int, int | Point | str]) -> None:
        index, news = message
        case, seed = self._pending[index]
        task, entry = case.task, case.entry
        try:
            if isinstance(news, str):
                self.errors[case.folder][seed] = news
            elif isinstance(news, Point) and self.on_report:
                names = {"task": task.name, "trainer": entry.name, "label": case.label}
                self.on_report({**names, "model": entry.model_name, "seed": seed, **news.to_dict()})
            elif isinstance(news, int) and self.on_progress:
                self._steps[index] = min(news, task.steps)
                name = f"{task.name}: {entry.full_name}, seed {seed}"
                self.on_progress(sum(self._steps) / self._budget, name)
        except Exception as error:
            raise _CallbackError(error) from None


def _job(index: int, case: Case, seed: int, threads: int, reruns: int, tell: Tell) -> None:
    tell((index, 0))
    try:
        trainers.finish(case, seed, threads, reruns, lambda news: tell((index, news)))
    except (Exception, SystemExit) as error:
        tell((index, str(error) if isinstance(error, OhHellError) else repr(error)))
    tell((index, case.task.steps))
