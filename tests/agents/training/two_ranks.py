"""Run under torchrun: trains whole, then with an interruption, and saves each rank's weights."""

import contextlib
import os
import signal
import sys
from pathlib import Path

import safetensors.torch

from ohhell_agents.training import trainer
from ohhell_agents.training.run import train
from tests.agents.training.runs import tiny

root, rank = Path(sys.argv[1]), int(os.environ["RANK"])
learn_batch = trainer.Trainer.learn_batch


def watched_batch(self):
    result = learn_batch(self)
    name = self.settings.out.name
    safetensors.torch.save_file(self.model.state_dict(), root / f"{name}-{rank}.safetensors")
    with (root / f"{name}-{rank}.log").open("a") as log:
        print(result[0], file=log)
    if name == "broken" and rank == 1 and self.counts.batches == 4:
        signal.raise_signal(signal.SIGTERM)  # at one rank only: the other must stop with it
    return result


trainer.Trainer.learn_batch = watched_batch
name, resume = sys.argv[2], sys.argv[3:] == ["resume"]
with contextlib.suppress(KeyboardInterrupt):
    # Only rank 0 may need the folder, so the other is given one that does not exist.
    out = root / name if rank == 0 else root / "elsewhere"
    train(tiny(out, steps=100_000, learning_rate=0.02, resume=resume))
assert not any("gloo" in name.read_text() for name in Path("/proc/self/task").glob("*/comm"))
