import pytest

from benchmarks.mixing import Solver, by_integer_programming, by_rounding, openspiel_cfr
from ohhell_agents import nash_conv, play_match
from ohhell_agents.benchmark import TASKS, run
from ohhell_agents.evaluation.exact import gains
from ohhell_agents.evaluation.game_tree import game_tree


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
    task = TASKS[name]
    assert (task.steps, task.games, task.opponents) == (steps, 1000, ("heuristic", "random"))
    match = play_match("heuristic", "random", task.rules, 10, task.deals)
    assert match.margin == pytest.approx(margin, abs=1e-4)


@pytest.mark.slow
def test_the_three_player_tasks_references_are_what_they_say():
    task = TASKS["trio-v1"]
    solver = Solver(tree := game_tree(task.rules))
    plan = solver.solve(100)
    measured = {
        "uniform": nash_conv("random", task.rules),
        "CFR+": gains(tree, plan).sum(),
        "CFR+ made deterministic": by_rounding(solver, plan),
    }
    assert (task.rules.players, task.steps) == (3, 500_000)
    assert measured == pytest.approx(task.references, abs=1e-3)


@pytest.mark.slow
def test_the_tiny_tasks_references_are_what_they_say():
    task = TASKS["tiny-v1"]
    measured = {
        "uniform": nash_conv("random", task.rules),
        "best deterministic": by_integer_programming(game_tree(task.rules)),
        "OpenSpiel's CFR": openspiel_cfr(task.rules, 1000),
    }
    assert measured == pytest.approx(task.references, abs=1e-3)


@pytest.mark.slow
def test_mmd_comes_close_to_the_tiny_tasks_equilibrium(tmp_path):
    (result,) = run(["tiny-v1"], ["mmd"], 1, tmp_path, models=["mlp"])["results"]
    # Seeds average 4.5% of it, and another CPU's rounding is like another seed.
    assert result["nash_conv"] < 0.1 * TASKS["tiny-v1"].references["uniform"]
