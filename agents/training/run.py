"""Starts or resumes a training run, alone or as one rank under torchrun."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Callable
from pathlib import Path

from ohhell_agents.training.folder import claim, decode_settings, encode_settings
from ohhell_agents.training.settings import Settings
from ohhell_agents.training.status import Report, Status


def is_leader() -> bool:
    """Whether this process is the one that writes and prints."""
    return os.environ.get("RANK", "0") == "0"


def train(
    settings: Settings,
    on_report: Callable[[Report], None] | None = None,
    on_status: Callable[[Status], None] | None = None,
) -> Path:
    """Trains until the budget is spent, and returns the run's folder.

    `on_report` gets each line of metrics.jsonl, and `on_status` is called at the start and after
    each batch. On Ctrl-C or SIGTERM the run is saved and KeyboardInterrupt is raised.
    """
    with contextlib.ExitStack() as stack:
        if is_leader():
            settings = stack.enter_context(claim(settings))
        # Imported once the run is on disk, so that it can be resumed even if killed this early.
        from ohhell_agents.training.loop import run_loop
        from ohhell_agents.training.team import join_team

        team = stack.enter_context(join_team(settings.device))
        agreed = team.from_leader(encode_settings(settings) if is_leader() else b"")
        folder = Path(os.fsdecode(team.from_leader(os.fsencode(settings.out or ""))))
        settings = dataclasses.replace(
            decode_settings(json.loads(agreed)), out=folder, threads=settings.threads
        )
        run_loop(settings, folder, team, on_report or _ignore, on_status or _ignore)
    return folder


def _ignore(_: object) -> None:
    pass
