"""Means of bounded values: progress, times, and a start's mean success or difference.

Give one value for each independent start, averaging its repeats first. `weights` need not sum
to 1: for a task-weighted mean use 1 / (starts in the value's task).
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

from robotrial.stats._shared import (
    Contrast,
    Estimate,
    Floats,
    Interval,
    as_weights,
    edge,
    from_unit,
    tail,
    to_unit,
)
from robotrial.stats.sign_flip import sign_flip_test
from robotrial.stats.unpaired import combine

_LARGEST_Z = 37.0  # beyond it a normal tail underflows


class _LowerLimit(NamedTuple):
    """Gaffke's lower limit for a mean on [0, 1], at any level.

    That limit is a quantile of the mean under random (Dirichlet) weights, once a value of 0 has
    joined the sample to stand for what was not seen. Replacing the sample by two points with the
    same three moments makes this a beta quantile, and for successes exactly Clopper-Pearson.
    """

    low: float
    span: float
    a: float
    b: float

    @classmethod
    def fit(cls, values: Floats, weights: Floats) -> _LowerLimit:
        values = np.append(values, 0.0)
        weights = np.append(weights, weights.max()) / (1 + weights.max())
        size, mean = 1 / float((weights * weights).sum()), float((weights * values).sum())
        terms = weights * (values - mean)
        variance = size * float((terms * terms).sum())
        if variance < 1e-30:
            return cls(0.0, 0.0, 1.0, 1.0)
        lean = size**2 * float((terms * terms * terms).sum()) / variance
        span = math.sqrt(lean**2 + 4 * variance)
        upper_share = (1 - lean / span) / 2
        return cls(mean - upper_share * span, span, size * upper_share, size * (1 - upper_share))

    def at(self, error: float) -> float:
        return max(
            0.0, self.low + self.span * float(scipy.special.betaincinv(self.a, self.b, error))
        )


class _Sample:
    """A weighted sample, reduced to what its interval needs at any level."""

    def __init__(self, values: ArrayLike, weights: ArrayLike | None, bounds: Interval) -> None:
        unit = to_unit(values, bounds)
        shares = as_weights(weights, unit.size)
        mean = np.average(np.asarray(values), weights=None if weights is None else shares)
        self.mean = float(np.clip(mean, *bounds))
        self._bounds = bounds
        self._below, self._above = _LowerLimit.fit(unit, shares), _LowerLimit.fit(1 - unit, shares)

    def estimate(self, error: float) -> Estimate:
        low, high = from_unit((self._below.at(error), 1 - self._above.at(error)), self._bounds)
        return Estimate(self.mean, (min(low, self.mean), max(high, self.mean)))


def bounded_mean(
    values: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    bounds: Interval = (0.0, 1.0),
    confidence: float = 0.95,
) -> Estimate:
    """A mean whose interval allows for rare values anywhere within `bounds`, seen or not.

    It nears the t interval in large samples, and does not collapse when all values are equal.
    """
    return _Sample(values, weights, bounds).estimate(tail(confidence))


def paired_mean_difference(
    differences: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    bounds: Interval = (-1.0, 1.0),
    confidence: float = 0.95,
) -> Contrast:
    """The mean of candidate minus baseline on each shared start; `bounds` are the differences'.

    The p-value is the sign-flip test's. The interval assumes less, so it may hold 0 when p is
    small: the differences seen all point one way, but a rare large one could outweigh them.
    """
    mean, interval = bounded_mean(
        differences, weights=weights, bounds=bounds, confidence=confidence
    )
    return Contrast(mean, interval, sign_flip_test(differences, weights=weights))


def unpaired_mean_difference(
    baseline: ArrayLike,
    candidate: ArrayLike,
    *,
    baseline_weights: ArrayLike | None = None,
    candidate_weights: ArrayLike | None = None,
    bounds: Interval = (0.0, 1.0),
    confidence: float = 0.95,
) -> Contrast:
    """The candidate's mean minus the baseline's on separate starts; `bounds` are the values'.

    The two `bounded_mean` intervals are combined by MOVER, and the p-value is the level at which
    the result reaches 0.
    """
    first = _Sample(baseline, baseline_weights, bounds)
    second = _Sample(candidate, candidate_weights, bounds)

    def interval(error: float) -> Interval:
        return combine(first.estimate(error), second.estimate(error))

    def excludes_zero(z: float) -> bool:
        low, high = interval(float(scipy.special.ndtr(-z)))
        return low > 0 or high < 0

    z = edge(excludes_zero, 0.0, _LARGEST_Z) if excludes_zero(0.0) else 0.0
    return Contrast(
        second.mean - first.mean, interval(tail(confidence)), 2 * float(scipy.special.ndtr(-z))
    )


def restricted_mean_time(
    times: ArrayLike,
    limits: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    confidence: float = 0.95,
) -> Estimate:
    """Mean time to success, where a failure (NaN or None) counts as its trial's time limit.

    `limits` is one number, or one for each trial. A mean over the successes alone would favour
    the policy that solves only the easy starts.
    """
    time, limit = np.asarray(times, dtype=np.float64), np.asarray(limits, dtype=np.float64)
    if limit.shape not in ((), time.shape) or not (limit.size and (limit > 0).all()):
        raise ValueError("Give one positive time limit, or one for each trial.")
    bounds = (0.0, float(limit.max()))
    return bounded_mean(np.fmin(time, limit), weights=weights, bounds=bounds, confidence=confidence)
