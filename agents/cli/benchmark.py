"""`ohhell benchmark`: training algorithms compared on equal budgets, over several seeds."""

import sys
from dataclasses import dataclass
from pathlib import Path

from ohhell_agents.runtime.console import Console, progress_bar, say, write_out
from ohhell_agents.training.config import ALGORITHMS


@dataclass(frozen=True)
class Options:
    """Trains each algorithm on each task from several seeds, and scores them on fixed deals.

    The same command carries on after an interruption, and never repeats a finished run.
    """

    tasks: tuple[str, ...] = ("small",)
    """tiny, trio, nine, small, river, hard or repeated (river-v1 keeps that version), or a file."""
    algos: tuple[str, ...] = tuple(ALGORITHMS)
    """Built-in algorithms, or your own Algorithm or whole trainer as package.module:name. Settings
    follow commas, and slashes sweep: ppo,entropy=0.05/0.2,clip=0.1 is two entries."""
    seeds: int = 5
    """Runs for each task and algorithm, from the seeds 0, 1, 2 and so on. A verdict needs four."""
    out: Path = Path("runs/benchmark")
    """The folder for the runs and the reports."""
    steps: int | None = None
    """Another budget than the tasks' own, for trying things out. Its results are kept apart."""
    models: tuple[str, ...] = ("cards",)
    """cards, memory, mlp or package.module:Class. Every algorithm runs on each."""
    labels: tuple[str, ...] = ()
    """What the reports call the entries: one label for each, in order."""
    picture: Path | None = None
    """Also draw the curves in this file, in the format that its extension names."""
    redo: bool = False
    """Move aside the runs whose task, code or defaults have changed since, and train them again."""
    workers: int | None = None
    """Runs to train side by side. By default one a core. The figures do not depend on it."""
    threads: int = 1
    """Threads for each run."""
    reruns: int = 0
    """Gives a trainer that never reports a curve, from this many runs on ever halved budgets."""


def run(options: Options) -> None:
    from ohhell_agents import benchmark

    console, started = Console(stderr=True), set()

    def on_progress(done: float, name: str) -> None:
        if name not in started:
            started.add(name)
            say(console, name)
        bar.show(done, "")

    def show_reports() -> None:
        write_out(sys.stdout, (options.out / "results.md").read_text("utf-8"))
        say(console, f"The reports are in {str(options.out)!r}")

    try:
        with progress_bar(1, "", console) as bar:
            benchmark.run(**vars(options), on_progress=on_progress)
    except benchmark.FailedRunsError:
        show_reports()
        raise
    show_reports()
