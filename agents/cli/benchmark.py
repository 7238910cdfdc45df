"""`ohhell benchmark`: training algorithms compared on equal budgets, over several seeds."""

import sys
from dataclasses import dataclass
from pathlib import Path

from ohhell_agents.runtime.console import Console, progress_bar, say, write_out
from ohhell_agents.training import ALGORITHMS


@dataclass(frozen=True)
class Options:
    """Trains each algorithm on each task from several seeds, and scores them on fixed deals.

    The same command carries on after an interruption. It reuses a finished run if its task,
    settings, source files and policy files are unchanged, and otherwise asks for --reuse or --redo.
    """

    #: tiny, trio, nine, small, river, hard or repeated (river-v1 keeps that version), or a file.
    tasks: tuple[str, ...] = ("small",)
    #: Built-in algorithms, or your own Algorithm or whole trainer as package.module:name. Any of
    #: training's settings but the rules, seed and budget may follow commas, and slashes sweep:
    #: ppo,entropy=0.05/0.2,opponents=past+casual is two methods.
    algos: tuple[str, ...] = tuple(ALGORITHMS)
    #: Runs for each task and algorithm, from the seeds 0, 1, 2 and so on. A verdict needs two.
    seeds: int = 5
    #: The folder for the runs and the reports.
    out: Path = Path("runs/benchmark")
    #: Another budget than the tasks' own, for trying things out. Its results are kept apart.
    steps: int | None = None
    #: cards, memory, mlp or package.module:Class. Every algorithm without an init runs on each.
    models: tuple[str, ...] = ("cards",)
    #: What the reports call the methods: one label for each, in order.
    labels: tuple[str, ...] = ()
    #: Also draw the curves in this file, in the format that its extension names.
    picture: Path | None = None
    #: Keep the stored runs, on your word that your code and programs work as they did.
    reuse: bool = False
    #: Move aside the runs that are or may be out of date, and train them again.
    redo: bool = False
    #: Runs to train side by side. By default one a core. The results do not depend on it.
    workers: int | None = None
    #: Threads for each run.
    threads: int = 1
    #: Gives a trainer that never reports a curve, from this many runs on ever halved budgets.
    reruns: int = 0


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
            benchmark.run(**vars(options), on_progress=on_progress, owns_process=True)
    except benchmark.FailedRunsError:
        show_reports()
        raise
    show_reports()
