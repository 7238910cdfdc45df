"""Training's speed, memory and time by part: `python -m benchmarks.training`.

It trains with the default settings on one thread, on two, and as two ranks under torchrun.
"""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tyro

PARTS = ("engine", "features", "inference", "update", "reports", "other")
TORCHRUN = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
WAYS = {
    "one thread": ([], 1),
    "two threads": ([], 2),
    "two ranks": ([*TORCHRUN, "--nproc_per_node=2"], 1),
}


@dataclass(frozen=True)
class Options:
    minutes: float = 1.0
    """How long each run trains."""


def last_report(launcher: list[str], threads: int, minutes: float) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--minutes", str(minutes), "--threads", str(threads), "--out", folder]
        subprocess.run(
            [sys.executable, *launcher, str(Path(__file__).parents[1] / "train.py"), *flags],
            env={"GLOO_SOCKET_IFNAME": "lo", **os.environ},
            check=True,
            capture_output=True,
        )
        return dict(json.loads(Path(folder, "metrics.jsonl").read_text().splitlines()[-1]))


def main(options: Options) -> None:
    print(f"| | steps a second | × one thread | {' | '.join(PARTS)} | MB at the end, rank 0 |")
    print("|---" + "|--:" * (len(PARTS) + 3) + "|")
    speeds = []
    for name, (launcher, threads) in WAYS.items():
        report = last_report(launcher, threads, options.minutes)
        speeds.append(report["steps"] / report["seconds"])
        shares = " | ".join(f"{report[f'time_{part}']:.0%}" for part in PARTS)
        speed = f"{speeds[-1]:,.0f} | {speeds[-1] / speeds[0]:.2f}"
        print(f"| {name} | {speed} | {shares} | {report['memory_mb']:,} |", flush=True)


if __name__ == "__main__":
    main(tyro.cli(Options))
