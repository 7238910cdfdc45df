"""One rank's training loop: play a batch, learn from it, and now and then report and save.

Every rank runs it, and all decide from the same counts. Only rank 0 writes and calls back.
"""

import contextlib
import logging
import math
import shlex
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
import torch
from torch import nn

from ohhell_agents.core.arena import CALLER
from ohhell_agents.core.entrant import Entrant
from ohhell_agents.loading import load, resolve
from ohhell_agents.models.agent import policy_agent
from ohhell_agents.models.base import Critic
from ohhell_agents.models.files import Header
from ohhell_agents.models.registry import build_model, model_name
from ohhell_agents.runtime.imports import import_callable, users_code
from ohhell_agents.runtime.signals import handle_stops
from ohhell_agents.training import reports
from ohhell_agents.training.algorithms import DMC, MMD, NFSP, PPO, Algorithm, Named, detached, means
from ohhell_agents.training.attributes import Attributes
from ohhell_agents.training.checkpoint import Checkpoint, UnusableError
from ohhell_agents.training.curves import CURVES_NAME, curves_picture
from ohhell_agents.training.lookahead import Lookahead
from ohhell_agents.training.opponents import Matchmaker
from ohhell_agents.training.optimizer import Optimizer, Pace
from ohhell_agents.training.ranks import World, seeded
from ohhell_agents.training.rollout import Episodes, Rounds, Stopwatch, collect
from ohhell_agents.training.run_folder import CHECKPOINT_NAME, Counts, Listener, Run, Status
from ohhell_agents.training.settings import PAST, Settings, first_policy
from ohhell_env import OhHellError, Rules, jit
from ohhell_env.errors import quoted
from ohhell_env.files import write_atomically

SAVE_SECONDS = 30
_SAVED_A_SECOND = 4_000_000  # bytes: a checkpoint with a large replay buffer is written less often
_BUILT_IN = {kind.__name__.lower(): kind for kind in (PPO, DMC, NFSP, MMD, Lookahead)}


def train_rank(run: Run, world: World, on_report: Listener, on_status: Listener) -> None:
    """Trains until the budget is spent, or else saves the run and raises KeyboardInterrupt."""
    with jit.mode("large"), _saying_what_is_left(run.folder, world):
        trainer = Trainer(run, world)
        trainer.warm_up()
        trainer.counts = trainer.checkpoint.restore()
        trainer.loop(on_report, on_status)
    if trainer.progress < 1:
        raise KeyboardInterrupt


def check(settings: Settings) -> None:
    """Builds a run's model, algorithm and opponents, to find any mistake. It writes nothing."""
    settings = settings.starting_from(init := first_policy(settings.init))
    pool = (None if each == PAST else resolve(each, settings.model) for each in settings.opponents)
    Trainer(Run(settings, Path(), tuple(pool), init), World(torch.device("cpu")))


class Trainer:
    def __init__(self, run: Run, world: World) -> None:
        self.settings = settings = run.settings
        self.folder, self.world, self.counts = run.folder, world, Counts()
        self.rules = settings.fixed_rules or Rules()  # a mix is measured under river
        self._stopwatch, kind = Stopwatch(), algorithm_class(settings.algo)
        self._label = f"the algorithm {settings.to_dict()['algo']}"
        with seeded(settings.seed, world.device):
            self.model = build_model(settings.model, self.rules, settings.shape, kind.needs_values)
            if run.init is not None:
                self.model.load(run.init)
            if self.model.memory_size and not settings.whole_games:
                raise OhHellError(
                    f"the model {model_name(settings.model)} remembers earlier rounds, and an "
                    "episode of one round has none; train it with --episode game"
                )
            if settings.whole_games and isinstance(self.model.critic, Critic):
                self.model.critic.read_standings()
            with users_code(self._label):
                self.algorithm = kind(self.model, settings).to(world.device).eval()
            self._matchmaker = Matchmaker(settings, run.opponents, self.model, world)
        pace = Pace(settings.learning_rate, settings.weight_decay, settings.optimizer)
        self.optimizer = self.algorithm.optimizer = Optimizer(self.algorithm, pace, world)
        modules = nn.ModuleDict({"algorithm": self.algorithm, "pool": self._matchmaker.pool})
        with users_code(self._label):
            attributes = Attributes({**modules, **self._matchmaker.stateful_agents}, world.device)
        self.checkpoint = Checkpoint(
            run.folder, _header(settings, world), self.model, modules, self.optimizer, attributes
        )

    def warm_up(self) -> None:
        """Meets the main kernels in a few bids, so that they all compile side by side."""
        rules, entrant = self.rules, Entrant(reports.BASELINE, load(reports.BASELINE, self.rules))
        seating = np.where(np.eye(2, rules.players), CALLER, 0)
        decisions = Rounds(rules, np.zeros(2, int), 0, "points", [entrant], seating).decisions()
        with seeded(self.settings.seed, self.world.device), users_code(self._label):
            self.model.encode(rules, *decisions)
            policy_agent(self.model.policy(rules), rules).act_batch(*decisions[:2])
        jit.wait()

    @property
    def progress(self) -> float:
        """The share of the budget that is spent."""
        return self.settings.share_spent(self.counts.steps, self.counts.seconds)

    def loop(self, on_report: Listener, on_status: Listener) -> None:
        counts, leads, stop = self.counts, self.world.rank == 0, threading.Event()
        schedule = reports.Schedule(self.settings.reports, self.settings.expected_steps)
        shown, saved_at, size = len(counts.reports), -math.inf, 0

        def stop_soon() -> None:
            stop.set()
            if leads:
                logging.getLogger("ohhell").warning(
                    "ohhell: saving after this batch; press Ctrl-C again to stop at once"
                )

        with handle_stops(stop_soon), contextlib.ExitStack() as stack:
            if leads:
                log = stack.enter_context(reports.tensorboard_log(self.folder, counts.steps))
            if counts.steps == 0:
                self._report()
            on_status(Status(self.folder, self.progress, counts))
            for before in self._batches(stop):
                if report_due := schedule.is_due(before, self.progress, counts.batches, self.world):
                    schedule.spend(self._report())
                if leads and reports.passed_mark(before, self.progress, self.settings.keep):
                    self.checkpoint.keep_policy(counts)
                pause, waited = size / _SAVED_A_SECOND, counts.seconds - saved_at
                if (report_due and pause < 5) or waited >= max(SAVE_SECONDS, pause):
                    saved_at, size = counts.seconds, self.checkpoint.save(counts, self.progress)
                elif leads and report_due:
                    self.checkpoint.write_copies(counts)
                for report in counts.reports[shown:] if leads else ():
                    log(report)
                    on_report(report)
                shown = len(counts.reports)
                on_status(Status(self.folder, self.progress, counts))
            self.checkpoint.save(counts, self.progress)
            if leads:
                picture = curves_picture({self.folder.name: [counts.reports]}, "steps", CURVES_NAME)
                write_atomically(self.folder / CURVES_NAME, picture)
            self.world.all_reduce(torch.zeros(1))  # none hangs up before all is written

    def _batches(self, stop: threading.Event) -> Iterator[float]:
        """After each, yields the progress before it. All ranks stop together."""
        counts, clock, stop_requests = self.counts, None, 0
        while (before := self.progress) < 1 and not stop_requests:
            decisions, metrics = self._learn_batch()
            now = time.monotonic()
            elapsed = now - clock if clock and self.world.rank == 0 else 0.0
            news = torch.tensor([decisions, elapsed, stop.is_set()], dtype=torch.float64)
            steps, seconds, stop_requests = self.world.all_reduce(news).tolist()
            counts.batches += 1
            counts.steps += int(steps)
            counts.seconds += seconds
            counts.metrics |= {name: each for name, each in metrics.items() if math.isfinite(each)}
            self._matchmaker.take_snapshots(before, self.progress)
            yield before
            if clock is None:  # it starts after the first batch, which may wait for the compiler
                self._stopwatch, now = Stopwatch(), time.monotonic()
            clock = now

    def _learn_batch(self) -> tuple[int, dict[str, float]]:
        """Returns this rank's decisions, and metrics to log."""
        random = np.random.default_rng([self.settings.seed, self.world.rank, self.counts.batches])
        algorithm, matchmaker = self.algorithm, self._matchmaker
        algorithm.progress = self.progress
        self._stopwatch.lap("other")
        with seeded(int(random.integers(2**63)), self.world.device), users_code(self._label):
            if isinstance(algorithm, Lookahead) and algorithm.enter_stage():
                decisions = algorithm.play(matchmaker, random)
                self._stopwatch.lap("inference")
                metrics = algorithm.train().learn_from_branches(matchmaker.actions, random)
            else:
                decisions, metrics = self._learn_from(matchmaker.seat(random, self.progress))
            algorithm.eval()
            logged = {name: float(value) for name, value in detached(metrics).items()}
        self.optimizer.average_weights()
        self._stopwatch.lap("update")
        return decisions, logged

    def _learn_from(self, groups: list[Episodes]) -> tuple[int, Named]:
        algorithm, model, progress = self.algorithm, self.algorithm.model, self.algorithm.progress
        rollout = collect(groups, model, algorithm.act, self._stopwatch)
        metrics, auxiliary = algorithm.train().learn(rollout) or {}, []
        self.optimizer.keep_up(progress)
        for loss in model.auxiliary_losses(rollout.inputs, self.settings.minibatches):
            self.optimizer.step(loss, progress)
            auxiliary.append(detached({"side_loss": loss}))
        model.fit(rollout.inputs, progress, self.world.all_reduce)
        if self.settings.whole_games and self.settings.opponents:
            self.counts.margins = reports.tally_margins(self.counts.margins, groups, self.world)
        return len(rollout), metrics | means(auxiliary)

    def _report(self) -> float:
        """Adds a line for metrics.jsonl, and returns the seconds that it took."""
        counts, spent, whole_games = self.counts, self._stopwatch.seconds, self.settings.whole_games
        self._stopwatch.lap("other")
        new_steps = counts.steps - (counts.reports[-1]["steps"] if counts.reports else 0)
        games, start = reports.report_games(new_steps, self.rules), spent["reports"]
        with seeded(self.settings.seed, self.world.device), users_code(self._label):
            match = reports.measure(self.model, self.rules, games, self.world, whole_games)
        match |= reports.margins_against(self._matchmaker.names, counts.margins)
        self._stopwatch.lap("reports")
        counts.reports.append(
            {
                **counts.metrics,
                "steps": counts.steps,
                "seconds": round(counts.seconds, 2),
                **match,
                "games": games,
                "memory_mb": round(psutil.Process().memory_info().rss / 1e6),
                **{f"time_{part}": round(spent[part] / sum(spent.values()), 3) for part in spent},
            }
        )
        counts.margins, counts.metrics = [], {}
        return spent["reports"] - start


def algorithm_class(algo: object) -> type[Algorithm]:
    found = algo
    if isinstance(found, str):
        found = _BUILT_IN.get(found) or import_callable(found)
    if not (isinstance(found, type) and issubclass(found, Algorithm)):
        raise OhHellError(f"{quoted(algo)} must be a subclass of ohhell_agents.training.Algorithm")
    return found


def _header(settings: Settings, world: World) -> Header:
    flags = [word for words in settings.flags().values() for word in words]
    command = shlex.join(["ohhell", "train", *flags, "--workers", str(world.size)])
    model = model_name(settings.model)
    return Header(settings.fixed_rules, model, settings.shape, command, settings.seed, steps=0)


@contextlib.contextmanager
def _saying_what_is_left(folder: Path, world: World) -> Iterator[None]:
    try:
        yield
    except UnusableError:
        raise
    except (OhHellError, OSError, MemoryError, torch.OutOfMemoryError) as error:
        problem = str(error)
        if not isinstance(error, OhHellError | OSError):
            problem = "memory ran out; a smaller --batch or more --minibatches need less"
        if world.rank == 0 and (folder / CHECKPOINT_NAME).exists():
            kept = f"The last good checkpoint is kept in {str(folder)!r}, for --resume"
            problem = f"training stopped: {problem}. {kept}"
        raise OhHellError(problem) from error
