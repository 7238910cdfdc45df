import pytest

from ohhell_agents import play_match
from ohhell_agents.benchmark.tasks import find_task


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
