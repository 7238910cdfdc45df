"""The training loop: batches until the budget is spent, with reports and saves on the way."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator
from pathlib import Path

import torch

from ohhell_agents.training import checkpoint
from ohhell_agents.training.config import Settings
from ohhell_agents.training.distributed import World
from ohhell_agents.training.metrics import measure, tensorboard_log, warm_up
from ohhell_agents.training.status import Report, Status
from ohhell_agents.training.trainer import Trainer
from ohhell_env import OhHellError
from ohhell_env.io.files import write_atomically

SAVE_SECONDS = 30
_MOST_THREADS = 4  # the matrices are too small to gain from more


def run_loop(
    settings: Settings,
    folder: Path,
    world: World,
    on_report: Callable[[Report], None],
    on_status: Callable[[Status], None],
) -> None:
    """Only rank 0 touches `folder` and makes the calls back."""
    leads = world.rank == 0
    resuming = leads and checkpoint.has_checkpoint(folder)
    trainer = Trainer(settings, world, from_init=leads and not resuming)
    if resuming:
        checkpoint.restore(trainer, folder)
    checkpoint.share(trainer)
    with _stop_requests() as stop, contextlib.closing(_batches(trainer, stop)) as batches:
        if leads:
            _lead(trainer, folder, batches, on_report, on_status)
        else:
            for _ in batches:
                pass
    if trainer.progress < 1:
        raise KeyboardInterrupt


def _lead(
    trainer: Trainer,
    folder: Path,
    batches: Iterator[dict[str, float]],
    on_report: Callable[[Report], None],
    on_status: Callable[[Status], None],
) -> None:
    settings, reports = trainer.settings, trainer.counts.reports
    on_status(Status(folder, trainer.progress, trainer.counts))
    saved_at, before = -float("inf"), trainer.progress

    def passed_one_of(marks: int) -> bool:
        return int(trainer.progress * marks) > int(before * marks)

    try:
        with tensorboard_log(folder, trainer.counts.steps) as log:
            for figures in batches:
                trainer.stopwatch.lap("other")
                if report_due := passed_one_of(settings.reports):
                    reports.append(measure(trainer, figures))
                if passed_one_of(settings.keep):
                    checkpoint.keep_policy(trainer, folder)
                if report_due or time.monotonic() - saved_at >= SAVE_SECONDS:
                    checkpoint.save(trainer, folder)
                    saved_at = time.monotonic()
                if report_due:
                    log(reports[-1])
                    trainer.stopwatch.lap("reports")
                    on_report(reports[-1])
                on_status(Status(folder, before := trainer.progress, trainer.counts))
        checkpoint.save(trainer, folder)
        if reports:
            from ohhell_agents.training.curves import CURVES_NAME, curves_picture

            write_atomically(folder / CURVES_NAME, curves_picture({folder.name: reports}))
    except (OhHellError, OSError, MemoryError, torch.OutOfMemoryError) as error:
        problem = error if isinstance(error, OhHellError | OSError) else "memory ran out"
        kept = f". The last good checkpoint is kept in {str(folder)!r}" * bool(trainer.counts.steps)
        raise OhHellError(f"training stopped: {problem}{kept}") from error


def _batches(trainer: Trainer, stop: threading.Event) -> Generator[dict[str, float], None, None]:
    """Yields each batch's figures. All ranks stop together."""
    world, clock, stopping = trainer.world, None, False
    with _threads(trainer.settings.threads):
        while trainer.progress < 1 and not stopping:
            decisions, figures = trainer.learn_batch()
            now = time.monotonic()
            elapsed = now - clock if clock and world.rank == 0 else 0.0
            news = torch.tensor([decisions, elapsed, stop.is_set()], dtype=torch.float64)
            steps, seconds, stop_requests = world.all_reduce(news).tolist()
            trainer.advance(int(steps), seconds)
            stopping = stop_requests > 0
            yield figures
            # The clock starts after the first batch, and once nothing is left to compile.
            if clock is None and not stopping:
                warm_up(trainer)
                trainer.stopwatch.restart()
                now = time.monotonic()
            clock = now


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
def _threads(wanted: int | None) -> Iterator[None]:
    usual = torch.get_num_threads()
    torch.set_num_threads(wanted or min(usual, _MOST_THREADS))
    try:
        yield
    finally:
        torch.set_num_threads(usual)
