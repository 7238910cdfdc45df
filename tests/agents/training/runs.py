"""Small, quick runs."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from ohhell_agents.training import Settings, train
from ohhell_env import Rules

ROOT = Path(__file__).parents[3]
SMALL = Rules(players=3, hand_sizes=(2, 3))
TINY = {"width": 32, "card_width": 16, "batch": 1024, "minibatches": 2, "threads": 1, "reports": 2}
TINY_FLAGS = [word for k, v in TINY.items() for word in (f"--{k.replace('_', '-')}", str(v))]


def tiny(out, **changes):
    return Settings(**{"rules": SMALL, "steps": 6000, "out": out, **TINY, **changes})


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def policy_bytes(folder):
    return (folder / "policy.safetensors").read_bytes()


def interrupt(settings, number=signal.SIGINT):
    """Trains for two more batches."""
    statuses = []

    def watch(status):
        statuses.append(status)
        if len(statuses) == 2:
            signal.raise_signal(number)

    with pytest.raises(KeyboardInterrupt):
        train(settings, on_status=watch)


def rules_file(folder):
    path = folder / "small.json"
    path.write_text(json.dumps(SMALL.to_dict()))
    return str(path)


def start(*arguments, ranks=1):
    """Runs Python from the checkout, under torchrun on loopback if there are several ranks."""
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    command = [sys.executable, *([*launcher, f"--nproc_per_node={ranks}"] if ranks > 1 else [])]
    return subprocess.Popen(
        [*command, *map(str, arguments)],
        cwd=ROOT,
        env={**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT), os.getenv("PYTHONPATH", "")])},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
