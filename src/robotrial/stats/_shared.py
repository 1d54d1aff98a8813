"""Result types, input checks and the root finder that the methods share."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Interval = tuple[float, float]

_ROUNDING = 1e-9


class Estimate(NamedTuple):
    """A figure and its interval."""

    value: float
    interval: Interval


class Contrast(NamedTuple):
    """Candidate minus baseline, with its interval and two-sided p-value."""

    difference: float
    interval: Interval
    p_value: float


def one_sided(confidence: float = 0.95) -> float:
    """The two-sided confidence at which each limit is a one-sided limit at `confidence`."""
    if not 0.5 < confidence < 1:
        raise ValueError(f"A one-sided confidence lies between 0.5 and 1, not {confidence}.")
    return 2 * confidence - 1


def check_probability(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise ValueError(f"{name} must be a fraction strictly between 0 and 1, not {value}.")


def tail(confidence: float) -> float:
    """The error allowed on each side of an interval."""
    check_probability("confidence", confidence)
    return (1 - confidence) / 2


def critical_z(confidence: float) -> float:
    return -float(scipy.special.ndtri(tail(confidence)))


def check_counts(successes: float, trials: float) -> None:
    if not 0 < trials < np.inf:
        raise ValueError(f"A rate needs at least one trial, not {trials}.")
    if not 0 <= successes <= trials:
        raise ValueError(f"Successes must lie between 0 and the {trials} trials, not {successes}.")


def as_values(name: str, values: ArrayLike) -> Floats:
    array = np.asarray(values, dtype=np.float64)
    if array.ndim != 1 or not array.size:
        raise ValueError(f"{name} must be a flat list of one number or more.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite numbers; leave out the missing ones.")
    return array


def as_counts(successes: ArrayLike, trials: ArrayLike) -> tuple[Floats, Floats]:
    k, n = as_values("successes", successes), as_values("trials", trials)
    if k.size != n.size:
        raise ValueError(f"There are {k.size} counts of successes but {n.size} of trials.")
    if (n <= 0).any() or (k < 0).any() or (k > n).any():
        raise ValueError("Each group needs a trial or more, and between 0 and that many successes.")
    return k, n


def as_weights(weights: ArrayLike | None, size: int) -> Floats:
    """Positive weights that sum to 1; equal ones for None."""
    array = np.ones(size) if weights is None else as_values("weights", weights)
    if array.size != size or (array <= 0).any():
        raise ValueError(f"Give one positive weight for each of the {size} values.")
    return array / float(array.sum())


def to_unit(values: ArrayLike, bounds: Interval) -> Floats:
    """Map values that lie within `bounds` onto [0, 1]."""
    low, high = bounds
    if not -np.inf < low < high < np.inf:
        raise ValueError(f"bounds must be finite, the lower first, not {bounds}.")
    unit = (as_values("values", values) - low) / (high - low)
    if unit.min() < -_ROUNDING or unit.max() > 1 + _ROUNDING:
        raise ValueError(f"Values must lie within the bounds {low} to {high}.")
    return np.clip(unit, 0, 1)


def from_unit(interval: Interval, bounds: Interval) -> Interval:
    low, high = bounds
    return low + interval[0] * (high - low), low + interval[1] * (high - low)


def edge(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    """Where `holds` stops being true between two points, neither of which is evaluated.

    Bisection needs no sign change at the ends, where score statistics are 0/0, and spares
    every report the import of scipy.optimize.
    """
    for _ in range(52):
        middle = (inside + outside) / 2
        if middle in (inside, outside):
            break
        if holds(middle):
            inside = middle
        else:
            outside = middle
    return outside
