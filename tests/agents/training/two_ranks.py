"""Run under torchrun: trains whole, and then with an interruption."""

import contextlib
import os
import shutil
import signal
import sys
from pathlib import Path

from ohhell_agents.loading import resolve
from ohhell_agents.training import PPO, train
from tests.agents.training.runs import tiny

rank = int(os.environ["RANK"])
root = Path(sys.argv[1], "" if rank == 0 else "elsewhere")  # which does not exist
if rank == 0:
    shutil.copy(resolve("generalist-v1").file.path, root / "rival")


class Stopping(PPO):
    def learn(self, rollout):
        if rank == 1 and stops and self.progress > 0.3:
            signal.raise_signal(signal.SIGTERM)  # at one rank only: the other must stop with it
        return super().learn(rollout)


for name, stops in (("whole", False), ("broken", True), ("broken", False)):
    with contextlib.suppress(KeyboardInterrupt):
        train(tiny(root / name, algo=Stopping, opponents=(root / "rival",), resume=True))
        assert not stops
assert not any("gloo" in name.read_text() for name in Path("/proc/self/task").glob("*/comm"))
