"""Makes one run: an algorithm on our rollout, or a user's whole trainer."""

import dataclasses
import io
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ohhell_agents.benchmark.fingerprint import FILE, POLICY
from ohhell_agents.benchmark.store import MARGINS_NAME, METRICS, NAMED, RUN_NAME, Case, Point
from ohhell_agents.evaluation.duplicate import play_match
from ohhell_agents.evaluation.exact import nash_conv
from ohhell_agents.loading import AgentLike, resolve
from ohhell_agents.runtime.imports import users_code
from ohhell_agents.runtime.outputs import json_bytes
from ohhell_agents.runtime.signals import handle_stops
from ohhell_agents.runtime.workers import Tell
from ohhell_agents.training import train
from ohhell_agents.training.ranks import using_device
from ohhell_agents.training.run_folder import KEPT_NAME, Status, stored_settings
from ohhell_env import OhHellError, Rules
from ohhell_env.errors import in_range
from ohhell_env.files import write_atomically


@dataclasses.dataclass(frozen=True)
class Trial:
    """One run to make. A trainer takes this and returns an agent, or what `load` takes.

    A trainer that never reports is taken to have used the whole budget. One whose reports stop
    early has failed, so report `steps` at the end if you stop early on purpose.
    """

    rules: Rules
    steps: int  # the budget, in decisions learned from
    seed: int  # seed your generators from it; commands and workers seed the global ones for you
    folder: Path  # the trainer's own; after an interruption it is called with the same one
    report: Callable[[int, AgentLike], None]  # (steps so far, agent): adds to the learning curve
    due: Callable[[int], bool]  # whether the task's next point is reached
    settings: Mapping[str, Any]  # those that follow its name in `--algos`
    threads: int  # `--threads`; torch is already set to it
    opponent: str | None = None  # on a repeated task, the name of the one to train against


class Runner:
    """Trains and scores a run, from wherever it has come to. `tell` gets its steps and points."""

    def __init__(self, case: Case, seed: int, threads: int, tell: Tell) -> None:
        self.case, self.task, self.method = case, case.task, case.method
        self.run, self.folder = case.run(seed), case.run_folder(seed)
        self.threads, self.tell, self.clock = threads, tell, 0.0
        # One process of a program serves all of the run's matches.
        self.opponents = [
            each.load(self.task.rules) if each.name.kind == "program" else each
            for each in case.opponents.values()
        ]

    def finish(self, reruns: int) -> None:
        task, run, fingerprint = self.task, self.run, self.case.fingerprint
        for key, digest in (before := fingerprint.files_now()).items():
            if key.startswith(POLICY) and digest != fingerprint.digests[key]:
                raise OhHellError(f"{key} changed while the benchmark ran")
        self.folder.mkdir(parents=True, exist_ok=True)
        self._save()  # so that the folder says which code began it
        try:
            with using_device("cpu", 0, self.threads):
                agent = self._train_algorithm() if self.method.model else self._train_whole(reruns)
                deals = task.rules, task.games, task.deals
                matches = [play_match(agent, each, *deals) for each in self.opponents]
            np.save(margins := io.BytesIO(), [match.margins for match in matches])
            write_atomically(self.folder / MARGINS_NAME, margins.getvalue())
            metrics = ({key: getattr(match, key) for key in METRICS} for match in matches)
            run.matches = dict(zip(task.opponents, metrics, strict=True))
        finally:
            # A file that changed during the run is one that it writes, such as a log.
            for key, digest in fingerprint.files_now().items():
                if key.startswith(FILE) and digest != before[key] and isinstance(run.source, dict):
                    run.source.pop(key, None)
            self._save()

    def _save(self) -> None:
        write_atomically(self.folder / RUN_NAME, json_bytes(self.run.to_dict()))

    def _seconds(self, steps: int) -> float:
        """Of training up to now, which is at `steps`. Measuring does not count."""
        earlier = [point.seconds for point in self.run.curve if point.steps < steps]
        return max(earlier, default=0.0) + time.perf_counter() - self.clock

    def _add(self, point: Point) -> None:
        """After an interruption, training may have gone back to a checkpoint or to the start."""
        self.run.curve = [*(each for each in self.run.curve if each.steps < point.steps), point]
        self._save()
        self.tell(point)
        self.clock = time.perf_counter()

    def _measure(self, steps: int, seconds: float, agent: AgentLike) -> Point:
        task, agents = self.task, [spec := resolve(agent, self.method.model)]
        match = play_match(spec, self.opponents[0], task.rules, task.curve_games, task.curve_deals)
        if self.method.model:  # good play may need to mix its moves
            agents.insert(0, dataclasses.replace(spec, temperature=1.0))
        exact = (nash_conv(each, task.rules) for each in agents if task.exact)
        return Point(steps, seconds, match.margin, *exact)

    def _train_algorithm(self) -> AgentLike:
        run, folder, calls = self.run, self.folder / "training", 0
        settings = today = self.method.settings_for(self.task)
        # All of a method's seeds train alike, even if the defaults have changed since the first.
        begun = [*folder.glob(RUN_NAME), *self.case.folder.glob("seed-*/training/*.safetensors")]
        if begun:
            own = {key: getattr(today, key) for key in (*NAMED, "device", "workers")}
            settings = dataclasses.replace(stored_settings(begun[0].parent), **own)
        where: Any = {"out": folder, "resume": True, "threads": today.threads or self.threads}
        settings = dataclasses.replace(settings, seed=run.seed, **where)

        def on_status(status: Status) -> None:
            nonlocal calls
            now, calls = status.counts, calls + 1
            if calls <= 2:  # the first batch may wait for the compiler
                self.clock = time.perf_counter()
            run.curve = [point for point in run.curve if point.steps <= now.steps]
            for policy in sorted(folder.glob(f"{KEPT_NAME}/[0-9]*.safetensors")):
                if (steps := int(policy.stem)) > now.steps:  # it was kept after the last checkpoint
                    policy.unlink()
                elif steps > max((point.steps for point in run.curve), default=0):
                    seconds = self._seconds(steps) if calls > 1 else now.seconds * steps / now.steps
                    self._add(self._measure(steps, seconds, policy))
            if status.progress == 1 and not settings.keep:
                self._add(self._measure(now.steps, now.seconds, folder))
            self.tell(now.steps)

        train(settings, on_status=on_status)
        run.settings = stored_settings(folder).to_dict()
        return resolve(folder, self.method.model)

    def _train_whole(self, reruns: int) -> AgentLike:
        budget, run = self.task.steps, self.run
        run.settings = self.method.settings
        agent, seconds = self._call_trainer(budget, "training", self._add)
        if not run.curve:  # it never reported, so only shorter runs can show how it learns
            points = []
            for steps in sorted({budget >> halvings for halvings in range(1, reruns + 1)} - {0}):
                shorter, its_seconds = self._call_trainer(steps, f"rerun-{steps}", lambda _: None)
                points.append(self._measure(steps, its_seconds, shorter))
            run.curve = [*points, self._measure(budget, seconds, agent)]
            for point in run.curve:
                self.tell(point)
            return agent
        reported = [0, *(point.steps for point in run.curve)]
        if budget - reported[-1] > max(budget / 10, *np.diff(reported)):  # another report was due
            raise OhHellError(
                f"{self.method.algo} stopped after {reported[-1]:,} of its {budget:,} steps; if it "
                "has finished, let it call trial.report(trial.steps, agent) before it returns"
            )
        if self.task.exact:  # its result is that of the agent that it returned
            run.curve[-1] = self._measure(*run.curve[-1][:2], agent)
        return agent

    def _call_trainer(
        self, budget: int, name: str, add: Callable[[Point], None]
    ) -> tuple[AgentLike, float]:
        """Returns the agent, and the seconds since its last report."""
        task, method, reported, stopped = self.task, self.method, 0, threading.Event()

        def report(steps: int, agent: AgentLike) -> None:
            nonlocal reported
            reported = in_range("steps", steps, 0, 2**53)
            add(self._measure(reported, self._seconds(reported), agent))
            self.tell(reported)

        def due(steps: int) -> bool:
            return steps * task.curve_points // budget > reported * task.curve_points // budget

        def stop() -> None:
            stopped.set()
            raise KeyboardInterrupt

        (folder := self.folder / name).mkdir(exist_ok=True)
        rest = dict(method.settings), self.threads, task.sparring_partner
        trial = Trial(task.rules, budget, self.run.seed, folder, report, due, *rest)
        self.clock = time.perf_counter()
        try:
            with handle_stops(stop), users_code(method.algo):
                agent = method.code(trial)
        finally:
            if stopped.is_set():  # whatever the trainer made of it
                raise KeyboardInterrupt
        try:
            return resolve(agent), time.perf_counter() - self.clock
        except OhHellError as error:
            raise OhHellError(f"{method.algo} must return an agent: {error}") from error
