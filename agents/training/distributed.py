"""The processes, or ranks, that train one policy together. Alone, each call does nothing."""

import contextlib
import functools
import importlib
import itertools
import os
import socket
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch
from torch import Tensor, distributed
from torch.distributed import PrefixStore, rendezvous  # type: ignore[attr-defined]

from ohhell_agents.training.launch import ranks_on_this_host, world_size
from ohhell_env import OhHellError

_INTERFACE = "GLOO_SOCKET_IFNAME"
LOOPBACK = "lo" if sys.platform == "linux" else "lo0"
_meetings = itertools.count()


class RankLostError(OhHellError):
    """Another rank has failed or gone."""


class World(NamedTuple):
    device: torch.device
    rank: int = 0
    size: int = 1
    group: Any = None  # None for torch's default one
    over_nccl: bool = False  # otherwise tensors travel by way of the CPU

    def all_reduce(self, values: Tensor) -> Tensor:
        """Adds up a tensor over all ranks. It may be overwritten."""
        if self.size == 1:
            return values
        shared = values.to(self._link)
        with _contact():
            distributed.all_reduce(shared, group=self.group)
        return shared.to(values.device)

    def broadcast(self, data: bytes, source: int = 0) -> bytes:
        """One rank's bytes, on every rank. PyTorch's call for objects would pickle them."""
        if self.size == 1:
            return data
        length = int(self.all_reduce(torch.tensor(len(data) if self.rank == source else 0)))
        if length == 0:
            return b""
        values = np.frombuffer(data if self.rank == source else bytes(length), np.uint8)
        shared = torch.tensor(values, device=self._link)
        with _contact():
            distributed.broadcast(shared, source, group=self.group)
        return shared.cpu().numpy().tobytes()

    @property
    def _link(self) -> torch.device:
        return self.device if self.over_nccl else torch.device("cpu")


@contextlib.contextmanager
def joined(store: Any, rank: int, size: int, backend: str, interface: str | None) -> Iterator[None]:
    """Meets the other ranks through `store`, and listens on that network `interface` alone."""
    # Optimizers import this, and if a group exists by then it is kept for good. Its threads
    # would outlive the run, and now and then abort the process as it exits.
    importlib.import_module("torch.distributed.nn")
    with contextlib.ExitStack() as undo, _contact():
        undo.callback(setattr, sys, "excepthook", sys.excepthook)  # torch replaces it
        if interface is not None:
            if _INTERFACE in os.environ:
                undo.callback(os.environ.update, {_INTERFACE: os.environ[_INTERFACE]})
            undo.callback(os.environ.pop, _INTERFACE)
            os.environ[_INTERFACE] = interface
        undo.enter_context(_starting_patient_threads())
        distributed.init_process_group(backend, store=store, rank=rank, world_size=size)
    try:
        yield
    finally:
        distributed.destroy_process_group()


@contextlib.contextmanager
def _starting_patient_threads() -> Iterator[None]:
    """Threads that start meanwhile never interrupt another as they wake.

    Gloo's would interrupt the holder of a lock that they then spin on, for milliseconds a call.
    """
    with contextlib.ExitStack() as undo:
        if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
            with contextlib.suppress(OSError):  # a sandbox may forbid it
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                undo.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield


@contextlib.contextmanager
def launched_world(device: torch.device, own_gpus: bool) -> Iterator[World]:
    """The ranks that torchrun has started. NCCL needs each to have a GPU of its own."""
    backend, size = "nccl" if own_gpus else "gloo", world_size()
    with contextlib.ExitStack() as stack:
        group = None
        if distributed.is_initialized():  # the script's own, which stays as it is
            group = distributed.new_group(backend=backend)
            stack.callback(distributed.destroy_process_group, group)
        else:
            # The store outlives a run, and would give the next one the addresses of the last.
            store = PrefixStore(f"ohhell-{next(_meetings)}", _launchers_store())
            rank = int(os.environ["RANK"])
            interface = LOOPBACK if ranks_on_this_host() == size else _interface_to_rank_0()
            stack.enter_context(joined(store, rank, size, backend, interface))
        yield World(device, distributed.get_rank(), size, group, own_gpus)


def _interface_to_rank_0() -> str | None:
    """Gloo would go by this host's name, which often stands for loopback."""
    if _INTERFACE in os.environ:
        return None
    family, kind, _, _, master = socket.getaddrinfo(
        os.environ["MASTER_ADDR"], os.environ["MASTER_PORT"], type=socket.SOCK_DGRAM
    )[0]
    with socket.socket(family, kind) as route:
        route.connect(master)  # this only looks up the route, and sends nothing
        own = route.getsockname()[0]
    interfaces = psutil.net_if_addrs()
    return {each.address: name for name in interfaces for each in interfaces[name]}.get(own)


@functools.cache
def _launchers_store() -> Any:
    with _contact():
        return next(rendezvous("env://"))[0]


@contextlib.contextmanager
def _contact() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        reason = str(error).partition("\n")[0].rpartition("] ")[2][:200]
        raise RankLostError(f"contact with another rank was lost ({reason})") from None
