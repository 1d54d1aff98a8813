"""How many trials a study needs, and what a budget can find. Trials are for each policy.

`correlation` is that of the two policies' outcomes on a shared start; None means separate starts.
Power is the chance of a verdict in the true direction, from the test that the analysis will use.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable

import numpy as np
import scipy
from numpy.typing import NDArray

from robotrial.stats._exact_tables import binomial, boschloo_power
from robotrial.stats._sequential import check_budget
from robotrial.stats._shared import check_probability, critical_z, edge, tail
from robotrial.stats.rates import wilson

MOST_TRIALS = 10**9
_MOST_EXACT_UNPAIRED = 60
_MOST_EXACT_PAIRED = 2000


def _check_rate(rate: float) -> None:
    if not 0 <= rate <= 1:
        raise ValueError(f"A rate is a fraction from 0 to 1, not {rate}.")


def _least_trials(enough: Callable[[int], bool]) -> int:
    """A number of trials that is enough while one fewer is not."""
    low = high = 1
    while not enough(high):
        if high == MOST_TRIALS:
            raise ValueError(f"That needs over {MOST_TRIALS:,} trials; ask for less precision.")
        low, high = high + 1, min(MOST_TRIALS, math.ceil(high * 1.5))
    return low + bisect_left(range(low, high), True, key=enough)


def interval_width(rate: float, trials: int, *, confidence: float = 0.95) -> float:
    """From the low to the high end of the Wilson interval, if `rate` is what the trials show."""
    _check_rate(rate)
    low, high = wilson(rate * trials, trials, confidence=confidence)
    return high - low


def trials_for_width(rate: float, width: float, *, confidence: float = 0.95) -> int:
    """The trials at which `interval_width` is at most `width`: 0.1 is about ±5 points."""
    check_probability("width", width)
    return _least_trials(lambda n: interval_width(rate, n, confidence=confidence) <= width)


def correlation_range(baseline: float, candidate: float) -> tuple[float, float]:
    """The correlations that outcomes with these rates can have. At 0% or 100% any will do."""
    _check_rate(baseline)
    _check_rate(candidate)
    spread = math.sqrt(baseline * (1 - baseline) * candidate * (1 - candidate))
    if not spread:
        return -1.0, 1.0
    by_chance = baseline * candidate
    least, most = max(0, baseline + candidate - 1), min(baseline, candidate)
    return (least - by_chance) / spread, (most - by_chance) / spread


def disagreement_rates(
    baseline: float, candidate: float, correlation: float
) -> tuple[float, float]:
    """The shares of starts that only the baseline, and only the candidate, solves.

    A correlation beyond the `correlation_range` of the rates counts as the nearest possible one.
    """
    if not -1 <= correlation <= 1:
        raise ValueError(f"A correlation lies from -1 to 1, not {correlation}.")
    least, most = correlation_range(baseline, candidate)
    spread = math.sqrt(baseline * (1 - baseline) * candidate * (1 - candidate))
    both = baseline * candidate + min(max(correlation, least), most) * spread
    return max(0.0, baseline - both), max(0.0, candidate - both)


def fixed_power(
    baseline: float,
    candidate: float,
    trials: int,
    *,
    correlation: float | None = None,
    confidence: float = 0.95,
) -> float:
    """The power of a study with no early stop: exact for small ones, else the normal limit."""
    check_budget(trials)
    _check_rate(baseline)
    _check_rate(candidate)
    lower, higher = sorted((baseline, candidate))
    if correlation is not None:
        return _paired_power(*disagreement_rates(lower, higher, correlation), trials, confidence)
    if trials <= _MOST_EXACT_UNPAIRED:
        return boschloo_power(trials, lower, higher, tail(confidence))
    null = (lower + higher) * (1 - (lower + higher) / 2)
    variance = lower * (1 - lower) + higher * (1 - higher)
    return _normal_power((higher - lower) * math.sqrt(trials), null, variance, confidence)


def _normal_power(gap: float, null_variance: float, variance: float, confidence: float) -> float:
    excess = gap - critical_z(confidence) * math.sqrt(null_variance)
    return float(scipy.special.ndtr(excess / math.sqrt(variance)) if variance > 0 else excess > 0)


def _paired_power(losses: float, wins: float, pairs: int, confidence: float) -> float:
    """Of the exact McNemar test, summed over the number of disagreements."""
    share = min(1.0, wins + losses)
    if not share:
        return 0.0
    if pairs * share > _MOST_EXACT_PAIRED:
        gap = ((wins - losses) * pairs - 1) / math.sqrt(pairs)
        return _normal_power(gap, share, share - (wins - losses) ** 2, confidence)
    chances = binomial(pairs, share, most=2 * _MOST_EXACT_PAIRED)
    tosses = np.flatnonzero(chances > 1e-12)
    enough = _fewest_significant(tosses, confidence)
    possible = enough <= tosses
    tosses, enough = tosses[possible], enough[possible]
    return float(
        chances[tosses] @ scipy.special.betainc(enough, tosses - enough + 1, min(1.0, wins / share))
    )


def _fewest_significant(tosses: NDArray[np.intp], confidence: float) -> NDArray[np.intp]:
    """The fewest heads that a fair coin rarely reaches; one more than the tosses if there is none.

    It steps from the normal approximation, which is seldom more than one away.
    """

    def rare(heads: NDArray[np.intp]) -> NDArray[np.bool_]:
        chance = scipy.special.betainc(heads, tosses - heads + 1, 0.5)
        return np.asarray((heads > tosses) | ((heads > tosses // 2) & (chance <= tail(confidence))))

    guess = (tosses + 1 + critical_z(confidence) * np.sqrt(tosses)) / 2
    heads = np.minimum(np.ceil(guess).astype(np.intp), tosses + 1)
    while (too_few := ~rare(heads)).any():
        heads += too_few
    while (spare := rare(heads - 1)).any():
        heads -= spare
    return heads


def trials_for_difference(
    baseline: float,
    candidate: float,
    *,
    correlation: float | None = None,
    power: float = 0.8,
    confidence: float = 0.95,
) -> int:
    """The trials that tell these two true rates apart with the given power."""
    check_probability("power", power)
    if baseline == candidate:
        raise ValueError("No number of trials tells equal rates apart; give two different rates.")

    def enough(trials: int) -> bool:
        reached = fixed_power(
            baseline, candidate, trials, correlation=correlation, confidence=confidence
        )
        return reached >= power

    return _least_trials(enough)


def detectable_difference(
    baseline: float,
    trials: int,
    *,
    correlation: float | None = None,
    power: float = 0.8,
    confidence: float = 0.95,
) -> float | None:
    """The least gain over `baseline` that the trials find with this power. None if none is found.

    For the least drop, pass 1 - baseline.
    """
    check_probability("power", power)

    def missed(candidate: float) -> bool:
        reached = fixed_power(
            baseline, candidate, trials, correlation=correlation, confidence=confidence
        )
        return reached < power

    return None if missed(1.0) else edge(missed, baseline, 1.0) - baseline
