"""How well training uses the machine: `python -m benchmarks.training`, with nothing else running.

Each run has the default run's settings and a shorter budget. Under `taskset -c 0,1` a larger
machine gives the figures for two cores.
"""

import contextlib
import dataclasses
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tyro

from ohhell_agents.training import Settings
from ohhell_agents.training.rollout import Stopwatch
from ohhell_agents.training.run import count_ranks
from ohhell_agents.training.run_folder import Run

PARTS = list(Stopwatch().seconds)


@dataclasses.dataclass(frozen=True)
class Options:
    seconds: float = 18
    """How long each of the four trials trains. The default run reports every 18 seconds."""
    flags: str = ""
    """More flags for every run, such as --flags="--optimizer adam"."""


def trial(flags: list[str], runs: int = 1) -> tuple[float, dict[str, Any]]:
    """The steps a second of so many runs side by side, in all, and the first one's last report."""
    with tempfile.TemporaryDirectory() as root:
        folders = [Path(root, str(number)) for number in range(runs)]
        command = [sys.executable, "-m", "ohhell_agents.cli", "train", *flags, "--out"]
        started = [subprocess.Popen([*command, out], stdout=subprocess.DEVNULL) for out in folders]
        if any([process.wait() for process in started]):  # noqa: C419
            sys.exit("a run failed")
        logs = [(folder / "metrics.jsonl").read_text().splitlines() for folder in folders]
    # The clock starts after the first batch, which the second line reports.
    ends = [(json.loads(lines[1]), json.loads(lines[-1])) for lines in logs]
    speed = sum((last["steps"] - first["steps"]) / last["seconds"] for first, last in ends)
    return speed, ends[0][1]


@contextlib.contextmanager
def busy_program() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def main(options: Options) -> None:
    usual = Settings(workers=None).checked()
    short = dataclasses.replace(usual, minutes=options.seconds / 60, reports=1)
    flags = [word for words in short.flags().values() for word in words] + options.flags.split()
    workers, alone = count_ranks(Run(usual, Path(), ())), [*flags, "--workers", "1"]
    trials = {"one worker": trial(alone), f"{workers} separate runs": trial(alone, workers)}
    trials[f"the default, {workers} workers"] = trial(flags)
    with busy_program():
        trials["the default, beside a busy program"] = trial(flags)

    print(f"| | steps a second | {' | '.join(PARTS)} | MB, rank 0 |")
    print("|---" + "|--:" * (len(PARTS) + 2) + "|")
    for name, (speed, report) in trials.items():
        shares = " | ".join(f"{report[f'time_{part}']:.0%}" for part in PARTS)
        print(f"| {name} | {speed:,.0f} | {shares} | {report['memory_mb']:,} |")
    single, separate, idle, busy = (speed for speed, _ in trials.values())
    print(f"\nOn an idle machine: {idle / separate:.2f} of {workers} separate one-core runs")
    print(f"Beside a busy program: {busy / single:.2f} of a single one-core run")


if __name__ == "__main__":
    main(tyro.cli(Options))
