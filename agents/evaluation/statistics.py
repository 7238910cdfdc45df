"""Means with 95% intervals, from Student's t distribution, and how they are written."""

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
    sample = np.asarray(values, np.float64)
    if sample.ndim != 1 or not sample.size or not np.isfinite(sample).all():
        raise OhHellError("an interval needs a flat list of one or more finite numbers")
    shifted = sample - sample[0]  # so that equal values have a width of exactly 0
    return float(sample.mean()), _half_width(len(sample), float(shifted.var()) * len(sample))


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


def with_interval(mean: float, half_width: float, digits: int = 1) -> str:
    """Such as `+0.8 ± 0.1`, with more than `digits` decimals if the width would read as 0."""
    while half_width > 0 and round(half_width, digits) == 0:
        digits += 1
    width = f"{half_width:.{digits}f}" if math.isfinite(half_width) else "?"
    return f"{mean:+z.{digits}f} ± {width}"
