"""Starts or resumes a training run. This module does not import torch."""

import contextlib
import dataclasses
import signal
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from ohhell_agents.training.config import Settings
from ohhell_agents.training.launch import world_size
from ohhell_agents.training.run_folder import claim
from ohhell_agents.training.status import Report, Status
from ohhell_env import OhHellError


def train(
    settings: Settings,
    on_report: Callable[[Report], None] | None = None,
    on_status: Callable[[Status], None] | None = None,
    *,
    workers: int | None = None,
    on_start: Callable[[Path], None] | None = None,
) -> Path:
    """Trains until the budget is spent, and returns the run's folder.

    `on_start` gets the folder once it is claimed, and `on_report` each line of metrics.jsonl.
    `on_status` is called before the first batch and after each. `workers` replaces the setting of
    that name. On Ctrl-C or SIGTERM the run is saved and KeyboardInterrupt is raised.
    """
    if workers is not None:
        settings = dataclasses.replace(settings, workers=workers)
    callbacks, on_start = (on_report or _ignore, on_status or _ignore), on_start or _ignore
    if world_size() > 1:
        if settings.workers not in (None, 1):
            raise OhHellError("torchrun has started the ranks already, so leave out --workers")
        from ohhell_agents.training.ranks import run_launched

        with _sigterm_as_ctrl_c():
            return run_launched(settings, callbacks, on_start)
    with _sigterm_as_ctrl_c(), claim(settings) as settings:
        assert settings.out is not None
        size = settings.ranks()
        on_start(settings.out)
        # Imported once the run is on disk, so that it can be resumed even if killed this early.
        from ohhell_agents.training.ranks import lead

        lead(settings, settings.out, size, callbacks)
    return settings.out


@contextlib.contextmanager
def _sigterm_as_ctrl_c() -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
            undo.callback(signal.signal, signal.SIGTERM, usual)
        yield


def _ignore(_: object) -> None:
    pass
