"""The processes that train one policy together under torchrun. Alone, each call does nothing."""

import contextlib
import importlib
import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, distributed

from ohhell_env import OhHellError
from ohhell_env.errors import quoted


class World(NamedTuple):
    device: torch.device
    rank: int = 0
    size: int = 1

    def all_reduce(self, values: Tensor) -> Tensor:
        """Adds up a tensor over all ranks. It may be overwritten."""
        if self.size == 1:
            return values
        shared = values.to(self.device)
        distributed.all_reduce(shared)
        return shared.to(values.device)

    def broadcast(self, data: bytes) -> bytes:
        """Rank 0's bytes, on every rank. PyTorch's call for objects would pickle them."""
        if self.size == 1:
            return data
        length = int(self.all_reduce(torch.tensor(len(data) if self.rank == 0 else 0)))
        values = np.frombuffer(data, np.uint8) if self.rank == 0 else np.zeros(length, np.uint8)
        shared = torch.tensor(values, device=self.device)
        distributed.broadcast(shared, src=0)
        return shared.cpu().numpy().tobytes()


@contextlib.contextmanager
def join_world(device_name: str) -> Iterator[World]:
    """The device is the current one until the end, when the caller's is current again."""
    device = _usable_device(device_name)
    with torch.cuda.device(device) if device.type == "cuda" else contextlib.nullcontext():
        if int(os.environ.get("WORLD_SIZE", "1")) == 1:
            yield World(device)
            return
        # Optimizers import this, and if a group exists by then it is kept for good. Its threads
        # would outlive the run, and now and then abort the process as it exits.
        importlib.import_module("torch.distributed.nn")
        # NCCL refuses ranks that share a GPU, as those of one host do when it is named by number.
        shares_gpu = device_name != "cuda" and os.environ.get("LOCAL_WORLD_SIZE") != "1"
        distributed.init_process_group("gloo" if device.type != "cuda" or shares_gpu else "nccl")
        try:
            yield World(device, distributed.get_rank(), distributed.get_world_size())
        finally:
            distributed.destroy_process_group()


def _usable_device(name: str) -> torch.device:
    try:
        device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if name == "cuda" else name)
        torch.ones(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise OhHellError(f"cannot use the device {quoted(name)}: {reason}") from None
    return device
