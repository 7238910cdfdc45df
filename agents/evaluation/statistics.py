"""Means with 95% intervals, from Student's t distribution."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from ohhell_env import OhHellError

CONFIDENCE = 0.95


def mean_interval(values: ArrayLike) -> tuple[float, float]:
    """The mean of independent values, and the half-width of its 95% interval.

    One value says nothing about the spread, so its half-width is infinite.
    """
    tally = Tally()
    tally.add(values)
    return tally.interval()


def interval_from_sums(count: float, total: float, squares: float) -> tuple[float, float]:
    """`mean_interval` from the number of values, their sum and the sum of their squares."""
    return total / count, _half_width(count, max(squares - total**2 / count, 0))


def _half_width(count: float, squared_deviations: float) -> float:
    if count < 2:
        return math.inf
    error = math.sqrt(squared_deviations / (count - 1) / count)
    return float(stdtrit(count - 1, (1 + CONFIDENCE) / 2)) * error


def finite_or_none(number: float) -> float | None:
    """A half-width for JSON, which has no infinity."""
    return number if math.isfinite(number) else None


class Tally:
    """`mean_interval` for values that come in batches, in constant memory."""

    def __init__(self) -> None:
        self.count, self.mean, self._squared_deviations = 0, 0.0, 0.0

    def add(self, values: ArrayLike) -> None:
        batch = np.asarray(values, np.float64)
        if batch.ndim != 1 or not batch.size or not np.isfinite(batch).all():
            raise OhHellError("an interval needs a flat list of one or more finite numbers")
        shift, share = float(batch.mean()) - self.mean, len(batch) / (self.count + len(batch))
        self._squared_deviations += float(batch.var()) * len(batch) + shift**2 * self.count * share
        self.mean += shift * share
        self.count += len(batch)

    def interval(self) -> tuple[float, float]:
        return self.mean, _half_width(self.count, self._squared_deviations)
