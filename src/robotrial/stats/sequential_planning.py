"""What the sequential sign test will cost, and how often it will decide."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robotrial.stats._exact_tables import binomial
from robotrial.stats._sequential import check_budget
from robotrial.stats._shared import check_probability
from robotrial.stats.planning import (
    detectable_difference,
    disagreement_rates,
    trials_for_difference,
)
from robotrial.stats.sign_test import Boundary, Paths

_MOST_PAIRS_FOLLOWED = 400


class SequentialPlan(NamedTuple):
    """A budget of pairs, the mean pairs used (undecided runs use all), and the power."""

    budget: int
    expected_trials: float
    power: float


def sequential_performance(
    baseline: float,
    candidate: float,
    budget: int,
    *,
    correlation: float = 0.0,
    alpha: float = 0.05,
    two_sided: bool = True,
    patterns: int = 32,
    seed: int = 0,
) -> SequentialPlan:
    """How `SequentialSignTest` does at these true rates.

    The boundary depends on which pairs tie, so the result is a mean over seeded `patterns` of
    ties, and exact for each. Stops in the wrong direction, which are rare, count as undecided.
    A budget over 400 is scaled to a shorter run with the same signal.
    """
    check_budget(budget)
    check_probability("alpha", alpha)
    if patterns < 1:
        raise ValueError(f"patterns must be 1 or more, not {patterns}.")
    losses, wins = disagreement_rates(baseline, candidate, correlation)
    if two_sided:
        losses, wins = sorted((losses, wins))
    if not wins:
        return SequentialPlan(budget, float(budget), 0.0)
    pairs = min(budget, _MOST_PAIRS_FOLLOWED)
    disagreements = budget * (wins + losses)
    share = min(1.0, disagreements / pairs)
    lead = (wins - losses) / (wins + losses)
    # Keep the drift of the standardised lead when fewer disagreements are followed.
    stretch = disagreements / (share * pairs)
    lead *= math.sqrt(stretch / (1 + (stretch - 1) * lead**2))
    side_alpha = alpha / 2 if two_sided else alpha
    runs = [
        _follow(ties, min(1.0, (1 + lead) / 2), side_alpha)
        for ties in _tie_patterns(pairs, share, patterns, seed)
    ]
    used, power = np.mean(runs, axis=0)
    return SequentialPlan(budget, float(used) * budget / pairs, min(1.0, float(power)))


def _tie_patterns(pairs: int, share: float, patterns: int, seed: int) -> NDArray[np.bool_]:
    """Random orders, with the number of disagreements at evenly spaced quantiles."""
    if share == 1:
        return np.zeros((1, pairs), dtype=np.bool_)
    generator = np.random.default_rng(seed)
    counts = binomial(pairs, share).cumsum().searchsorted((np.arange(patterns) + 0.5) / patterns)
    return np.asarray(generator.random((patterns, pairs)).argsort(axis=1) >= counts[:, None])


def _follow(ties: NDArray[np.bool_], win_chance: float, alpha: float) -> tuple[float, float]:
    """The exact mean pairs and power, given which pairs tie."""
    boundary, paths = Boundary(ties.size, alpha), Paths(win_chance)
    used = power = 0.0
    for tie in ties.tolist():
        used += 1 - power
        if not tie:
            paths.toss()
        power += paths.stop_above(boundary.advance(tie))
    return used, power


def sequential_plan(
    baseline: float,
    candidate: float,
    *,
    correlation: float = 0.0,
    power: float = 0.8,
    confidence: float = 0.95,
) -> SequentialPlan:
    """A budget, within about 3% of the least, that gives the two-sided test this power."""
    budget = trials_for_difference(
        baseline, candidate, correlation=correlation, power=power, confidence=confidence
    )
    while True:
        plan = sequential_performance(
            baseline, candidate, budget, correlation=correlation, alpha=1 - confidence
        )
        if plan.power >= power:
            return plan
        budget = math.ceil(budget * 1.03)


def sequential_detectable_difference(
    baseline: float,
    budget: int,
    *,
    correlation: float = 0.0,
    power: float = 0.8,
    confidence: float = 0.95,
) -> float | None:
    """The least gain, within about 2%, that the two-sided test finds with this power, or None."""
    gain = detectable_difference(
        baseline, budget, correlation=correlation, power=power, confidence=confidence
    )
    while gain is not None:
        candidate = min(1.0, baseline + gain)
        plan = sequential_performance(
            baseline, candidate, budget, correlation=correlation, alpha=1 - confidence
        )
        if plan.power >= power:
            return candidate - baseline
        gain = gain * 1.02 if candidate < 1 else None
    return None
