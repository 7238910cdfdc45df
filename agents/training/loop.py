"""The training loop: batches until the budget is spent, with reports and saves on the way."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from ohhell_agents.memory import keep_freed_memory
from ohhell_agents.training import checkpoint
from ohhell_agents.training.reports import REPORTS, draw_curves, measure, tensorboard_log
from ohhell_agents.training.settings import Settings
from ohhell_agents.training.status import Report, Status
from ohhell_agents.training.team import Team
from ohhell_agents.training.trainer import Trainer
from ohhell_env import OhHellError

SAVE_SECONDS = 30
_MOST_THREADS = 4  # the matrices are too small to gain from more


def run_loop(
    settings: Settings,
    folder: Path,
    team: Team,
    on_report: Callable[[Report], None],
    on_status: Callable[[Status], None],
) -> None:
    """Only rank 0 touches `folder` and makes the calls back."""
    leads = team.rank == 0
    resuming = leads and checkpoint.has_checkpoint(folder)
    trainer = Trainer(settings, team, from_init=leads and not resuming)
    if resuming:
        checkpoint.restore(trainer, folder)
    checkpoint.share(trainer)
    with _tuned_process(settings.threads), _stop_requests() as stop:
        if leads:
            _lead(trainer, folder, stop, on_report, on_status)
        else:
            for _ in _batches(trainer, stop):
                pass
    if trainer.progress < 1:
        raise KeyboardInterrupt


def _lead(
    trainer: Trainer,
    folder: Path,
    stop: threading.Event,
    on_report: Callable[[Report], None],
    on_status: Callable[[Status], None],
) -> None:
    checkpoint.save(trainer, folder)
    on_status(Status(folder, trainer.progress, trainer.counts))
    saved_at, reports = time.monotonic(), trainer.counts.reports
    try:
        with tensorboard_log(folder, trainer.counts.steps) as log:
            for figures, report_due in _batches(trainer, stop):
                if report_due:
                    reports.append(measure(trainer, figures))
                if report_due or time.monotonic() - saved_at >= SAVE_SECONDS:
                    checkpoint.save(trainer, folder)
                    saved_at = time.monotonic()
                if report_due:
                    log(reports[-1])
                    on_report(reports[-1])
                on_status(Status(folder, trainer.progress, trainer.counts))
        checkpoint.save(trainer, folder)
        if reports:
            draw_curves(reports, folder)
    except (OhHellError, OSError) as error:
        raise OhHellError(
            f"training stopped: {error}. The last good checkpoint is kept in {str(folder)!r}"
        ) from error


def _batches(trainer: Trainer, stop: threading.Event) -> Iterator[tuple[dict[str, float], bool]]:
    """After each batch, its figures and whether a report is due. All ranks stop together."""
    counts, team, stopping = trainer.counts, trainer.team, False
    # The clock starts after the first batch, which may have had to wait for the compiler.
    clock = None
    while trainer.progress < 1 and not stopping:
        reports_before = int(trainer.progress * REPORTS)
        decisions, figures = trainer.learn_batch()
        now = time.monotonic()
        elapsed = now - clock if clock and team.rank == 0 else 0.0
        news = torch.tensor([decisions, elapsed, stop.is_set()], dtype=torch.float64)
        all_decisions, seconds, stop_requests = team.sum(news).tolist()
        counts.steps += int(all_decisions)
        counts.seconds += seconds
        clock, stopping = now, stop_requests > 0
        report_due = int(trainer.progress * REPORTS) > reports_before
        if report_due:
            trainer.host.remember(reports_before)
        yield figures, report_due


@contextlib.contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turns Ctrl-C and SIGTERM into a request to stop after the current batch."""
    stop = threading.Event()
    with contextlib.ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                usual = signal.signal(number, lambda *_: stop.set())
                handlers.callback(signal.signal, number, usual)
        yield stop


@contextlib.contextmanager
def _tuned_process(threads: int | None) -> Iterator[None]:
    keep_freed_memory()
    usual = torch.get_num_threads()
    torch.set_num_threads(threads or min(usual, _MOST_THREADS))
    try:
        yield
    finally:
        torch.set_num_threads(usual)
