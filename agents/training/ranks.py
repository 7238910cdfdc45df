"""The processes, or ranks, that train one policy together: their devices, seeds and messages.

Our own workers talk over pipes, which need no network, no shared file and no gloo. Those that
torchrun started talk through `torch.distributed`.
"""

import contextlib
import functools
import importlib
import itertools
import os
import random
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch
from torch import Tensor, distributed
from torch.distributed import PrefixStore, rendezvous  # type: ignore[attr-defined]

from ohhell_agents.runtime.workers import Parent, Worker
from ohhell_env.errors import OhHellError, quoted

_INTERFACE = "GLOO_SOCKET_IFNAME"
_meetings = itertools.count()


class World(NamedTuple):
    """One rank's place among the others. `all_reduce` adds a tensor up, and may overwrite it."""

    device: torch.device
    rank: int = 0
    size: int = 1
    all_reduce: Callable[[Tensor], Tensor] = lambda values: values

    def broadcast(self, data: bytes, source: int = 0) -> bytes:
        """One rank's bytes, on every rank. PyTorch's call for objects would pickle them."""
        if self.size == 1:
            return data
        length = int(self.all_reduce(torch.tensor([len(data) * (self.rank == source)])))
        own = np.frombuffer(data if self.rank == source else bytes(length), np.uint8)
        return self.all_reduce(torch.tensor(own)).numpy().tobytes() if length else b""


def local_world(
    device: torch.device, rank: int, size: int, others: Sequence[Worker | Parent]
) -> World:
    """Rank 0 has a pipe to each of the `others`, and they have one to it."""

    def all_reduce(values: Tensor) -> Tensor:
        total = values.numpy(force=True)
        if rank == 0:
            total = sum((other.receive() for other in others), total)
        for other in others:
            other.send(total)
        return torch.as_tensor(others[0].receive() if rank else total).to(values.device)

    return World(device, rank, size, all_reduce) if others else World(device)


@contextlib.contextmanager
def launched_world(device: torch.device, own_gpus: bool, one_host: bool) -> Iterator[World]:
    """The ranks that torchrun has started. NCCL needs each to have a GPU of its own."""
    backend, group = "nccl" if own_gpus else "gloo", None

    def all_reduce(values: Tensor) -> Tensor:
        shared = values.to(device if own_gpus else "cpu")
        with _contact():
            distributed.all_reduce(shared, group=group)
        return shared.to(values.device)

    if distributed.is_initialized():  # the script's own, which stays as it is
        group = distributed.new_group(backend=backend)
    else:
        _join(backend, "127.0.0.1" if one_host else os.environ["MASTER_ADDR"])
    try:
        yield World(device, distributed.get_rank(), distributed.get_world_size(), all_reduce)
    finally:
        distributed.destroy_process_group(group)


def _join(backend: str, first_host: str) -> None:
    # Optimizers import this, and if a group exists by then it is kept for good. Its threads
    # would outlive the run, and now and then abort the process as it exits.
    importlib.import_module("torch.distributed.nn")
    with contextlib.ExitStack() as undo, _contact():
        undo.callback(setattr, sys, "excepthook", sys.excepthook)  # torch replaces it
        if _INTERFACE not in os.environ and (interface := _interface_to(first_host)):
            undo.callback(os.environ.pop, _INTERFACE)
            os.environ[_INTERFACE] = interface
        # Gloo's threads inherit this. They would interrupt a lock's holder, and spin on the lock.
        if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
            with contextlib.suppress(OSError):  # a sandbox may forbid it
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                undo.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        # The store outlives a run, and would give the next one the addresses of the last.
        store = PrefixStore(f"ohhell-{next(_meetings)}", _launchers_store())
        rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
        distributed.init_process_group(backend, store=store, rank=rank, world_size=size)


def _interface_to(host: str) -> str | None:
    """Gloo would go by this host's name, which may stand for any interface."""
    port = os.environ["MASTER_PORT"]
    family, kind, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind) as route:
        route.connect(address)  # this only looks up the route, and sends nothing
        own = route.getsockname()[0]
    interfaces = psutil.net_if_addrs()
    return {each.address: name for name in interfaces for each in interfaces[name]}.get(own)


@functools.cache
def _launchers_store() -> Any:
    return next(rendezvous("env://"))[0]


@contextlib.contextmanager
def _contact() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        reason = str(error).partition("\n")[0].rpartition("] ")[2][:200]
        raise OhHellError(f"contact with another rank was lost ({reason})") from None


@contextlib.contextmanager
def using_device(name: str, place: int, threads: int) -> Iterator[torch.device]:
    """Plain `cuda` is the GPU for the process at this `place` on its host."""
    try:
        gpus = max(torch.cuda.device_count(), 1) if name == "cuda" else 0
        device = torch.device(f"cuda:{place % gpus}" if gpus else name)
        torch.ones(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise OhHellError(f"cannot use the device {quoted(name)}: {reason}") from None
    with contextlib.ExitStack() as stack:
        if device.type != "cpu" and device.index is not None:
            stack.enter_context(torch.accelerator.device_index(device.index))
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(threads)
        yield device


@contextlib.contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Borrows the global generators, from which any module draws its weights and its dropout."""
    with contextlib.ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        undo.callback(torch.set_rng_state, torch.get_rng_state())
        random.seed(seed)
        np.random.seed(divmod(seed, 2**32))  # noqa: NPY002
        torch.default_generator.manual_seed(seed)
        if device.type != "cpu":
            module = torch.get_device_module(device.type)
            undo.callback(module.set_rng_state, module.get_rng_state(device), device)
            module.manual_seed(seed)
        yield
