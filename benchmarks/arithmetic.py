"""How near training comes to the core's matrix rate: `python -m benchmarks.arithmetic`.

It runs the default training on one thread, counts the matrix products of one batch, and times the
batches after it. All times are the process's CPU time.
"""

import contextlib
import signal
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import torch
import tyro
from torch.utils.flop_counter import FlopCounterMode

from ohhell_agents.runtime.workers import keep_freed_memory
from ohhell_agents.training import Settings, train
from ohhell_agents.training.run_folder import Status

WARM_UP = 3  # batches
SIZE = 512  # of the square matrices whose product gives the core's rate


@dataclass(frozen=True)
class Options:
    batches: int = 30
    """How many to time."""


def matrix_rate() -> float:
    """Float32 operations a second, at best."""
    matrix, seconds = torch.randn(SIZE, SIZE), []
    for _ in range(100):
        start = time.process_time()
        torch.mm(matrix, matrix)
        seconds.append(time.process_time() - start)
    return 2 * SIZE**3 / min(seconds)


def in_place_product(_: torch.Size, left: torch.Size, right: torch.Size, **__: object) -> int:
    return 2 * left.numel() * right[-1]


def step_costs(batches: int) -> tuple[float, float]:
    """The operations and the seconds that one step takes. The median leaves the reports out."""
    in_place = dict.fromkeys((torch.ops.aten.addmm_, torch.ops.aten.baddbmm_), in_place_product)
    counter = FlopCounterMode(display=False, custom_mapping=in_place)
    steps, clocks, counting = [], [], contextlib.ExitStack()

    def watch(status: Status) -> None:
        counting.close()
        steps.append(status.counts.steps)
        clocks.append(time.process_time())
        if len(steps) == WARM_UP:
            counting.enter_context(counter)
        if len(steps) == WARM_UP + batches + 1:
            signal.raise_signal(signal.SIGINT)

    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(KeyboardInterrupt):
        train(Settings(out=Path(folder), threads=1, reports=1), on_status=watch)
    timed = range(WARM_UP + 1, WARM_UP + batches + 1)
    return (
        counter.get_total_flops() / (steps[WARM_UP] - steps[WARM_UP - 1]),
        statistics.median((clocks[i] - clocks[i - 1]) / (steps[i] - steps[i - 1]) for i in timed),
    )


def main(options: Options) -> None:
    keep_freed_memory()
    torch.set_num_threads(1)
    (operations, seconds), rate = step_costs(options.batches), matrix_rate()
    print(f"matrix operations in a step  {operations:10,.0f}")
    print(f"steps a second               {1 / seconds:10,.0f}")
    print(f"the core's GFLOP/s           {rate / 1e9:10.1f}")
    print(f"share of that reached        {operations / seconds / rate:10.0%}")


if __name__ == "__main__":
    main(tyro.cli(Options))
