"""Intervals for figures pooled over frames, which resample whole episodes.

Frames of one episode are far from independent, so an interval over frames is far too narrow.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import scipy
from numpy.typing import ArrayLike

from robotrial.stats._shared import Floats, Interval, as_values, tail

FEWEST_EPISODES = 5

_RESAMPLES = (400, 2000)
_MOST_WEIGHTS = 4_000_000
_ROUNDING = 1e-9


def ratio_interval(
    totals: ArrayLike, counts: ArrayLike, confidence: float = 0.95
) -> Interval | None:
    """For sum(totals) / sum(counts), given one of each for every episode.

    It joins the outer limits of Student's interval, also on a log scale, and of the studentised
    bootstrap, which follows the skew of squared errors. None with fewer than five episodes. The
    same input always gives the same interval.
    """
    y, x = as_values("totals", totals), as_values("counts", counts)
    if y.size != x.size or (x < 0).any():
        raise ValueError("Give one total and one count, from 0 up, for each episode.")
    each_side = tail(confidence)
    used = (x > 0) | (y != 0)
    if np.count_nonzero(x) < FEWEST_EPISODES:
        return None
    y, x = y[used], x[used]
    ratio = float(y.sum() / x.sum())
    residuals = (y - ratio * x) / x.sum()
    error = float(np.linalg.norm(residuals))
    if error <= _ROUNDING * abs(ratio):
        return ratio, ratio
    student = -float(scipy.special.stdtrit(x.size - 1, each_side)) * np.sqrt(x.size / (x.size - 1))
    pivots = _pivots(residuals / error, x / x.sum())
    low, high = np.quantile(pivots, [each_side, 1 - each_side])
    above = error * max(-low, student)
    if (y >= 0).all():  # a few episodes rarely hold one of the large errors
        above = max(above, ratio * np.expm1(student * error / ratio))
    return ratio - error * float(max(high, student)), ratio + float(above)


def _pivots(residuals: Floats, x: Floats) -> Floats:
    """Each resample's shift in the ratio, over its own standard error."""
    moments = np.stack([residuals, x, residuals**2, residuals * x, x**2], axis=1)
    total, count, squares, cross, count_squares = (_weights(x.size) @ moments).T
    shift = total / np.where(count > 0, count, np.inf)
    spread = squares - 2 * shift * cross + shift**2 * count_squares
    varied = (spread > _ROUNDING) & (count > 0)
    return np.asarray(total[varied] / np.sqrt(spread[varied]))


@lru_cache(maxsize=2)
def _weights(episodes: int) -> Floats:
    """How often each resample draws each episode."""
    resamples = int(np.clip(_MOST_WEIGHTS // episodes, *_RESAMPLES))
    drawn = np.random.default_rng(0).integers(episodes, size=(resamples, episodes))
    return np.stack([np.bincount(row, minlength=episodes) for row in drawn]).astype(np.float64)
