"""The design of a comparison: paired only where the starts are really shared."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from robotrial.analysis.samples import Sample
from robotrial.core.words import counted

LEAST_OVERLAP = 0.8
"""The share of each side's trials that must have a partner for the rest to be left out."""


@dataclass(frozen=True)
class Contrast:
    """Two samples to compare. If paired, they hold the same starts."""

    baseline: Sample
    candidate: Sample
    paired: bool

    @property
    def clustered(self) -> bool:
        return self.baseline.repeats or self.candidate.repeats

    @property
    def anytime(self) -> bool:
        return self.baseline.anytime or self.candidate.anytime

    @property
    def missing(self) -> int:
        return self.baseline.missing + self.candidate.missing

    @property
    def empty(self) -> bool:
        return not (len(self.baseline) and len(self.candidate))

    @property
    def design(self) -> Literal["paired", "unpaired", "clustered"]:
        if self.clustered:
            return "clustered"
        return "paired" if self.paired else "unpaired"

    def scored(self) -> Contrast:
        """Without the trials that have no outcome, and their partners."""
        if not self.missing:
            return self
        return contrast(self.baseline.scored, self.candidate.scored, self.paired)

    def extremes(self) -> tuple[Contrast, Contrast]:
        """As if every trial with no outcome had gone against the candidate, and for it."""
        return (
            Contrast(self.baseline.best, self.candidate.worst, self.paired),
            Contrast(self.baseline.worst, self.candidate.best, self.paired),
        )

    def without_repeats(self) -> Contrast:
        sides = self.baseline.without_repeats(), self.candidate.without_repeats()
        return Contrast(*sides, self.paired)

    def cells(self) -> tuple[int, int, int]:
        """Of paired successes: starts solved by the baseline only, the candidate only, and both."""
        both = int((self.baseline.values * self.candidate.values).sum())
        return self.baseline.successes - both, self.candidate.successes - both, both

    def counts(self) -> tuple[int, int, int, int]:
        """Successes and trials, the baseline's first."""
        one, other = self.baseline, self.candidate
        return one.successes, len(one), other.successes, len(other)

    def by_task(self) -> Iterator[tuple[int, Contrast]]:
        for task, baseline in self.baseline.by_task.items():
            if task in self.candidate.by_task:
                yield task, Contrast(baseline, self.candidate.by_task[task], self.paired)


def contrast(baseline: Sample, candidate: Sample, paired: bool) -> Contrast:
    """If paired, without the trials that have no partner."""
    if paired and not np.array_equal(baseline.starts, candidate.starts):
        # Starts are numbered densely, so a lookup table beats a sort.
        baseline = baseline.take(np.isin(baseline.starts, candidate.starts, kind="table"))
        candidate = candidate.take(np.isin(candidate.starts, baseline.starts, kind="table"))
    return Contrast(baseline, candidate, paired)


def choose_design(baseline: Sample, candidate: Sample) -> tuple[Contrast, str]:
    """The contrast that the starts allow, and the reason for it in words."""
    shared = contrast(baseline, candidate, paired=True)
    if _overlaps(baseline, shared.baseline) and _overlaps(candidate, shared.candidate):
        chosen = shared
        reason = (
            f"Both sides ran from the same {counted(shared.baseline.distinct_starts, 'start')}."
        )
        left_out = len(baseline) + len(candidate) - len(shared.baseline) - len(shared.candidate)
        if left_out:
            reason += f" This leaves out {counted(left_out, 'trial')} with no partner."
    else:
        chosen = Contrast(baseline, candidate, paired=False)
        common = shared.baseline.distinct_starts
        reason = (
            f"The two sides share only {counted(common, 'start')}, too few to pair."
            if common
            else "No start is known to be shared."
        )
    if chosen.clustered:
        reason += " Trials that repeat a start count as one cluster."
    return chosen, reason


def _overlaps(whole: Sample, shared: Sample) -> bool:
    """A trial with no outcome is no evidence of sharing, and must stay in the worst case."""
    enough = len(shared) - shared.missing >= LEAST_OVERLAP * (len(whole) - whole.missing)
    return len(shared) > 0 and enough and shared.missing == whole.missing
