"""The training loop: batches until the budget is spent, with reports and saves on the way.

Every rank runs it, and all decide from the same counts. Only rank 0 writes and calls back.
"""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil
import torch

from ohhell_agents.training import checkpoint
from ohhell_agents.training.curves import CURVES_NAME, curves_picture
from ohhell_agents.training.devices import seeded
from ohhell_agents.training.metrics import margins_against, measure, report_games, tensorboard_log
from ohhell_agents.training.status import Report, Status
from ohhell_agents.training.trainer import Trainer
from ohhell_env.io.files import write_atomically

SAVE_SECONDS = 30
_SAVED_A_SECOND = 4_000_000  # bytes: a checkpoint with a large replay buffer is written less often


def run_loop(
    trainer: Trainer,
    folder: Path,
    stop: threading.Event,
    on_report: Callable[[Report], None] = lambda _: None,
    on_status: Callable[[Status], None] = lambda _: None,
) -> None:
    settings, counts, leads = trainer.settings, trainer.counts, trainer.world.rank == 0
    before, shown, saved_at, size = trainer.progress, len(counts.reports), -math.inf, 0

    def passed_one_of(marks: int) -> bool:
        return int(trainer.progress * marks) > int(before * marks)

    with contextlib.ExitStack() as stack:
        if leads:
            log = stack.enter_context(tensorboard_log(folder, counts.steps + bool(counts.steps)))
        if counts.steps == 0:
            _report(trainer, {})
        on_status(Status(folder, trainer.progress, counts))
        for figures in _batches(trainer, stop):
            # Most of the rise comes before the first of the evenly spaced reports.
            is_early = trainer.progress * settings.reports < 0.6 and counts.batches.bit_count() == 1
            if report_due := is_early or passed_one_of(settings.reports):
                _report(trainer, figures)
            if leads and passed_one_of(settings.keep):
                checkpoint.keep_policy(trainer, folder)
            pause = size / _SAVED_A_SECOND
            if (report_due and pause < 5) or counts.seconds - saved_at >= max(SAVE_SECONDS, pause):
                saved_at, size = counts.seconds, checkpoint.save(trainer, folder)
            elif leads and report_due:
                checkpoint.write_copies(trainer, folder)
            for report in counts.reports[shown:] if leads else ():
                log(report)
                on_report(report)
            before, shown = trainer.progress, len(counts.reports)
            on_status(Status(folder, trainer.progress, counts))
    checkpoint.save(trainer, folder)
    if leads and counts.reports:
        write_atomically(folder / CURVES_NAME, curves_picture({folder.name: counts.reports}))


def _batches(trainer: Trainer, stop: threading.Event) -> Iterator[dict[str, float]]:
    """Yields each batch's figures. All ranks stop together."""
    world, clock, stop_requests = trainer.world, None, 0
    while trainer.progress < 1 and not stop_requests:
        decisions, figures = trainer.learn_batch()
        now = time.monotonic()
        elapsed = now - clock if clock and world.rank == 0 else 0.0
        news = torch.tensor([decisions, elapsed, stop.is_set()], dtype=torch.float64)
        steps, seconds, stop_requests = world.all_reduce(news).tolist()
        trainer.advance(int(steps), seconds)
        yield figures
        if clock is None:  # it starts after the first batch, which may wait for the compiler
            trainer.stopwatch.restart()
            now = time.monotonic()
        clock = now


def _report(trainer: Trainer, figures: dict[str, float]) -> None:
    """Adds a line for metrics.jsonl."""
    counts, rules, spent = trainer.counts, trainer.rules, trainer.stopwatch.seconds
    trainer.stopwatch.lap("other")
    games = report_games(counts.steps - (counts.reports or [{"steps": 0}])[-1]["steps"], rules)
    with seeded(trainer.settings.seed, trainer.world.device):
        match = measure(trainer.model, rules, games, trainer.world, trainer.settings.whole_games)
    match |= margins_against(trainer.settings.opponents, counts.margins)
    counts.margins = []
    trainer.stopwatch.lap("reports")
    counts.reports.append(
        {
            **{name: value for name, value in figures.items() if math.isfinite(value)},
            "steps": counts.steps,
            "seconds": round(counts.seconds, 2),
            **match,
            "games": games,
            "memory_mb": round(psutil.Process().memory_info().rss / 1e6),
            **{f"time_{part}": round(spent[part] / sum(spent.values()), 3) for part in spent},
        }
    )


@contextlib.contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Turns Ctrl-C and SIGTERM into a request to stop after the current batch."""
    stop = threading.Event()
    with contextlib.ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                usual = signal.signal(number, lambda *_: stop.set())
                handlers.callback(signal.signal, number, usual)
        yield stop
