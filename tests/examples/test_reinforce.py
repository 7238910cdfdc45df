from examples import reinforce
from ohhell_agents import play_match
from ohhell_agents.benchmark import Trial
from ohhell_agents.benchmark.tasks import TASKS


def test_the_example_trainer_reports_keeps_to_its_budget_and_learns(tmp_path):
    rules, reports = TASKS["small"].rules, []
    hooks = {"report": lambda steps, _: reports.append(steps), "due": lambda steps: True}
    agent = reinforce.train(Trial(rules, 100_000, 0, tmp_path, **hooks, settings={}, threads=1))
    assert len(reports) == reinforce.REPORTS
    assert 100_000 <= reports[-1] < 105_000
    match = play_match(agent, "random", rules, games=200)
    assert match.margin - match.margin_ci95 > 2
