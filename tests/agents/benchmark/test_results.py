import pytest

from ohhell_agents.benchmark.results import Point, Run, Summary
from ohhell_agents.benchmark.tasks import TASKS


def summary(*curves):
    runs = [Run(0, [Point(steps, 0.0, margin) for steps, margin in curve]) for curve in curves]
    return Summary(TASKS["small"], "any", runs, None, "any")


def test_curves_are_averaged_only_where_every_seed_has_one():
    curve = summary([(0, 0), (200, 200)], [(5, 7), (60, 62), (100, 102)]).curve()
    assert [steps for steps, _, _ in curve] == list(range(5, 101, 5))
    for steps, margin, half_width in curve:
        assert (margin, half_width) == pytest.approx((steps + 1, 12.7062), rel=1e-4)


def test_curves_that_do_not_overlap_have_no_average():
    assert summary([(10, 1)], [(20, 1)]).curve() == []
