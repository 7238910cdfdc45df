"""`benchmark.run`, with objects in place of names."""

import dataclasses
import os
import random
import subprocess
import sys

import pytest

from ohhell_agents.benchmark import TASKS, FailedRunsError, Task, run
from ohhell_agents.training import DMC, NFSP, PPO
from ohhell_env import OhHellError
from tests.agents.benchmark import trainers
from tests.agents.benchmark.helpers import TOY, results

EXACT = Task("mini", TASKS["tiny"].rules, 100, exact=True, games=4, curve_games=4)


def without_times(document):
    for each in document["results"]:
        for point in (point for one in each["runs"] for point in one["curve"]):
            assert point.pop("seconds") >= 0
    return document


def test_results_and_reports_do_not_depend_on_the_number_of_workers(tmp_path):
    class Local(PPO):
        pass

    task, outcomes = dataclasses.replace(TOY, steps=2000, curve_points=2), []
    for workers in (1, 2):
        reports = []

        def on_report(report, reports=reports, process=os.getpid()):  # noqa: B008
            assert os.getpid() == process
            reports.append((report["trainer"], report["seed"], report["steps"], report["margin"]))

        algos = [(Local, {"clip": 0.1, "width": 16, "card_width": 8}), trainers.erratic]
        out = tmp_path / str(workers)
        document = run([task], algos, 2, out, workers=workers, on_report=on_report)
        assert document["results"] == results(out)
        assert sorted(reports) == sorted(
            (each["trainer"], one["seed"], point["steps"], point["margin"])
            for each in document["results"]
            for one in each["runs"]
            for point in one["curve"]
        )
        assert len(reports) == 2 * (2 + 1)
        outcomes.append(without_times(document))
    assert outcomes[0] == outcomes[1]


def test_a_callbacks_error_is_the_callers_and_the_run_resumes_as_if_unbroken(tmp_path):
    task = dataclasses.replace(TOY, steps=3000, curve_points=3)
    algos = ["ppo,width=16,card_width=8"]
    with pytest.raises(ZeroDivisionError):
        run([task], algos, 1, tmp_path / "a", on_report=lambda each: 1 / (each["steps"] < 2000))
    resumed, unbroken = (run([task], algos, 1, tmp_path / name) for name in "ab")
    assert without_times(resumed) == without_times(unbroken)


SCRIPT = """
from ohhell_agents import benchmark
from ohhell_env import Rules
AGENT = "heuristic"
def train(trial):
    return AGENT
print("started")
task = benchmark.Task("toy", Rules(3, [2]), 9, games=4, curve_games=4)
print(len(benchmark.run(task, train, 2, "out", workers=2)["results"][0]["runs"]))
"""


def test_a_script_with_workers_needs_no_main_guard(tmp_path):
    (tmp_path / "study.py").write_text(SCRIPT)
    done = subprocess.run(
        [sys.executable, "study.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.split() == ["started", "2"], done.stderr


def test_the_callers_global_generators_are_left_alone(out):
    before = random.getstate()
    run(TOY, trainers.silent, 1, out)
    assert random.getstate() == before


def test_a_failure_carries_the_other_results(out):
    with pytest.raises(FailedRunsError, match="ZeroDivisionError") as failure:
        run(TOY, [trainers.failing, trainers.improving], 1, out)
    assert len(failure.value.results["results"]) == len(failure.value.results["failures"]) == 1


def test_algorithms_and_their_subclasses_are_tuned_on_an_exact_task(out):
    class Child(NFSP):
        pass

    class Opinionated(DMC):
        defaults = {"last_epsilon": 0.05}  # noqa: RUF012

    algos = [DMC, "dmc,last_epsilon=0.3", "dmc,last_epsilon=0.01", "nfsp", Child, Opinionated]
    found = run([EXACT], algos, 1, out, models=["mlp"])["results"]
    settings = [each["runs"][0]["settings"] for each in found]
    assert [(each["options"].get("last_epsilon"), each["learning_rate"]) for each in settings] == [
        *((0.3, 0.015), (0.3, 0.015), (0.01, 0.015), (None, 0.045), (None, 0.045), (None, 0.015))
    ]
    assert found[0]["trainer"] == "dmc"
    assert "uniform 11.3" in (out / "results.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tasks": [TOY, dataclasses.replace(TOY, steps=9)]}, "two tasks are called 'toy'"),
        ({"tasks": [dataclasses.replace(TASKS["small"], games=9)]}, "pass for a built-in"),
        ({"tasks": [Task("big", "river", 9, exact=True)]}, "rules of one round"),
        ({"tasks": [Task("lost", "river", 9, ["nobody"])]}, "unknown agent 'nobody'"),
        ({"tasks": [7]}, "a task must be"),
        ({"algos": [7]}, "a method must be"),
        ({"algos": [lambda trial: 1, lambda trial: 2]}, "two methods are called"),
        ({"algos": [("ppo", {"clip": object()})]}, "settings must be"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(out, arguments, message):
    with pytest.raises(OhHellError, match=message):
        run(**{"tasks": [TOY], "algos": [trainers.silent], "out": out} | arguments)
    assert not out.exists()


@pytest.mark.parametrize("name", ["", "..", "../x", "a\\b", "x" * 81, None])
def test_a_tasks_name_stays_inside_the_folder(name):
    with pytest.raises(OhHellError, match="name must suit a folder"):
        Task(name, "river", 9)
