import math

import numpy as np
import pytest

from ohhell_agents.evaluation.duplicate import play_match
from ohhell_agents.evaluation.statistics import mean_interval, with_interval
from ohhell_env import OhHellError, Rules


def coverage(samples, truth):
    return np.mean([abs(mean - truth) <= half for mean, half in map(mean_interval, samples)])


def test_a_worked_example():
    assert mean_interval([1, 2, 3]) == pytest.approx((2, 4.302653 / math.sqrt(3)))


@pytest.mark.parametrize("count", [2, 5, 100])
def test_the_interval_covers_a_normal_mean_95_times_in_100(count):
    samples = np.random.default_rng(count).normal(3, 10, (4000, count))
    assert coverage(samples, 3) == pytest.approx(0.95, abs=0.012)


def test_it_covers_real_margins_too():
    margins = play_match("heuristic", "random", Rules(hand_sizes=(3, 2)), games=2000).margins
    samples = np.random.default_rng(0).choice(margins, (4000, 30))
    assert coverage(samples, margins.mean()) == pytest.approx(0.95, abs=0.012)


def test_an_interval_reads_as_zero_only_if_it_is():
    assert with_interval(0.812, 0.12) == "+0.8 ± 0.1"
    assert with_interval(0.812, 0.04) == "+0.81 ± 0.04"
    assert with_interval(-0.0004, 0.0012, 2) == "+0.000 ± 0.001"
    assert with_interval(*mean_interval([0.1] * 7)) == "+0.1 ± 0.0"


def test_one_value_has_an_unbounded_interval():
    assert mean_interval([4]) == (4, math.inf)


@pytest.mark.parametrize("values", [[], [1, math.nan], [[1, 2]]])
def test_unusable_values_are_refused(values):
    with pytest.raises(OhHellError, match="finite numbers"):
        mean_interval(values)
