"""Two policies on separate starts: the baseline's counts first, then the candidate's."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

import scipy

from robotrial.stats import _exact_tables
from robotrial.stats._score import difference_interval, larger_root, lift_estimate
from robotrial.stats._shared import Estimate, Interval, check_counts, edge
from robotrial.stats.rates import wilson

_MOST_BOSCHLOO_TRIALS = 600
_LEAST_EXPECTED_FOR_SCORE = 20


class UnpairedTest(NamedTuple):
    """A two-sided p-value, and the test that gave it."""

    p_value: float
    method: Literal["Boschloo", "score", "Fisher"]


def combine(baseline: Estimate, candidate: Estimate) -> Interval:
    """The interval of candidate minus baseline from two independent intervals (MOVER)."""
    (b, (b_low, b_high)), (c, (c_low, c_high)) = baseline, candidate
    return c - b - math.hypot(c - c_low, b_high - b), c - b + math.hypot(c_high - c, b - b_low)


def _rate(successes: float, trials: float) -> float:
    check_counts(successes, trials)
    return float(successes / trials)


def newcombe(
    baseline_successes: float,
    baseline_trials: float,
    candidate_successes: float,
    candidate_trials: float,
    *,
    confidence: float = 0.95,
) -> Interval:
    """Newcombe's interval for the candidate's rate minus the baseline's."""
    sides = (baseline_successes, baseline_trials), (candidate_successes, candidate_trials)
    return combine(*(Estimate(_rate(*s), wilson(*s, confidence=confidence)) for s in sides))


def miettinen_nurminen(
    baseline_successes: float,
    baseline_trials: float,
    candidate_successes: float,
    candidate_trials: float,
    *,
    confidence: float = 0.95,
) -> Interval:
    """The score interval for the candidate's rate minus the baseline's: the one for a margin."""
    counts = baseline_successes, baseline_trials, candidate_successes, candidate_trials
    k0, n0, k1, n1 = map(float, counts)
    observed = _rate(k1, n1) - _rate(k0, n0)
    total = n0 + n1

    def score(difference: float) -> tuple[float, float]:
        def likelihood_rises(p0: float) -> bool:
            p1 = p0 + difference
            return (k0 - n0 * p0) * p1 * (1 - p1) + (k1 - n1 * p1) * p0 * (1 - p0) > 0

        # The usual closed form for this root loses most of its digits near 0% and 100%.
        p0 = edge(likelihood_rises, max(0, -difference), min(1, 1 - difference))
        p1 = p0 + difference
        variance = p0 * (1 - p0) / n0 + p1 * (1 - p1) / n1
        return observed - difference, variance * total / (total - 1)

    return difference_interval(score, observed, confidence)


def unpaired_lift(
    baseline_successes: float,
    baseline_trials: float,
    candidate_successes: float,
    candidate_trials: float,
    *,
    confidence: float = 0.95,
    method: Literal["miettinen-nurminen", "koopman"] = "miettinen-nurminen",
) -> Estimate | None:
    """Relative lift (0.2 is +20%) with its score interval. None if the baseline never succeeded.

    Koopman's interval is the same without the small-sample factor N / (N - 1).
    """
    counts = baseline_successes, baseline_trials, candidate_successes, candidate_trials
    k0, n0, k1, n1 = map(float, counts)
    baseline, candidate = _rate(k0, n0), _rate(k1, n1)
    if method not in ("miettinen-nurminen", "koopman"):
        raise ValueError(f"Unknown method {method!r}. Choices: miettinen-nurminen, koopman.")
    if not baseline:
        return None
    total = n0 + n1
    factor = 1 if method == "koopman" else total / (total - 1)

    def score(ratio: float) -> tuple[float, float]:
        p0 = -larger_root(total * ratio, (n1 + k0) * ratio + k1 + n0, k0 + k1)
        p1 = p0 * ratio
        variance = p1 * (1 - p1) / n1 + ratio**2 * p0 * (1 - p0) / n0
        return candidate - ratio * baseline, variance * factor

    return lift_estimate(score, candidate / baseline, confidence)


def unpaired_test(
    baseline_successes: float,
    baseline_trials: float,
    candidate_successes: float,
    candidate_trials: float,
) -> UnpairedTest:
    """Test that the two rates are equal.

    Boschloo's exact test up to 600 trials in all. Beyond that the score test, or Fisher's exact
    test where a cell expects too few trials for it. Fractional (effective) counts have no exact
    test and get the score test.
    """
    counts = baseline_successes, baseline_trials, candidate_successes, candidate_trials
    k0, n0, k1, n1 = map(float, counts)
    difference = _rate(k1, n1) - _rate(k0, n0)
    pooled = (k0 + k1) / (n0 + n1)
    if all(count % 1 == 0 for count in counts):
        if n0 + n1 <= _MOST_BOSCHLOO_TRIALS:
            return UnpairedTest(_exact_tables.boschloo(*map(int, counts)), "Boschloo")
        if min(n0, n1) * min(pooled, 1 - pooled) < _LEAST_EXPECTED_FOR_SCORE:
            return UnpairedTest(_exact_tables.fisher(*map(int, counts)), "Fisher")
    spread = math.sqrt(pooled * (1 - pooled) * (1 / n0 + 1 / n1))
    return UnpairedTest(
        2 * float(scipy.special.ndtr(-abs(difference) / spread)) if spread else 1.0, "score"
    )
