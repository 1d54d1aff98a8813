"""The difference between two samples, by the test that their design allows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from robotrial import stats
from robotrial.analysis.intervals import CONFIDENCE, hull, independent_counts, sequence
from robotrial.analysis.pairing import Contrast
from robotrial.analysis.samples import Floats, Integers, Sample
from robotrial.core.summary import Difference, Interval, Verdict

ALPHA = 0.05
_BISECTIONS = 16

# Tasks repeat the same few counts, and each of these costs a search.
_paired_sequence = lru_cache(maxsize=4096)(stats.paired_sequence)
_tango = lru_cache(maxsize=4096)(stats.tango)
_unpaired_test = lru_cache(maxsize=4096)(stats.unpaired_test)


@dataclass(frozen=True)
class Estimate:
    """Candidate minus baseline."""

    difference: float
    interval: Interval
    p_value: float
    method: str
    settled: Verdict | None = None
    """The verdict of a sequential test, whose p-value already allows for the other candidates."""


Estimator = Callable[[Contrast, float], Estimate]


def pooled(contrast: Contrast, confidence: float) -> Estimate:
    """Each trial counting equally. All must have outcomes."""
    if contrast.anytime:
        return _anytime(contrast, confidence)
    if contrast.clustered or not contrast.baseline.binary:
        return _by_start(contrast, confidence, lambda _, sizes: sizes.astype(np.float64))
    k0, n0, k1, n1 = counts = contrast.counts()
    difference = (k1 * n0 - k0 * n1) / (n0 * n1)
    if contrast.paired:
        losses, wins, _ = contrast.cells()
        interval = _tango(losses, wins, n0, confidence=confidence)
        method = "exact McNemar test, Tango interval"
        return Estimate(difference, interval, stats.mcnemar(losses, wins), method)
    p_value, test = _unpaired_test(*counts)
    interval = stats.newcombe(*counts, confidence=confidence)
    return Estimate(difference, interval, p_value, f"{test} test, Newcombe interval")


def task_weighted(contrast: Contrast, confidence: float) -> Estimate:
    """Each task counting equally. All trials must have outcomes."""
    if contrast.baseline.even_tasks and contrast.candidate.even_tasks:
        return pooled(contrast, confidence)
    if not contrast.anytime:
        return _by_start(contrast, confidence, lambda t, sizes: sizes / np.bincount(t, sizes)[t])
    # A stop leaves the tasks uneven by chance alone, so the pooled figure has the same target.
    whole = pooled(contrast, confidence)
    difference = contrast.candidate.task_mean - contrast.baseline.task_mean
    p_value = whole.p_value if difference * whole.difference > 0 else 1.0
    return Estimate(difference, hull(whole.interval, difference), p_value, whole.method)


def estimate(
    contrast: Contrast | None, estimator: Estimator = pooled, confidence: float = CONFIDENCE
) -> Estimate | None:
    """The difference over the scored trials, or None if a side has none.

    The interval and the p-value hold however the trials with no outcome would have ended.
    """
    if contrast is None or (scored := contrast.scored()).empty:
        return None
    seen = estimator(scored, confidence)
    if not contrast.missing:
        return seen
    return weakest([seen, *(estimator(case, confidence) for case in contrast.extremes())])


def weakest(cases: Sequence[Estimate]) -> Estimate:
    """The first case, with an interval and a p-value that hold in all of them."""
    one_way = len({np.sign(case.difference) for case in cases}) == 1
    return replace(
        cases[0],
        interval=hull(*(case.interval for case in cases)),
        p_value=max(case.p_value for case in cases) if one_way else 1.0,
    )


def judge(family: Sequence[Estimate | None], awaited: int = 0) -> list[Difference]:
    """Verdicts for estimates that are looked at together, with Holm's correction.

    `awaited` counts the members that have no outcomes yet. They stay in the family, or an
    unfinished run would be corrected less than the finished one.
    """
    raw = [1.0 if one.settled else one.p_value for one in family if one is not None]
    adjusted = iter(stats.holm(raw + [1.0] * awaited))
    return [unmeasured() if one is None else _judged(one, next(adjusted)) for one in family]


def judge_all(contrasts: Iterable[Contrast]) -> list[Difference]:
    family = [estimate(contrast) for contrast in contrasts]
    return judge(family, awaited=family.count(None))


def unmeasured(verdict: Verdict = "undecided") -> Difference:
    return Difference(difference=None, difference_interval=None, p_value=None, verdict=verdict)


def _judged(one: Estimate, p_value: float) -> Difference:
    verdict: Verdict = "undecided"
    if p_value <= ALPHA and one.difference:
        verdict = "better" if one.difference > 0 else "worse"
    return Difference(
        difference=one.difference,
        difference_interval=one.interval,
        p_value=one.p_value if one.settled else p_value,
        verdict=one.settled or verdict,
    )


def _by_start(
    contrast: Contrast, confidence: float, weigh: Callable[[Integers, Integers], Floats]
) -> Estimate:
    """One value for each start. `weigh` takes the starts' tasks and numbers of trials."""
    baseline, candidate = contrast.baseline, contrast.candidate
    if contrast.paired:
        weights = weigh(
            baseline.without_repeats().tasks, baseline.start_sizes + candidate.start_sizes
        )
        differences = candidate.start_means - baseline.start_means
        found = stats.paired_mean_difference(differences, weights=weights, confidence=confidence)
        return Estimate(*found, "sign-flip test over starts, bounded-mean interval")
    found = stats.unpaired_mean_difference(
        baseline.start_means,
        candidate.start_means,
        baseline_weights=weigh(baseline.without_repeats().tasks, baseline.start_sizes),
        candidate_weights=weigh(candidate.without_repeats().tasks, candidate.start_sizes),
        confidence=confidence,
    )
    return Estimate(*found, "bounded-mean test and interval over starts")


def _anytime(contrast: Contrast, confidence: float) -> Estimate:
    first = contrast.without_repeats()
    baseline, candidate = first.baseline, first.candidate
    if contrast.paired:
        differences = candidate.values - baseline.values
        p_value = stats.anytime_p_value(differences)
        if baseline.binary:
            losses, wins, _ = first.cells()
            interval = _paired_sequence(losses, wins, len(baseline), confidence=confidence)
        else:
            interval = stats.mean_sequence(differences, bounds=(-1, 1), confidence=confidence)
    else:
        (low0, high0), (low1, high1) = _both_sequences(first, confidence)
        interval, p_value = (low1 - high0, high1 - low0), _sequences_part(baseline, candidate)
    difference = contrast.candidate.mean - contrast.baseline.mean
    if difference * (candidate.mean - baseline.mean) <= 0:
        p_value = 1.0
    method = "anytime-valid test, confidence sequence"
    return Estimate(difference, hull(interval, difference), p_value, method)


def _both_sequences(contrast: Contrast, confidence: float) -> tuple[Interval, Interval]:
    """Each takes half of the error, so that they hold together."""
    each = (1 + confidence) / 2
    return sequence(contrast.baseline, each), sequence(contrast.candidate, each)


def _sequences_part(one: Sample, other: Sample) -> float:
    """The error at which `_both_sequences` part: some value between the means is in neither."""
    lower, higher = sorted((one, other), key=lambda sample: sample.mean)
    low, high = lower.mean, higher.mean
    p_value = 1.0
    for _ in range(_BISECTIONS if low < high else 0):
        between = (low + high) / 2
        from_below, from_above = (
            stats.anytime_p_value(side.values - between, bounds=(-between, 1 - between))
            for side in (lower, higher)
        )
        p_value = min(p_value, 2 * max(from_below, from_above))
        low, high = (between, high) if from_below > from_above else (low, between)
    return p_value


def relative_lift(contrast: Contrast) -> tuple[float | None, Interval | None]:
    """Of the success rate; 0.2 is +20%. None where the baseline may have no success."""
    scored = contrast.scored()
    if scored.empty or not scored.baseline.successes:
        return None, None
    lift = scored.candidate.mean / scored.baseline.mean - 1
    cases = [scored, *contrast.extremes()] if contrast.missing else [scored]
    intervals = [interval for case in cases if (interval := _lift_interval(case))]
    return lift, hull(*intervals, lift) if len(intervals) == len(cases) else None


def _lift_interval(contrast: Contrast) -> Interval | None:
    if contrast.anytime:
        (low0, high0), (low1, high1) = _both_sequences(contrast, CONFIDENCE)
        return (low1 / high0 - 1, high1 / low0 - 1) if low0 else None
    if contrast.design == "paired":
        found = stats.paired_lift(*contrast.cells())
    else:
        sides = independent_counts(contrast.baseline), independent_counts(contrast.candidate)
        found = stats.unpaired_lift(*sides[0], *sides[1])
    return found.interval if found else None
