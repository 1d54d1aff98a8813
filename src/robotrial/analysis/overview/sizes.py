"""The trials that a next experiment needs, for each policy, were the rates as seen."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import NormalDist

from robotrial import stats
from robotrial.analysis.estimates import ALPHA
from robotrial.analysis.overview.dossier import Group
from robotrial.analysis.sentences import WORTH_FINDING
from robotrial.core.summary import Comparison

_POWER = 0.8
_z = NormalDist().inv_cdf
_AXES_AT_ONCE, _LEVELS = 20, 3
_HIGHEST_RATE = 0.95
_ROUND_SIZES = (10, 20, 30, 40, 50, 75, 100, 150, 200, 300, 500)


@dataclass(frozen=True)
class Scale:
    """What is worth the trials in one kind of place."""

    least_gap: float
    """A smaller difference is not chased."""
    width: float
    """Of the interval that one rate should have."""


SIMULATED, BY_HAND = Scale(WORTH_FINDING, 0.2), Scale(0.2, 0.3)
FIRST_LOOK = 0.3


def scale_of(group: Group) -> Scale:
    return SIMULATED if group.topic == "simulation" else BY_HAND


def for_gap(baseline: float, gap: float, comparisons: int, paired: bool = True) -> int:
    """Shared starts are not counted on to help."""
    candidate = baseline + gap if 0 <= baseline + gap <= 1 else baseline - gap
    return stats.trials_for_difference(
        baseline,
        min(1.0, max(0.0, candidate)),
        correlation=0.0 if paired else None,
        power=_POWER,
        confidence=1 - ALPHA / comparisons,
    )


def for_verdict(group: Group, contest: Comparison) -> tuple[float, int] | None:
    """The gap to look for, and the trials. None if every gap worth finding is ruled out."""
    least, seen = scale_of(group).least_gap, contest.difference or 0.0
    if max(map(abs, contest.difference_interval or (1,))) < least:
        return None
    if abs(seen) >= least and contest.trials_needed:
        return abs(seen), contest.trials_needed
    baseline, gap = group.entry(contest.baseline).rate, math.copysign(least, seen)
    return least, for_gap(baseline, gap, len(group.comparisons), contest.paired)


def for_halving(rate: float) -> int:
    """The starts at which one of many axes is seen to halve success, by the sweep's own test."""

    rate = min(rate, _HIGHEST_RATE)

    def enough(starts: int) -> bool:
        confidence = 1 - ALPHA / _AXES_AT_ONCE
        drop = stats.detectable_drop(rate, starts, _LEVELS, confidence=confidence)
        return drop is not None and drop <= rate / 2

    return next((starts for starts in _ROUND_SIZES if enough(starts)), _ROUND_SIZES[-1])


def for_rate_gate(rate: float, least: float) -> int | None:
    """To get the gate's own limits past `least`, on the side where the rate was seen."""
    if rate == least:
        return None
    if rate < least:  # failures must then be shown to be more common than allowed
        rate, least = 1 - rate, 1 - least
    spreads = _z(1 - ALPHA) * _spread(least) + _z(_POWER) * _spread(rate)
    # The last term pays for the exact limits being more cautious than normal ones.
    return math.ceil((spreads / (rate - least)) ** 2 + 1 / (rate - least))


def for_margin_gate(contest: Comparison, trials: int, margin: float) -> int | None:
    """By the rule that an interval narrows with the root of the trials."""
    low, high = contest.difference_interval or (-1, 1)
    if not (room := abs((contest.difference or 0) + margin)):
        return None
    error = (high - low) / 2 / _z(1 - ALPHA / 2)
    return math.ceil(trials * ((_z(1 - ALPHA) + _z(_POWER)) * error / room) ** 2)


def _spread(rate: float) -> float:
    return math.sqrt(rate * (1 - rate))
