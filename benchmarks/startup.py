"""How long a new process takes to give a first result, from an empty cache and from a full one.

    python -m benchmarks.startup [--against CHECKOUT] [--only train]

With `--against`, another checkout is timed in turn, and the ratios are ours to its.
"""

import contextlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil
import tyro

GAME = """
import ohhell_env
env = ohhell_env.env(rules="river")
{}
env.reset(seed=0)
for name in env.agent_iter():
    observation, reward, terminated, truncated, info = env.last()
    env.step(None if terminated else {})
"""
RANDOM = GAME.format("", "env.action_space(name).sample(observation['action_mask'])")
EXPERT = GAME.format(
    "import ohhell_agents; expert = ohhell_agents.load('expert', rules='river')",
    "expert.act(observation)",
)
PROMPT = re.compile(rb"Your \w+ \((\w+)[^)]*\): $")
WARM_RUNS = 3


@dataclass(frozen=True)
class Options:
    against: Path | None = None
    """Another checkout of ohhell."""
    only: tuple[str, ...] = ()
    """Some of: random, expert, play, train."""


@contextlib.contextmanager
def started(variables: dict[str, str], *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    """Python in an empty folder. It and its workers are ended afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | variables | {"OHHELL_GAMES": folder}
        command, pipe = [sys.executable, "-u", *arguments], subprocess.PIPE
        with subprocess.Popen(
            command, cwd=folder, env=environment, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        ) as process:
            yield process
            if process.poll() is None:
                family = psutil.Process(process.pid).children(recursive=True)
                process.kill()
                process.wait()
                for straggler in psutil.wait_procs(family, timeout=2)[1]:
                    straggler.kill()


def script(variables: dict[str, str], code: str) -> float:
    start = time.perf_counter()
    with started(variables, "-c", code) as process:
        if process.wait():
            raise RuntimeError(f"this failed:\n{code}")
    return time.perf_counter() - start


def play(variables: dict[str, str]) -> float:
    """The longest wait for a prompt in the first round, for someone who answers at once."""
    asked, waits, shown = time.perf_counter(), [], b""
    with started(variables, "-m", "ohhell_agents.cli", "play", "--seed", "0") as process:
        assert process.stdin and process.stdout
        while b"Round 2 of" not in shown or not PROMPT.search(shown):
            if prompt := PROMPT.search(shown):
                waits.append(time.perf_counter() - asked)
                asked = time.perf_counter()
                os.write(process.stdin.fileno(), prompt[1] + b"\n")
            if not (more := os.read(process.stdout.fileno(), 2**16)):
                raise RuntimeError(f"play ended early:\n{shown.decode()}")
            shown += more
        return max(*waits, time.perf_counter() - asked)


def train(variables: dict[str, str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start, metrics = time.perf_counter(), Path(folder, "run", "metrics.jsonl")
        command = "-m", "ohhell_agents.cli", "train", "--out", str(metrics.parent)
        with started(variables, *command) as process:
            while not (metrics.exists() and metrics.stat().st_size):
                if process.poll() is not None:
                    raise RuntimeError("train ended before its first report")
                time.sleep(0.05)
            return time.perf_counter() - start


JOBS: dict[str, tuple[str, Callable[[dict[str, str]], float]]] = {
    "random": ("A random game in the PettingZoo environment", lambda v: script(v, RANDOM)),
    "expert": ("The README's example: a whole game by `expert`", lambda v: script(v, EXPERT)),
    "play": ("`ohhell play`: the longest wait in the first round", play),
    "train": ("`ohhell train`, to its first report", train),
}


def cold_and_warm(job: str, checkout: Path) -> tuple[float, float]:
    measure = JOBS[job][1]
    with tempfile.TemporaryDirectory() as cache:
        variables = {"PYTHONPATH": str(checkout), "NUMBA_CACHE_DIR": cache, "OHHELL_JIT": "auto"}
        cold = measure(variables)
        measure(variables | {"OHHELL_JIT": "compiled"})  # fills the cache
        return cold, statistics.median(measure(variables) for _ in range(WARM_RUNS))


def main(options: Options) -> None:
    others = ["its cold", "its warm", "ratio, cold", "ratio, warm"] if options.against else []
    print("| seconds |", " | ".join(["cold", "warm", *others]), "|")
    print("|---|" + "--:|" * (2 + len(others)))
    for job in options.only or JOBS:
        ours = cold_and_warm(job, Path(__file__).resolve().parents[1])
        cells = [*ours]
        if options.against:
            theirs = cold_and_warm(job, options.against.resolve())
            cells += (*theirs, ours[0] / theirs[0], ours[1] / theirs[1])
        print(f"| {JOBS[job][0]} |", " | ".join(f"{cell:.2f}" for cell in cells), "|", flush=True)


if __name__ == "__main__":
    main(tyro.cli(Options, description=__doc__))
