"""Means with 95% intervals, from Student's t distribution, and how they are written."""

import math

import numpy as np
import scipy  # which loads `special` only when it is used
from numpy.typing import ArrayLike

from ohhell_env import OhHellError


def mean_interval(values: ArrayLike) -> tuple[float, float]:
    """The mean of independent values, and the half-width of its 95% interval.

    One value says nothing about the spread, so its half-width is infinite.
    """
    sample = np.asarray(values, np.float64)
    if sample.ndim != 1 or not sample.size or not np.isfinite(sample).all():
        raise OhHellError("an interval needs a flat list of one or more finite numbers")
    shifted = sample - sample[0]  # so that equal values have a width of exactly 0
    _, width = interval_from_sums(len(sample), shifted.sum(), np.square(shifted).sum())
    return float(sample.mean()), width


def interval_from_sums(count: float, total: float, squares: float) -> tuple[float, float]:
    """`mean_interval` from the number of values, their sum and the sum of their squares."""
    if count < 2:
        return total / count, math.inf
    error = math.sqrt(max(squares - total**2 / count, 0) / (count - 1) / count)
    return total / count, t_quantile(count - 1) * error


def t_quantile(freedom: float, share: float = 0.975) -> float:
    return float(scipy.special.stdtrit(freedom, share))


def half_width(deals: float, *groups: ArrayLike) -> float:
    """For one look: joins the half-width over deals to that over each group's runs.

    Each part keeps its own t quantile (Banerjee's interval). Welch's is narrower, but errs in more
    than 5% of cases when a group of few runs has the larger spread.
    """
    return math.hypot(deals, *(mean_interval(runs)[1] for runs in groups))


def finite_or_none(number: float) -> float | None:
    """A half-width for JSON, which has no infinity."""
    return number if math.isfinite(number) else None


def with_interval(mean: float, width: float, digits: int = 1) -> str:
    """Such as `+0.8 ± 0.1`, with more than `digits` decimals if the width would read as 0."""
    while width > 0 and round(width, digits) == 0:
        digits += 1
    shown = f"{width:.{digits}f}" if math.isfinite(width) else "?"
    return f"{mean:+z.{digits}f} ± {shown}"
