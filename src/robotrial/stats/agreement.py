"""How well one measure of several policies predicts another."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robotrial.stats._shared import Floats, Interval, as_values, critical_z

FEWEST_FOR_INTERVAL = 5


class Correlation(NamedTuple):
    """The interval is None with fewer than `FEWEST_FOR_INTERVAL` pairs."""

    value: float
    interval: Interval | None


def pearson(
    actual: ArrayLike, predicted: ArrayLike, *, confidence: float = 0.95
) -> Correlation | None:
    """With Fisher's interval. None where either side does not vary."""
    one, other = _pairs(actual, predicted)
    value = _correlation(one, other)
    return None if value is None else _with_interval(value, one.size, 1.0, confidence)


def spearman(
    actual: ArrayLike, predicted: ArrayLike, *, confidence: float = 0.95
) -> Correlation | None:
    """With Bonett and Wright's interval. None where either side does not vary."""
    one, other = map(_ranks, _pairs(actual, predicted))
    value = _correlation(one, other)
    if value is None:
        return None
    # A perfect order of a few policies is no proof of a perfect one: allow for one swapped pair.
    nearly = math.copysign(min(abs(value), 1 - 12 / (one.size**3 - one.size)), value)
    interval = _with_interval(nearly, one.size, 1 + value**2 / 2, confidence).interval
    return Correlation(value, interval and (min(interval[0], value), max(interval[1], value)))


def mmrv(actual: ArrayLike, predicted: ArrayLike) -> float:
    """SIMPLER's mean maximum rank violation: 0 for the right order.

    A pair in the wrong order costs its gap in the *actual* rates, so the arguments cannot swap.
    """
    one, other = _pairs(actual, predicted)
    wrong = (one[:, None] > one) != (other[:, None] > other)
    return float((np.abs(one[:, None] - one) * wrong).max(axis=1).mean())


def _pairs(actual: ArrayLike, predicted: ArrayLike) -> tuple[Floats, Floats]:
    one, other = as_values("actual", actual), as_values("predicted", predicted)
    if one.size != other.size:
        raise ValueError(f"There are {one.size} actual values but {other.size} predicted ones.")
    return one, other


def _ranks(values: Floats) -> Floats:
    """Ties share their mean rank."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2


def _correlation(one: Floats, other: Floats) -> float | None:
    if np.ptp(one) == 0 or np.ptp(other) == 0:
        return None
    return round(float(np.corrcoef(one / np.ptp(one), other / np.ptp(other))[0, 1]), 14)


def _with_interval(value: float, size: int, inflation: float, confidence: float) -> Correlation:
    if size < FEWEST_FOR_INTERVAL:
        return Correlation(value, None)
    centre = math.atanh(min(max(value, -1 + 1e-15), 1 - 1e-15))
    reach = critical_z(confidence) * math.sqrt(inflation / (size - 3))
    return Correlation(value, (math.tanh(centre - reach), math.tanh(centre + reach)))
