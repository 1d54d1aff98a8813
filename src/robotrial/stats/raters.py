"""How well two people agree on yes-or-no verdicts."""

from __future__ import annotations

import numpy as np
import scipy
from numpy.typing import ArrayLike

from robotrial.stats._shared import Interval, check_probability

_GRID = np.linspace(-1, 1, 2001)


def _cells(first: ArrayLike, second: ArrayLike) -> tuple[int, int, int, int]:
    """Both yes, only the first, only the second, neither."""
    a, b = np.asarray(first, dtype=bool), np.asarray(second, dtype=bool)
    if a.ndim != 1 or a.shape != b.shape or not a.size:
        raise ValueError("Give one verdict from each rater for each of at least one item.")
    return int((a & b).sum()), int((a & ~b).sum()), int((~a & b).sum()), int((~a & ~b).sum())


def cohen_kappa(first: ArrayLike, second: ArrayLike) -> float | None:
    """Agreement beyond chance: 1 is perfect. None if every verdict is the same."""
    yes, only_a, only_b, no = _cells(first, second)
    room = (yes + only_a) * (only_a + no) + (yes + only_b) * (only_b + no)
    return 2 * (yes * no - only_a * only_b) / room if room else None


def kappa_interval(
    first: ArrayLike, second: ArrayLike, *, confidence: float = 0.95
) -> Interval | None:
    """The values that a goodness-of-fit test does not reject, for raters who are equally strict.

    Unlike the usual normal interval, it does not shrink to a point when a few verdicts all agree.
    It is stretched to hold `cohen_kappa`, which can lie above it where one rater is stricter.
    """
    check_probability("confidence", confidence)
    if (kappa := cohen_kappa(first, second)) is None:
        return None
    yes, only_a, only_b, no = _cells(first, second)
    seen = np.array([[yes], [only_a + only_b], [no]])
    share = (2 * yes + only_a + only_b) / (2 * seen.sum())
    spread = share * (1 - share)
    chances = [
        share**2 + spread * _GRID,
        2 * spread * (1 - _GRID),
        (1 - share) ** 2 + spread * _GRID,
    ]
    expected = seen.sum() * np.maximum(chances, 1e-12)
    misfit = ((seen - expected) ** 2 / expected).sum(axis=0)
    fits = (misfit <= scipy.special.chdtri(1, 1 - confidence)) & (np.min(chances, axis=0) > -1e-9)
    return float(_GRID[fits].min(initial=kappa)), float(_GRID[fits].max(initial=kappa))
