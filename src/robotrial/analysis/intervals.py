"""The interval of one sample's mean, by the method that its trials allow."""

from __future__ import annotations

from functools import lru_cache

from robotrial import stats
from robotrial.analysis.samples import Sample
from robotrial.core.summary import Interval

CONFIDENCE = 0.95

# Tasks and stages repeat the same few counts, and each sequence costs a search.
_rate_sequence = lru_cache(maxsize=4096)(stats.rate_sequence)


def mean_interval(sample: Sample, confidence: float = CONFIDENCE) -> Interval:
    """For a sample that has a trial or more, all with outcomes."""
    if sample.anytime:
        return hull(sequence(sample, confidence), sample.mean)
    if sample.binary:
        return stats.wilson(*independent_counts(sample, confidence), confidence=confidence)
    if not sample.repeats:
        return stats.bounded_mean(sample.values, confidence=confidence).interval
    sizes = sample.start_sizes
    return stats.bounded_mean(sample.start_means, weights=sizes, confidence=confidence).interval


def method(sample: Sample) -> str:
    """The name of what `mean_interval` does for successes."""
    if sample.anytime:
        return "confidence sequence"
    return "Wilson, clustered by start" if sample.repeats else "Wilson"


def sequence(sample: Sample, confidence: float) -> Interval:
    """Valid after any stop. It needs independent values, so only a start's first trial counts."""
    first = sample.without_repeats()
    if sample.binary:
        return _rate_sequence(first.successes, len(first), confidence=confidence)
    return stats.mean_sequence(first.values, confidence=confidence)


def independent_counts(sample: Sample, confidence: float = CONFIDENCE) -> tuple[float, float]:
    """The successes and trials that a sample is worth, given its repeated starts."""
    if not sample.repeats:
        return sample.successes, len(sample)
    return stats.effective_counts(
        sample.start_sums,
        sample.start_sizes,
        tasks=sample.without_repeats().tasks,
        confidence=confidence,
    )


def hull(*parts: Interval | float) -> Interval:
    """The least interval that holds these intervals and values."""
    ends = [end for part in parts for end in (part if isinstance(part, tuple) else (part,))]
    return min(ends), max(ends)
