"""Starts a run's other ranks on this machine. The calling process is rank 0."""

import contextlib
import functools
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch.distributed import FileStore  # type: ignore[attr-defined]

from ohhell_agents.runtime.workers import FORKS, Tell, start_workers
from ohhell_agents.training.distributed import LOOPBACK, RankLostError, joined


@contextlib.contextmanager
def other_ranks(work: Callable[[int], None], size: int, folder: Path) -> Iterator[None]:
    """Has `work(rank)` run for each other rank. All meet through a file in `folder`."""
    if size == 1:
        yield
        return
    # Once a process that can see a GPU has called `backward`, a fork of it cannot.
    fork = FORKS and not torch.accelerator.is_available()
    path = folder / f".ranks.{secrets.token_hex(4)}.tmp"  # the next claim clears such a name away
    jobs = [functools.partial(_serve, work, path, rank, size) for rank in range(1, size)]
    started: list[int] = []
    with contextlib.ExitStack() as stack:
        stack.callback(path.unlink, missing_ok=True)
        workers = stack.enter_context(start_workers(jobs, len(jobs), started.append, fork=fork))
        while len(started) < len(jobs):  # the meeting would wait for one that died as it started
            workers.listen()
        try:
            with joined(FileStore(str(path), -1), 0, size, "gloo", LOOPBACK):
                yield
        except RankLostError:
            list(workers)  # raises what became of that one
            raise


def _serve(work: Callable[[int], None], path: Path, rank: int, size: int, tell: Tell) -> None:
    store = FileStore(str(path), -1)
    tell(rank)
    # The rank that failed first has the cause to tell.
    with contextlib.suppress(RankLostError), joined(store, rank, size, "gloo", LOOPBACK):
        work(rank)
