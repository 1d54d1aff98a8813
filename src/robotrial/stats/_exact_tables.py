"""Exact tests of a 2×2 table. Two-sided p-values are twice the smaller one-sided one.

SciPy's Boschloo test gives the same values, but runs a global optimiser for each, which is too
slow for a report with a test on every task.
"""

from __future__ import annotations

from bisect import bisect_right
from functools import lru_cache

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from robotrial.stats._shared import Floats

_TIE = 1 + 1e-9
_GRID = 101


def _log_choose(n: int, k: ArrayLike) -> Floats:
    """Minus infinity where k is outside 0 to n."""
    k, gammaln = np.asarray(k), scipy.special.gammaln
    return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))


def binomial(n: int, rate: ArrayLike, most: int | None = None) -> Floats:
    """The chances of 0 to n successes (or to `most`, if that is fewer), along the last axis."""
    k, p = np.arange(min(n, most or n) + 1), np.asarray(rate)[..., None]
    return np.asarray(
        np.exp(_log_choose(n, k) + scipy.special.xlogy(k, p) + scipy.special.xlog1py(n - k, -p))
    )


def fisher(k0: int, n0: int, k1: int, n1: int) -> float:
    total = k0 + k1
    k = np.arange(max(0, total - n1), min(n0, total) + 1)
    log_mass = _log_choose(n0, k) + _log_choose(n1, total - k) - _log_choose(n0 + n1, total)
    mass = np.exp(log_mass)
    return min(1.0, 2 * float(min(mass[k <= k0].sum(), mass[k >= k0].sum())))


class _Tables:
    """Every table with these trial counts, indexed by (total successes, baseline successes)."""

    def __init__(self, n0: int, n1: int) -> None:
        self.trials = n0 + n1
        total, k0 = np.arange(self.trials + 1), np.arange(n0 + 1)
        # A negative index wraps round to more than n1 successes, which is as impossible.
        candidate = _log_choose(n1, total)[total[:, None] - k0]
        given_total = _log_choose(n0, k0) + candidate - _log_choose(self.trials, total)[:, None]
        self.mass = np.exp(given_total)
        self.fisher = self.mass.cumsum(axis=1)
        """One-sided p-values: small where the baseline did badly."""

    def size(self, level: float) -> float:
        """The greatest chance, over a rate common to both, of a Fisher p-value up to `level`."""
        given_total = (self.mass * (self.fisher <= level * _TIE)).sum(axis=1)
        # The peaks are evenly wide on the arcsine scale. Look over all of it, then at the best.
        angles, step = np.linspace(0, np.pi / 2, _GRID, retstep=True)
        sizes = binomial(self.trials, np.sin(angles) ** 2) @ given_total
        closer = angles[sizes.argmax()] + np.linspace(-step, step, _GRID // 2 | 1)
        return float((binomial(self.trials, np.sin(closer) ** 2) @ given_total).max())


def boschloo(k0: int, n0: int, k1: int, n1: int) -> float:
    if k0 * n1 == k1 * n0:
        return 1.0
    if k0 * n1 > k1 * n0:
        k0, n0, k1, n1 = k1, n1, k0, n0
    tables = _Tables(n0, n1)
    return min(1.0, 2 * tables.size(tables.fisher[k0 + k1, k0]))


def boschloo_power(trials: int, lower: float, higher: float, one_sided_alpha: float) -> float:
    """The chance that Boschloo's test finds the higher rate higher, with `trials` for each."""
    rejected = _rejected(trials, one_sided_alpha)
    return float(binomial(trials, lower) @ rejected @ binomial(trials, higher))


@lru_cache(maxsize=128)
def _rejected(trials: int, one_sided_alpha: float) -> NDArray[np.bool_]:
    """By the baseline's and the candidate's successes."""
    tables = _Tables(trials, trials)
    k = np.arange(trials + 1)
    p_values = tables.fisher[k[:, None] + k, k[:, None]]
    levels = np.unique(p_values)
    first_too_high = levels[bisect_right(levels.tolist(), one_sided_alpha, key=tables.size)]
    return np.asarray(p_values < first_too_high)
