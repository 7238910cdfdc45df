import dataclasses

import pytest

from benchmarks.mixing import by_integer_programming, openspiel_cfr
from ohhell_agents import nash_conv, play_match
from ohhell_agents.benchmark.entries import Entry
from ohhell_agents.benchmark.tasks import find_task
from ohhell_agents.evaluation.game_tree import game_tree
from ohhell_agents.training import train


@pytest.mark.parametrize(
    ("name", "steps", "margin"),
    [
        ("small-v1", 2_000_000, 11.9833),
        ("river-v1", 6_000_000, 54.6667),
        ("hard-v1", 30_000_000, 99.0167),
    ],
)
def test_a_tasks_rules_budget_deals_and_opponents_stay_as_published(name, steps, margin):
    """If this fails, earlier results are no longer comparable: the task needs a new version."""
    task = find_task(name)
    assert (task.steps, task.games, task.opponents) == (steps, 1000, ("random", "heuristic"))
    match = play_match("heuristic", "random", task.rules, 10, task.deals)
    assert match.margin == pytest.approx(margin, abs=1e-4)


def test_the_tiny_tasks_references_are_what_they_say():
    task = find_task("tiny-v1")
    measured = {
        "uniform": nash_conv("random", task.rules),
        "best deterministic": by_integer_programming(game_tree(task.rules)),
        "OpenSpiel's CFR": openspiel_cfr(task.rules, 1000),
    }
    assert measured == pytest.approx(task.references, abs=1e-3)


def test_mmd_comes_close_to_the_tiny_tasks_equilibrium(tmp_path):
    task = find_task("tiny-v1")
    settings = Entry("mmd", "mlp-v1", {}).settings_for(task)
    folder = train(dataclasses.replace(settings, out=tmp_path, reports=1, keep=0))
    # Seeds average 4.5% of it, and another CPU's rounding is like another seed.
    assert nash_conv(f"{folder}@1", task.rules) < 0.1 * task.references["uniform"]
