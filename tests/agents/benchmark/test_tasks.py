import dataclasses

import numpy as np
import pytest

from benchmarks.mixing import Solver, by_integer_programming, by_rounding, openspiel_cfr
from ohhell_agents import nash_conv, play_match
from ohhell_agents.benchmark import TASKS, run
from ohhell_agents.evaluation.exact import gains, plan_of
from ohhell_agents.evaluation.game_tree import game_tree
from ohhell_agents.scripted.styles_v1 import STYLES, SecretStyle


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


def test_the_repeated_tasks_lines_are_exact():
    """Scores are zero until the last round, so a policy without memory faces the styles' mix."""
    task = TASKS["repeated-v1"]
    *early, last = task.rules.hand_sizes
    assert set(early) == {1}
    assert not any(task.rules.points(bid, tricks, 1) for bid in (0, 1) for tricks in (0, 1))
    tree, plans = game_tree(rules := task.rules.replace(hand_sizes=[last])), []
    for style in range(len(STYLES)):
        agent = SecretStyle(rules)
        agent.new_memories = lambda count, style=style: np.full(count, style)
        plans.append(plan_of(agent, tree))
    # Over both seats an agent's margin against itself is zero, so a gain is a margin.
    measured = {
        "best without memory": gains(tree, np.mean(plans, axis=0)).mean(),
        "best if told the style": np.mean([gains(tree, plan).mean() for plan in plans]),
    }
    assert measured == pytest.approx(task.references, abs=1e-4)
    match = play_match("heuristic-v1", task.sparring_partner, task.rules, 20, task.deals)
    assert match.margin == pytest.approx(3.3)  # else the task needs a new version


def test_the_repeated_task_trains_on_whole_games_and_reports_its_lines(tmp_path):
    task = dataclasses.replace(TASKS["repeated"], name="quick", steps=500, games=9, curve_games=2)
    (result,) = run([task], ["ppo"], 1, tmp_path, models=["memory"])["results"]
    settings = result["runs"][0]["settings"]
    assert (settings["episode"], settings["opponents"]) == ("game", [task.sparring_partner])
    assert result["references"] == task.references
    assert (
        "without memory 4.3; best if told the style 5.29" in (tmp_path / "results.md").read_text()
    )


@pytest.mark.slow
def test_the_model_with_memory_learns_the_styles(tmp_path):
    task = dataclasses.replace(TASKS["repeated"], name="short", games=10_000, curve_points=1)
    (result,) = run([task], ["ppo"], 1, tmp_path, models=["memory"])["results"]
    assert result["against"]["secret-style"]["margin"] > np.mean([*task.references.values()])
