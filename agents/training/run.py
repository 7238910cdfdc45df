"""Starts or resumes a training run, in its processes. Only they import torch."""

import contextlib
import dataclasses
import functools
import json
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ohhell_agents.evaluation.lineup import may_copy
from ohhell_agents.models.files import POLICY_NAME
from ohhell_agents.models.registry import CARD_MODELS
from ohhell_agents.runtime.signals import handle_stops
from ohhell_agents.runtime.workers import Parent, Worker, spawn, worker_count
from ohhell_agents.training import run_folder
from ohhell_agents.training.run_folder import Listener, Report, Run, Status, claim
from ohhell_agents.training.settings import (
    LOOKAHEAD,
    MIXED,
    Settings,
    choices_a_round,
    first_policy,
)
from ohhell_env import OhHellError, Rules, RulesLike, layout_of, load_rules
from ohhell_env.errors import in_range
from ohhell_env.ram import require_ram

if TYPE_CHECKING:
    from ohhell_agents.training.ranks import World

_RANK_BYTES = 500_000_000  # what a process takes besides its part of the batch
# Each rank repeats the fixed cost of an update, which is that of about 500 decisions.
_SMALLEST_PART, _MOST_RANKS, _SHORT_RUN = 512, 8, 100_000

_Callbacks = tuple[Listener, Listener]


def train(
    settings: Settings,
    on_report: Callable[[Report], None] | None = None,
    on_status: Callable[[Status], None] | None = None,
    *,
    workers: int | None = None,
    on_start: Callable[[Path], None] | None = None,
) -> Path:
    """Trains until the budget is spent, and returns the run's folder.

    `on_start` gets the folder once it is claimed, and `on_report` each line of metrics.jsonl once
    it is on disk. `on_status` is called before the first batch and after each, with the `folder`,
    the `progress` from 0 to 1, and `counts` of `batches`, `steps`, `seconds` and `reports`. All are
    called in this process. `workers` replaces the setting of that name.

    On Ctrl-C, SIGTERM or SIGHUP the run is saved and KeyboardInterrupt is raised. A second one ends
    it at once, at its last checkpoint. The global generators of torch, NumPy and `random` are
    seeded while a batch is worked on, and put back after it.
    """
    if workers is not None:
        settings = dataclasses.replace(settings, workers=workers)
    callbacks, on_start = (on_report or _ignore, on_status or _ignore), on_start or _ignore
    with handle_stops():
        if torchrun_command():
            return _as_launched_rank(settings, callbacks, on_start)
        # The run is on disk before torch is imported, so it resumes even if killed that early.
        with claim(settings) as run:
            size = count_ranks(run)
            on_start(run.folder)
            jobs = [functools.partial(_follow, run, rank, size) for rank in range(1, size)]
            with spawn(jobs) as others:
                _as_local_rank(run, 0, size, others, callbacks)
    return run.folder


def imitate(
    teacher: str | Path,
    out: Path,
    rules: RulesLike | None = None,
    rounds: int = 200_000,
    seed: int = 0,
    bids: bool = False,
    progress: Callable[[float], None] = lambda share: None,
    strangers: bool = False,
    workers: int | None = 1,
) -> Path:
    """Trains a `cards-v3` policy that improves on `teacher` in `out`, and returns its path.

    It is a run of `lookahead` that starts from the teacher and has no self-play, and the same call
    resumes it. `rules` are by default the teacher's. `progress` is called with each further share
    that is done. The other arguments are those of `ohhell imitate`.
    """
    file = first_policy(str(teacher))
    if file is None or file.header.model not in CARD_MODELS:
        raise OhHellError(f"the teacher must be of a cards model, and {str(teacher)!r} is not")
    rules = rules or file.header.rules or MIXED
    usual = load_rules("classic" if rules == MIXED else rules)  # the commonest in a mix
    settings = Settings(
        rules=rules,
        algo=LOOKAHEAD,
        model="cards-v3",
        steps=round(in_range("rounds", rounds, 1, 10**8) * usual.players * choices_a_round(usual)),
        seed=seed,
        out=out,
        resume=True,
        init=str(teacher),
        workers=workers,
        options={"teacher": file.header.model, "bids": bids, "strangers": strangers},
    )
    done = 0.0

    def advance(status: Status) -> None:
        nonlocal done
        progress(status.progress - done)
        done = status.progress

    return train(settings, on_status=advance) / POLICY_NAME


def count_ranks(run: Run) -> int:
    """How many processes the run trains in. It refuses a run that cannot fit in memory."""
    settings, rules = run.settings, run.settings.fixed_rules or Rules()
    # A rough count of the floats that a decision needs. Inputs are held twice as they are joined.
    shape, rows = settings.shape, 1 + sum(rules.hand_sizes) / len(rules.hand_sizes)
    inputs = max(400 + 130 * rows, layout_of(rules).size)
    activations = inputs + 4 * (shape.depth + 1) * (shape.width + rows * shape.card_width)
    floats = settings.batch * (2 * inputs + activations / settings.minibatches)
    require_ram(f"a batch of {settings.batch:,}", int(4 * floats))

    for spec in filter(None, run.opponents):
        if spec.name.kind in ("program", "object") and not may_copy(spec.agent):
            return 1  # it has not said that it may be copied
    if settings.workers is not None:
        require_ram(f"a run with {settings.workers} workers", (settings.workers - 1) * _RANK_BYTES)
    elif settings.device != "cpu" or settings.threads or settings.expected_steps < _SHORT_RUN:
        return 1
    useful = min(settings.batch // settings.minibatches // _SMALLEST_PART, _MOST_RANKS)
    return worker_count(settings.workers, _RANK_BYTES, useful)


def _follow(run: Run, rank: int, size: int, parent: Parent) -> None:
    with contextlib.suppress(KeyboardInterrupt):  # rank 0 stops too, and says so
        _as_local_rank(run, rank, size, [parent], (_ignore, _ignore))
    parent.receive()  # until it is ended, since rank 0 takes an exit for a loss


def _as_local_rank(
    run: Run, rank: int, size: int, others: Sequence[Worker | Parent], callbacks: _Callbacks
) -> None:
    from ohhell_agents.training.ranks import local_world, using_device
    from ohhell_agents.training.trainer import train_rank

    with using_device(run.settings.device, rank, run.settings.threads or 1) as device:
        train_rank(run, local_world(device, rank, size, others), *callbacks)


def _as_launched_rank(given: Settings, callbacks: _Callbacks, on_start: Listener) -> Path:
    """Only the first of torchrun's ranks needs the folder, or any file."""
    import torch

    from ohhell_agents.training.ranks import launched_world, using_device
    from ohhell_agents.training.trainer import train_rank

    if given.workers not in (None, 1):
        raise OhHellError("torchrun has started the ranks already, so leave out --workers")
    place, here = _told("LOCAL_RANK", 0), _told("LOCAL_WORLD_SIZE", 1)
    with contextlib.ExitStack() as stack:
        device = stack.enter_context(using_device(given.device, place, given.threads or 1))
        gpus = torch.cuda.device_count() if given.device == "cuda" else int(device.type == "cuda")
        one_host = here == _told("WORLD_SIZE", 1)
        world = stack.enter_context(launched_world(device, gpus >= here, one_host))
        if world.rank == 0:
            run = stack.enter_context(claim(given))
            on_start(run.folder)
            _send(run, world)
        else:
            run = _receive(given, world, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        train_rank(run, world, *callbacks)
    return run.folder


def _send(run: Run, world: "World") -> None:
    world.broadcast(run_folder.encode_settings(run.settings, run.settings))
    world.broadcast(os.fsencode(run.folder))
    for copy in run_folder.opponent_copies(run.settings):
        world.broadcast(copy.read_bytes() if copy.exists() else b"")


def _receive(given: Settings, world: "World", scratch: Path) -> Run:
    sent = run_folder.decode_settings(json.loads(world.broadcast(b"")))
    folder = Path(os.fsdecode(world.broadcast(b"")))
    run_folder.require_named(sent, given, folder)
    settings = run_folder.with_local(sent, dataclasses.replace(given, out=scratch))
    for copy in run_folder.opponent_copies(settings):
        if data := world.broadcast(b""):
            copy.parent.mkdir(exist_ok=True)
            copy.write_bytes(data)
    return Run(settings, folder, run_folder.resolve_opponents(settings))


def is_leader() -> bool:
    """Whether this process is the one that writes and prints."""
    return not torchrun_command() or _told("RANK", 0) == 0


def torchrun_command() -> list[str]:
    """The one that started this process, or nothing if none did."""
    size, each = _told("WORLD_SIZE", 1), _told("LOCAL_WORLD_SIZE", 1)
    if size == 1:
        return []
    hosts = [
        f"--nnodes={_told('GROUP_WORLD_SIZE', size // each)}",
        f"--node_rank={_told('GROUP_RANK', 0)}",
        f"--master_addr={os.environ.get('MASTER_ADDR')}",
        f"--master_port={os.environ.get('MASTER_PORT')}",
    ]
    return ["torchrun", *(hosts if size > each else ["--standalone"]), f"--nproc_per_node={each}"]


def _told(variable: str, default: int) -> int:
    return int(os.environ.get(variable, default))


def _ignore(_: object) -> None:
    pass
