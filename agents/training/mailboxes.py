"""Passes objects full of tensors between a process and its forks, by the gigabyte.

Torch's own queues map fresh memory for every tensor, and /dev/shm is tiny in most containers.
"""

import io
import os
import pickle
from typing import Any

import numpy as np
import torch
from torch import Tensor

_ROOM = 2**40  # bytes for each box, in a sparse file that lives in memory
_HEAD = 16  # bytes that hold the two sizes, and the multiple at which each tensor starts


class Mailboxes:
    """Numbered boxes. Each holds the tensors' bytes, and then a pickle of all else."""

    def __init__(self) -> None:
        self._file = os.memfd_create("ohhell")

    def close(self) -> None:
        os.close(self._file)

    def put(self, box: int, value: object) -> None:
        end = _HEAD

        def write(data: Any) -> int:
            nonlocal end
            start, size = end, os.pwrite(self._file, data, box * _ROOM + end)
            end += size + -size % _HEAD
            return start

        class Pickler(pickle.Pickler):
            def persistent_id(self, each: object) -> Any:
                if isinstance(each, Tensor):
                    return write(each.contiguous().numpy()), each.nbytes, each.dtype, each.shape
                return None

        Pickler(rest := io.BytesIO()).dump(value)
        os.pwrite(self._file, np.array([write(rest.getvalue()), rest.tell()]).data, box * _ROOM)

    def get(self, box: int, device: torch.device) -> Any:
        """What was put there, with all its tensors on `device`."""
        size, rest = np.frombuffer(os.pread(self._file, _HEAD, box * _ROOM), np.int64).tolist()
        pinned = device.type == "cuda"
        data = torch.empty(size, dtype=torch.uint8, pin_memory=pinned)
        os.preadv(self._file, [data.numpy().data], box * _ROOM)
        data = data.to(device, non_blocking=pinned)

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, place: Any) -> Tensor:
                start, length, dtype, shape = place
                return data[start : start + length].view(dtype).view(shape)

        return Unpickler(io.BytesIO(os.pread(self._file, rest, box * _ROOM + size))).load()
