"""Torch's settings for a run: the device, the threads and the seeds. Each is put back after."""

import contextlib
import random
from collections.abc import Iterator

import numpy as np
import torch

from ohhell_env import OhHellError
from ohhell_env.errors import quoted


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
    """Seeds Python's, NumPy's and torch's global generators, for the CPU and for `device`."""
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
