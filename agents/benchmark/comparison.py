"""Whether one entry beats another, judged from their seeds."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from ohhell_agents.benchmark.results import Summary
from ohhell_agents.evaluation.statistics import CONFIDENCE

_ALL_PAIRS_UP_TO = 5  # entries; in a larger sweep, only the best is compared with each other one
_MOST_WAYS = 20_000  # all of them for eight seeds against eight, and beyond that a sample


class Comparison(NamedTuple):
    first: Summary
    second: Summary
    probability: float  # that a run of the first beats a run of the second; a tie counts half
    interval: tuple[float, float] | None  # None for one seed
    p_value: float  # of the two-sided Mann-Whitney test
    separated: bool

    def to_dict(self) -> dict[str, Any]:
        return {
            "task": self.first.task.name,
            "model": self.first.model,
            "first": self.first.trainer,
            "second": self.second.trainer,
            "by": "nash_conv" if self.first.task.exact else "margin",
            "probability": self.probability,
            "probability_ci95": self.interval,
            "p_value": self.p_value,
            "separated": self.separated,
        }


def comparisons(rivals: Sequence[Summary]) -> Iterator[Comparison]:
    """For entries of one task and track. Of each pair, the one with the better mean is first.

    An entry with a failed seed gets no verdict, since the seeds that survived would flatter it.
    """
    for is_old in (False, True):  # a change of defaults would pass for a better algorithm
        alike = (each for each in rivals if each.has_old_defaults == is_old and not each.errors)
        ranked = sorted(alike, key=lambda summary: -np.mean(summary.scores()))
        pairs = itertools.combinations(ranked, 2)
        wanted = None if len(ranked) <= _ALL_PAIRS_UP_TO else len(ranked) - 1
        yield from itertools.starmap(compare, itertools.islice(pairs, wanted))


def compare(first: Summary, second: Summary) -> Comparison:
    """The probability of improvement (Agarwal et al., 2021), with a percentile bootstrap."""
    ours, theirs = np.array(first.scores()), np.array(second.scores())
    probability = float(_probability(ours, theirs))
    if min(len(ours), len(theirs)) < 2:
        return Comparison(first, second, probability, None, 1.0, separated=False)
    low, high = scipy.stats.bootstrap(
        (ours, theirs),
        _probability,
        vectorized=True,
        confidence_level=CONFIDENCE,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    # When a few seeds all fall one way, so does every resample, though luck could well do that.
    # Counting the ways to share the seeds out stays right with ties, unlike scipy's default.
    every_way = scipy.stats.PermutationMethod(_MOST_WAYS, batch=1000, rng=np.random.default_rng(0))
    p_value = float(scipy.stats.mannwhitneyu(ours, theirs, method=every_way).pvalue)
    separated = bool(p_value < 1 - CONFIDENCE and not low <= 0.5 <= high)
    return Comparison(first, second, probability, (float(low), float(high)), p_value, separated)


def _probability(ours: Any, theirs: Any, axis: int = -1) -> Any:
    count = ours.shape[-1]
    ranks = scipy.stats.rankdata(np.concatenate([ours, theirs], -1), axis=-1)[..., :count]
    return (ranks.mean(-1) - (count + 1) / 2) / theirs.shape[-1]
