"""`ohhell benchmark`: training algorithms compared on equal budgets, over several seeds."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rich.progress import Progress

from ohhell_agents.benchmark.tasks import Task, find_task
from ohhell_agents.runtime.console import Console
from ohhell_agents.training.config import ALGORITHMS


@dataclass(frozen=True)
class Options:
    """Trains each algorithm on each task from several seeds, and scores them on fixed deals.

    The same command carries on after an interruption, and never repeats a finished run.
    """

    tasks: tuple[str, ...] = ("small",)
    """tiny, nine, small, river or hard; with a version, such as river-v1, to stay on that one."""
    algos: tuple[str, ...] = tuple(ALGORITHMS)
    """Built-in algorithms, or your own Algorithm or whole trainer as package.module:name. Settings
    follow commas, and slashes sweep: ppo,entropy=0.05/0.2,clip=0.1 is two entries."""
    seeds: int = 3
    """Runs for each task and algorithm, from the seeds 0, 1, 2 and so on."""
    out: Path = Path("runs/benchmark")
    """The folder for the runs, results.json, results.md and curves.png."""
    steps: int | None = None
    """Another budget than the tasks' own, for trying things out. Its results are kept apart."""
    models: tuple[str, ...] = ("cards",)
    """cards, mlp or package.module:Class. Every algorithm runs on each, in a table for each."""
    threads: int | None = None
    """Threads for each run. By default one a core, up to four."""
    reruns: int = 0
    """Gives a trainer that never reports a curve, from this many runs on ever halved budgets."""


def run(options: Options) -> None:
    tasks = [find_task(name, options.steps) for name in options.tasks]

    from ohhell_agents.benchmark.report import markdown
    from ohhell_agents.benchmark.suite import run_suite

    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("training", total=None)

        def watch(task: Task, trainer: str, seed: int) -> Callable[[int], None]:
            console.print(f"{task.name}: {trainer}, seed {seed}")
            progress.reset(bar, total=task.steps)
            return lambda steps: progress.update(bar, completed=steps)

        summaries = run_suite(
            tasks,
            options.algos,
            options.seeds,
            options.out,
            watch,
            models=options.models,
            threads=options.threads,
            reruns=options.reruns,
        )
    print(markdown(summaries))
    console.print(f"results.json, results.md and curves.png are in {str(options.out)!r}")
