"""Is a difference between two rows more than the noise of their seeds and their examples?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

CONFIDENCE = 0.95
POWER = 0.8

Verdict = Literal["supported", "contradicted", "inconclusive"]


@dataclass(frozen=True)
class Interval:
    """A 95% t interval, with the two-sided p-value of no difference."""

    low: float
    high: float
    p: float
    standard_error: float
    degrees_of_freedom: float
    detectable: float
    """The smallest true difference that this experiment would find about four times in five."""


def paired_interval(a: NDArray, b: NDArray, clusters: NDArray) -> Interval | None:
    """The interval for the mean of `a` minus that of `b`, both [seeds, examples].

    The variance is each row's seed variance over its number of seeds, plus the clustered
    variance of the seed-averaged paired difference. A row with one seed adds no term of its own.
    With one cluster nothing is known about the noise of the examples, and the result is None.
    """
    paired = a.mean(axis=0) - b.mean(axis=0)
    difference = float(paired.mean())
    _, cluster_of = np.unique(clusters, return_inverse=True)
    residuals = np.bincount(cluster_of, weights=paired - difference) / len(paired)
    count = len(residuals)
    if count < 2:
        return None

    terms = [(count / (count - 1) * float(residuals @ residuals), count - 1)]
    terms += [
        (float(row.mean(axis=1).var(ddof=1)) / len(row), len(row) - 1)
        for row in (a, b)
        if len(row) > 1
    ]
    variance = sum(term for term, _ in terms)
    # Averaging equal scores over unequal numbers of seeds leaves rounding error, not evidence.
    rounding = 1e-12 * float(max(np.abs(a).max(), np.abs(b).max()))
    error = variance**0.5
    if error <= rounding:
        p = float(abs(difference) <= rounding)
        difference = 0.0 if p else difference
        return Interval(difference, difference, p, 0.0, count - 1, 0.0)

    freedom = 1 / sum((term / variance) ** 2 / own for term, own in terms)  # Satterthwaite
    critical = float(stdtrit(freedom, (1 + CONFIDENCE) / 2))
    return Interval(
        low=difference - critical * error,
        high=difference + critical * error,
        p=2 * float(stdtr(freedom, -abs(difference) / error)),
        standard_error=error,
        degrees_of_freedom=freedom,
        detectable=(critical + float(stdtrit(freedom, POWER))) * error,
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, in the order given."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted.tolist()


def verdict(interval: Interval, published: float) -> Verdict:
    """What an interval says of a published difference."""
    if published == 0:
        return "inconclusive" if interval.low <= 0 <= interval.high else "contradicted"
    low, high = (interval.low, interval.high) if published > 0 else (-interval.high, -interval.low)
    if low > 0:
        return "supported"
    return "contradicted" if high < abs(published) else "inconclusive"
