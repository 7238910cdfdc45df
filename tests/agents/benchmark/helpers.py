import csv
import json

from ohhell_agents.benchmark import TASKS, Task
from ohhell_agents.cli import main

OWN = "tests.agents.benchmark.trainers:"
TOY = Task("toy", TASKS["small"].rules, 100, games=20, curve_games=8)
TOY_FILE = """
steps = 100
games = 20
curve_games = 8
rules = { players = 3, hand_sizes = [3, 4, 5] }
"""


def benchmark(out, *algos, seeds=2, more=()):
    """The command, on the toy task and with one worker unless `more` says otherwise."""
    options = ["--tasks", str(out.parent / "toy.toml"), "--out", str(out), "--workers", "1"]
    options += ["--seeds", str(seeds)] if seeds else []
    return main(["benchmark", *options, "--algos", *algos, *more])


def comparisons(out):
    return json.loads((out / "results.json").read_text())["comparisons"]


def results(out):
    return json.loads((out / "results.json").read_text())["results"]


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
