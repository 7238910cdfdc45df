"""The reference results of docs/results.md, and its pictures. It carries on if interrupted.

python -m benchmarks.reference [--out runs/reference] [--pictures docs]
"""

from pathlib import Path

import tyro

from ohhell_agents import benchmark, play_match
from ohhell_agents.evaluation.duplicate import games_within
from ohhell_agents.evaluation.statistics import mean_interval, with_interval

RIVALS = ("ppo", "mmd")
JUDGE = "generalist-v3"
DECISIONS = 500_000  # in each match between trained policies


def face_to_face(task: benchmark.Task, seeds: int, out: Path) -> None:
    """A margin against `heuristic` says little about play against good opponents."""
    runs = {
        algo: [str(out / task.name / algo / f"seed-{seed}/training") for seed in range(seeds)]
        for algo in RIVALS
    }
    games = games_within(DECISIONS, task.rules)
    print(f"| algorithm | against the other | against `{JUDGE}` |\n|---|--:|--:|")
    for algo, other in (RIVALS, RIVALS[::-1]):
        cells = []
        for opponents in (runs[other], [JUDGE] * seeds):
            pairs = zip(runs[algo], opponents, strict=True)
            margins = [play_match(*pair, task.rules, games, seed=1).margin for pair in pairs]
            cells.append(with_interval(*mean_interval(margins)))
        print(f"| `{algo}` | {' | '.join(cells)} |", flush=True)


def main(out: Path = Path("runs/reference"), pictures: Path = Path("docs")) -> None:
    """Prints a table for each task."""
    exact, picture = out / "exact", pictures / "benchmark.png"
    benchmark.run(["tiny-v1", "trio-v1"], out=exact, models=["mlp"], picture=picture, workers=None)
    print((exact / "results.md").read_text(), flush=True)
    for name, seeds in (("river-v1", 5), ("hard-v1", 3)):
        picture = pictures / f"{name}.png"
        benchmark.run([name], RIVALS, seeds, out / name, picture=picture, workers=None)
        print(f"\n{(out / name / 'results.md').read_text()}")
        face_to_face(benchmark.TASKS[name], seeds, out / name)


if __name__ == "__main__":
    tyro.cli(main)
