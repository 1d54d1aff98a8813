"""Confidence sequences: intervals that hold wherever, and for whatever reason, a run stopped.

A supposed mean is ruled out once betting against it would have multiplied a gambler's wealth by
2 / alpha. The wealth is spread over many constant stakes, so the order of the values is not needed.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from robotrial.stats._shared import (
    Floats,
    Interval,
    check_counts,
    edge,
    from_unit,
    tail,
    to_unit,
)
from robotrial.stats.paired import check_pairs

_BINS = 240
_STAKES = 1 / (1 + np.exp(-np.linspace(-10, 5, 61)))
_SHARES = np.sqrt(_STAKES) * (1 - _STAKES)
_LOG_SHARES = np.log(_SHARES / _SHARES.sum())


def rate_sequence(successes: float, trials: float, *, confidence: float = 0.95) -> Interval:
    """The interval of a success rate after an early stop."""
    check_counts(successes, trials)
    return _interval(np.array([0.0, 1.0]), np.array([trials - successes, successes]), confidence)


def paired_sequence(
    baseline_only: int, candidate_only: int, pairs: int, *, confidence: float = 0.95
) -> Interval:
    """The interval of the candidate's rate minus the baseline's after an early stop."""
    check_pairs(baseline_only, candidate_only, pairs)
    counts = np.array([baseline_only, pairs - baseline_only - candidate_only, candidate_only])
    return from_unit(_interval(np.array([0.0, 0.5, 1.0]), counts, confidence), (-1.0, 1.0))


def mean_sequence(
    values: ArrayLike, *, bounds: Interval = (0.0, 1.0), confidence: float = 0.95
) -> Interval:
    """The interval of a bounded mean after an early stop. For differences, bounds are (-1, 1)."""
    return from_unit(_interval(*_binned(to_unit(values, bounds)), confidence), bounds)


def anytime_p_value(differences: ArrayLike, *, bounds: Interval = (-1.0, 1.0)) -> float:
    """The two-sided p-value that the mean difference is 0, valid after any stop.

    It is below alpha when `mean_sequence` leaves out 0. For the outcome that a sequential test
    stopped on, that test's own `p_value` is sharper.
    """
    levels, counts = _binned(to_unit(differences, bounds))
    if not bounds[0] < 0 < bounds[1]:
        raise ValueError(f"The bounds of a difference lie on both sides of 0, not at {bounds}.")
    zero = bounds[0] / (bounds[0] - bounds[1])
    wealth = max(_log_wealth(levels, counts, zero), _log_wealth(1 - levels, counts, 1 - zero))
    return min(1.0, 2 * math.exp(-max(0.0, wealth)))


def _binned(unit: Floats) -> tuple[Floats, Floats]:
    """Share each value between its two nearest levels. That can only lower the wealth."""
    lower = np.minimum((unit * _BINS).astype(np.int64), _BINS - 1)
    part = unit * _BINS - lower
    counts = np.bincount(lower, 1 - part, _BINS + 1) + np.bincount(lower + 1, part, _BINS + 1)
    used = np.flatnonzero(counts)
    return used / _BINS, counts[used].astype(np.float64)


def _log_wealth(levels: Floats, counts: Floats, mean: float) -> float:
    """From betting that values on [0, 1] average more than `mean`."""
    growth = np.log1p(np.outer(_STAKES, levels / mean - 1)) @ counts
    return float(np.logaddexp.reduce(growth + _LOG_SHARES))


def _interval(levels: Floats, counts: Floats, confidence: float) -> Interval:
    goal = -math.log(tail(confidence))

    def lower_limit(unit: Floats) -> float:
        observed = float(unit @ counts / counts.sum())
        return edge(lambda mean: _log_wealth(unit, counts, mean) < goal, observed, 0.0)

    return lower_limit(levels), 1 - lower_limit(1 - levels)
