"""Starts or resumes a training run, alone or as one rank under torchrun."""

import contextlib
import json
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ohhell_agents.training.config import Settings
from ohhell_agents.training.run_folder import claim, decode_settings, encode_settings
from ohhell_agents.training.status import Report, Status


def is_leader() -> bool:
    """Whether this process is the one that writes and prints."""
    return os.environ.get("RANK", "0") == "0"


def launcher() -> list[str]:
    """The torchrun command that started this process, or nothing if it runs alone."""
    size = int(os.environ.get("WORLD_SIZE", "1"))
    each = int(os.environ.get("LOCAL_WORLD_SIZE", size))
    if size == 1:
        return []
    hosts = [f"--nnodes={size // each}", "--node_rank=N", "--master_addr=HOST"]
    return ["torchrun", *(hosts if size > each else ["--standalone"]), f"--nproc_per_node={each}"]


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
        from ohhell_agents.training.distributed import join_world
        from ohhell_agents.training.loop import run_loop

        world = stack.enter_context(join_world(settings.device))
        if world.size > 1:
            agreed = world.broadcast(encode_settings(settings) if is_leader() else b"")
            out = Path(os.fsdecode(world.broadcast(os.fsencode(settings.out or ""))))
            settings = decode_settings(json.loads(agreed)).with_local(replace(settings, out=out))
        assert settings.out is not None
        run_loop(settings, settings.out, world, on_report or _ignore, on_status or _ignore)
    return settings.out


def _ignore(_: object) -> None:
    pass
