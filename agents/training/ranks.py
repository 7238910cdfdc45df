"""Gets a run's ranks ready, whether they are our own workers or torchrun's, and runs them."""

import contextlib
import dataclasses
import functools
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from ohhell_agents.training import checkpoint
from ohhell_agents.training.config import Settings
from ohhell_agents.training.devices import using_device
from ohhell_agents.training.distributed import World, launched_world
from ohhell_agents.training.launch import ranks_on_this_host
from ohhell_agents.training.loop import run_loop, stop_requests
from ohhell_agents.training.run_folder import (
    CHECKPOINT_NAME,
    claim,
    decode_settings,
    encode_settings,
    opponent_copies,
    require_named,
)
from ohhell_agents.training.status import Report, Status
from ohhell_agents.training.trainer import Trainer
from ohhell_agents.training.workers import other_ranks
from ohhell_env import OhHellError

_Callbacks = tuple[Callable[[Report], None], Callable[[Status], None]]


def lead(settings: Settings, folder: Path, size: int, callbacks: _Callbacks) -> None:
    """Trains in a claimed folder, as the first of `size` ranks."""
    with using_device(settings.device, 0, settings.threads or 1) as device, _stopping(folder):
        trainer, parts = _first_rank(settings, folder, World(device, 0, size))
        with other_ranks(functools.partial(_follow, settings, folder, size), size, folder):
            _run(trainer, parts, folder, callbacks)


def _follow(settings: Settings, folder: Path, size: int, rank: int) -> None:
    with (
        using_device(settings.device, rank, settings.threads or 1) as device,
        contextlib.suppress(KeyboardInterrupt),  # rank 0 stops too, and says so
    ):
        _run(_warm_trainer(settings, World(device, rank, size), from_init=False), [], folder)


def run_launched(given: Settings, callbacks: _Callbacks, on_start: Callable[[Path], None]) -> Path:
    """Trains as one of torchrun's ranks. Only the first needs the folder, or any file."""
    with contextlib.ExitStack() as stack:
        place, here = int(os.environ.get("LOCAL_RANK", "0")), ranks_on_this_host()
        device = stack.enter_context(using_device(given.device, place, given.threads or 1))
        gpus = torch.cuda.device_count() if given.device == "cuda" else int(device.type == "cuda")
        world = stack.enter_context(launched_world(device, own_gpus=gpus >= here))
        if world.rank == 0:
            settings = stack.enter_context(claim(given))
            assert settings.out is not None
            on_start(settings.out)
            folder = _send_settings(settings, settings.out, world)
            with _stopping(folder):
                _run(*_first_rank(settings, folder, world), folder, callbacks)
        else:
            settings, folder = stack.enter_context(_received_settings(given, world))
            _run(_warm_trainer(settings, world, from_init=False), [], folder)
    return folder


def _send_settings(settings: Settings, folder: Path, world: World) -> Path:
    world.broadcast(encode_settings(settings))
    world.broadcast(os.fsencode(folder))
    for copy in opponent_copies(settings):
        world.broadcast(copy.read_bytes() if copy.exists() else b"")
    return folder


@contextlib.contextmanager
def _received_settings(given: Settings, world: World) -> Iterator[tuple[Settings, Path]]:
    """Rank 0's settings, with its opponents' files in a passing folder, and its own folder."""
    sent = decode_settings(json.loads(world.broadcast(b"")))
    folder = Path(os.fsdecode(world.broadcast(b"")))
    require_named(sent, given, folder)
    with tempfile.TemporaryDirectory() as passing:
        settings = sent.with_local(dataclasses.replace(given, out=Path(passing)))
        for copy in opponent_copies(settings):
            if data := world.broadcast(b""):
                copy.parent.mkdir(exist_ok=True)
                copy.write_bytes(data)
        yield settings, folder


def _first_rank(settings: Settings, folder: Path, world: World) -> tuple[Trainer, list[bytes]]:
    resuming = checkpoint.has_checkpoint(folder)
    trainer = _warm_trainer(settings, world, from_init=not resuming)
    return trainer, checkpoint.restore(trainer, folder) if resuming else []


def _warm_trainer(settings: Settings, world: World, from_init: bool) -> Trainer:
    trainer = Trainer(settings, world, from_init)
    trainer.warm_up()
    return trainer


def _run(
    trainer: Trainer, parts: list[bytes], folder: Path, callbacks: _Callbacks | tuple[()] = ()
) -> None:
    with stop_requests() as stop:
        checkpoint.share(trainer, parts, folder)
        run_loop(trainer, folder, stop, *callbacks)
        trainer.world.all_reduce(torch.zeros(1))  # none hangs up before all is written
    if trainer.progress < 1:
        raise KeyboardInterrupt


@contextlib.contextmanager
def _stopping(folder: Path) -> Iterator[None]:
    """Says what is left when a run fails."""
    try:
        yield
    except checkpoint.UnusableError:
        raise
    except (OhHellError, OSError, MemoryError, torch.OutOfMemoryError) as error:
        problem = str(error)
        if not isinstance(error, OhHellError | OSError):
            problem = "memory ran out; a smaller --batch or more --minibatches need less"
        if (folder / CHECKPOINT_NAME).exists():
            kept = f"The last good checkpoint is kept in {str(folder)!r}, for --resume"
            problem = f"training stopped: {problem}. {kept}"
        raise OhHellError(problem) from error
