"""Quantiles of latency. `counts`, if given, says how often each value came."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable

import numpy as np
import scipy
from numpy.typing import ArrayLike

from robotrial.stats._shared import Interval, as_values, check_probability, tail


def quantile(values: ArrayLike, q: float, *, counts: ArrayLike | None = None) -> float:
    """NumPy's "higher" quantile: always a value that was seen, never a blend of fast and slow."""
    if not 0 <= q <= 1:
        raise ValueError(f"q must be a fraction from 0 to 1, such as 0.95, not {q}.")
    size, ranked = _ranking(values, counts)
    return ranked(math.ceil((size - 1) * q))


def quantile_interval(
    values: ArrayLike, q: float, *, counts: ArrayLike | None = None, confidence: float = 0.95
) -> Interval | None:
    """The order-statistic interval. None with too few values: P95 needs 72."""
    check_probability("q", q)
    error = tail(confidence)
    size, ranked = _ranking(values, counts)

    def chance_above_quantile(rank: int) -> float:
        return float(scipy.special.betainc(size - rank, rank + 1, 1 - q))

    low = bisect_left(range(size), error, key=chance_above_quantile) - 1
    high = bisect_left(range(size), 1 - error, key=chance_above_quantile)
    return (ranked(low), ranked(high)) if low >= 0 and high < size else None


def _ranking(values: ArrayLike, counts: ArrayLike | None) -> tuple[int, Callable[[int], float]]:
    """How many values there are, and a function from a rank (0 is the least) to its value."""
    array = as_values("values", values)
    repeats = np.ones(array.size) if counts is None else as_values("counts", counts)
    if (
        repeats.size != array.size
        or (repeats < 0).any()
        or (repeats % 1).any()
        or not repeats.any()
    ):
        raise ValueError(f"Give a whole count for each of the {array.size} values, not all 0.")
    order = array.argsort()
    passed = repeats[order].cumsum()
    return int(passed[-1]), lambda rank: float(array[order[passed.searchsorted(rank, "right")]])
