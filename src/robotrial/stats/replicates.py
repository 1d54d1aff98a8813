"""A technique against another, with training seeds as the replicates."""

from __future__ import annotations

import math

import scipy
from numpy.typing import ArrayLike

from robotrial.stats._shared import Contrast, as_counts, tail


def replicate_difference(
    baseline_successes: ArrayLike,
    baseline_trials: ArrayLike,
    candidate_successes: ArrayLike,
    candidate_trials: ArrayLike,
    *,
    confidence: float = 0.95,
) -> Contrast:
    """Welch's t test on the success rates of two checkpoints or more a side, one count each.

    Seeds that happen to score alike do not make the result certain: their variance is taken to
    be at least that of the trials themselves.
    """
    mean0, variance0, seeds0 = _side(baseline_successes, baseline_trials)
    mean1, variance1, seeds1 = _side(candidate_successes, candidate_trials)
    difference, error = mean1 - mean0, math.sqrt(variance0 + variance1)
    welch = error**4 / (variance0**2 / (seeds0 - 1) + variance1**2 / (seeds1 - 1))
    # Welch's figure is too bold when a side with very few seeds shows little spread by chance.
    freedom = min(welch, 2 * (min(seeds0, seeds1) - 1))
    spread = -float(scipy.special.stdtrit(freedom, tail(confidence))) * error
    return Contrast(
        difference,
        (max(-1.0, difference - spread), min(1.0, difference + spread)),
        2 * float(scipy.special.stdtr(freedom, -abs(difference) / error)),
    )


def _side(successes: ArrayLike, trials: ArrayLike) -> tuple[float, float, int]:
    """The mean rate, its variance, and the number of seeds."""
    k, n = as_counts(successes, trials)
    if n.size < 2:
        raise ValueError("A claim about a technique needs two training seeds or more a side.")
    rates = k / n
    smoothed = (k.sum() + 1) / (n.sum() + 2)
    sampling = smoothed * (1 - smoothed) * (1 / n).mean()
    return float(rates.mean()), float(max(rates.var(ddof=1), sampling)) / n.size, n.size
