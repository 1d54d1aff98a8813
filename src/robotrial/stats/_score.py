"""Intervals found by inverting a score test.

A `Score` gives, for a supposed true value, the gap between it and the data, and the variance of
that gap if it were true. The interval is every value whose gap is within z standard deviations.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from robotrial.stats._shared import Estimate, Interval, critical_z, edge

Score = Callable[[float], tuple[float, float]]


def _limits(score: Score, estimate: float, confidence: float, ends: Interval) -> Interval:
    z = critical_z(confidence)

    def plausible(value: float) -> bool:
        gap, variance = score(value)
        return gap * gap <= z * z * variance

    return edge(plausible, estimate, ends[0]), edge(plausible, estimate, ends[1])


def difference_interval(score: Score, difference: float, confidence: float) -> Interval:
    return _limits(score, float(difference), confidence, (-1.0, 1.0))


def lift_estimate(score: Score, ratio: float, confidence: float) -> Estimate:
    """Ratio minus 1, from a score of the ratio, searched as r / (1 + r) to keep it finite."""
    shares = _limits(lambda s: score(s / (1 - s)), float(ratio / (1 + ratio)), confidence, (0, 1))
    low, high = (share / (1 - share) - 1 if share < 1 else math.inf for share in shares)
    return Estimate(float(ratio) - 1, (low, high))


def larger_root(a: float, b: float, c: float) -> float:
    """Of a x² + b x + c, for a > 0, without the cancellation of the textbook formula."""
    root = math.sqrt(max(0.0, b * b - 4 * a * c))
    return -2 * c / (b + root) if b > 0 else (root - b) / (2 * a)
