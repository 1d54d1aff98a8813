"""Several levels of one axis against a control on the same starts."""

from __future__ import annotations

import math

import numpy as np
import scipy
from numpy.typing import ArrayLike

from robotrial.stats._shared import Floats, as_counts, check_probability, critical_z

_MOST_EXACT_OUTCOMES = 3000
_LARGEST_EXACT_START = 500
_MOST_SIMULATED_STARTS = 400
_STUDIES = 500
_LATENT_CORRELATION = 0.45
"""Gives outcomes on a shared start a correlation of about 0.25, as public paired results have."""


def relabelling_test(
    control_successes: ArrayLike, control_trials: ArrayLike, successes: ArrayLike, trials: ArrayLike
) -> float:
    """The two-sided p-value that, within each start, any trial could have been the control.

    Each argument has one count a start. With one trial a side this is McNemar's exact test.
    """
    seen, drawn = as_counts(control_successes, control_trials)
    others, more = as_counts(successes, trials)
    good, size = seen + others, drawn + more
    mixed = (good > 0) & (good < size)
    seen, drawn, good, size = seen[mixed], drawn[mixed], good[mixed], size[mixed]
    if not mixed.any():
        return 1.0
    if drawn.sum() > _MOST_EXACT_OUTCOMES or size.max() > _LARGEST_EXACT_START:
        mean = drawn * good / size
        variance = mean * (1 - good / size) * (size - drawn) / (size - 1)
        excess = abs(seen.sum() - mean.sum()) - 0.5
        return min(1.0, 2 * float(scipy.special.ndtr(-excess / math.sqrt(variance.sum()))))
    mass = np.ones(1)
    for n, k, total in zip(drawn, good, size, strict=True):
        hits, comb = np.arange(n + 1), scipy.special.comb
        mass = np.convolve(mass, comb(k, hits) * comb(total - k, n - hits) / comb(total, n))
    at = int(seen.sum())
    return min(1.0, 2 * float(min(mass[: at + 1].sum(), mass[at:].sum())))


def detectable_drop(
    nominal: float, starts: int, levels: int, *, power: float = 0.8, confidence: float = 0.95
) -> float | None:
    """The least drop, the same at every level, that a test on each start's mean would find.

    It is simulated with a fixed seed, and good to about two points. None if even a drop to 0%
    would be missed.
    """
    check_probability("nominal", nominal)
    check_probability("power", power)
    simulated = min(starts, _MOST_SIMULATED_STARTS)
    rng = np.random.default_rng(0)
    shared = math.sqrt(_LATENT_CORRELATION) * rng.normal(size=(_STUDIES, simulated, 1))
    own = rng.normal(size=(_STUDIES, simulated, 1 + min(levels, 8)))
    hardness = shared + math.sqrt(1 - _LATENT_CORRELATION) * own

    def found(drop: float) -> bool:
        solved = hardness[..., 1:] < scipy.special.ndtri(nominal - drop)
        z = _weaker_z(
            hardness[..., 0] < scipy.special.ndtri(nominal), solved.sum(axis=2), solved.shape[2]
        )
        return bool((z > critical_z(confidence)).mean() >= power)

    low, high = 0.0, nominal
    if not found(high):
        return None
    for _ in range(8):
        middle = (low + high) / 2
        low, high = (low, middle) if found(middle) else (middle, high)
    return high * math.sqrt(simulated / starts)


def _weaker_z(control: Floats, solved: Floats, levels: int) -> Floats:
    """Each study's drop in standard deviations, by the weaker of the two tests that it must pass.

    The relabelling test is exact, and so cautious with few starts: the half success allows for it.
    """
    drops, share = control - solved / levels, (control + solved) / (levels + 1)
    flipped = drops.sum(axis=1) / np.sqrt((drops**2).sum(axis=1) + 1e-12)
    excess = (control - share).sum(axis=1) - 0.5
    relabelled = excess / np.sqrt((share * (1 - share)).sum(axis=1) + 1e-12)
    return np.minimum(flipped, relabelled)  # type: ignore[no-any-return]
