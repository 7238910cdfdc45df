import pytest

from ohhell_agents.benchmark.comparison import compare, comparisons
from ohhell_agents.benchmark.report import write_reports
from ohhell_agents.benchmark.results import Figures, Point, Run, Summary
from ohhell_agents.benchmark.tasks import TASKS


def summary(name, figures, task="small"):
    """Each figure is a seed's margin, and its NashConv."""
    runs = [
        Run(
            0,
            [Point(1, 1.0, x, x, x)],
            dict.fromkeys(("random", "heuristic"), Figures(x, 0, 0, 0, 0)),
            {},
        )
        for x in figures
    ]
    return Summary(TASKS[task], name, runs, "mlp-v1", name)


def test_the_probability_counts_pairs_of_seeds_and_half_of_the_ties():
    pair = compare(summary("a", [1, 3, 5, 7]), summary("b", [2, 3, 4]))
    assert pair.probability == pytest.approx((0 + 1.5 + 3 + 3) / 12)
    assert pair.interval[0] < 0.5 < pair.probability < pair.interval[1]
    assert not pair.separated


@pytest.mark.parametrize(("seeds", "separated"), [(1, False), (3, False), (4, True)])
def test_a_clean_sweep_counts_only_with_enough_seeds(seeds, separated, tmp_path):
    rivals = [summary("worse", range(seeds)), summary("better", range(10, 10 + seeds))]
    (pair,) = comparisons(rivals)
    assert (pair.first.trainer, pair.probability, pair.separated) == ("better", 1, separated)
    assert (pair.interval is None) == (seeds == 1)
    write_reports(rivals, tmp_path, None)
    assert ("not separate" in (tmp_path / "results.md").read_text("utf-8")) != separated


@pytest.mark.parametrize(
    ("ours", "theirs", "p_value"),
    [
        ([-0.7] * 3, [-1.2] * 3, 2 / 20),
        ([-0.7] * 4, [-1.2] * 4, 2 / 70),
        ([1, 1, 1, 1, 0], [0, 0, 0, 0, 0], 2 * 6 / 252),
        ([1, 1, 1, 0], [0, 0, 0, 0], 2 * 5 / 70),
        ([0.1 + 0.2] * 5, [0.3] * 5, 1),  # they differ by rounding error alone
    ],
)
def test_ties_get_the_exact_p_value(ours, theirs, p_value):
    pair = compare(summary("a", ours), summary("b", theirs))
    assert pair.p_value == pytest.approx(p_value)
    assert pair.separated == (p_value < 0.05)


def test_on_an_exact_task_lower_is_better_and_a_sweep_is_compared_with_its_best():
    rivals = [summary(str(low), [low, low + 0.5], "tiny") for low in (3, 1, 2, 4, 5, 6)]
    pairs = [(pair.first.trainer, pair.second.trainer) for pair in comparisons(rivals)]
    assert pairs == [("1", other) for other in "23456"]
