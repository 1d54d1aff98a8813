"""One measure over some trials, as arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Sample:
    """Values from 0 to 1, higher being better. NaN is a trial with no outcome.

    Trials are ordered by task, then start, then plan (see `in_order`). So a task is a slice, a
    start's repeats are neighbours, and two samples on the same starts line up.
    """

    values: Floats
    starts: Integers
    tasks: Integers
    rows: Integers
    """In the analysed trial table, which is in plan order."""
    binary: bool = False
    anytime: bool = False
    """Whether the number of trials may have depended on their outcomes."""

    @classmethod
    def joined(cls, samples: Sequence[Sample]) -> Sample:
        """The trials of several samples of one measure, in order."""
        parts = ((each.values, each.starts, each.tasks, each.rows) for each in samples)
        values, starts, tasks, rows = map(np.concatenate, zip(*parts, strict=True))
        anytime = any(each.anytime for each in samples)
        return cls(values, starts, tasks, rows, samples[0].binary, anytime).in_order()

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def missing(self) -> int:
        return int(np.count_nonzero(np.isnan(self.values)))

    @cached_property
    def _total(self) -> float:
        return float(self.values.sum())

    @property
    def successes(self) -> int:
        return int(self._total)

    @property
    def mean(self) -> float:
        return self._total / len(self)

    @property
    def task_mean(self) -> float:
        """Each task counting equally."""
        return sum(task.mean for task in self.by_task.values()) / len(self.by_task)

    @cached_property
    def distinct_starts(self) -> int:
        return len(_beginnings(self.starts))

    @property
    def repeats(self) -> bool:
        return self.distinct_starts < len(self)

    @property
    def start_sizes(self) -> Integers:
        return np.diff(_beginnings(self.starts), append=len(self))

    @property
    def start_sums(self) -> Floats:
        if not self.repeats:
            return self.values
        return np.add.reduceat(self.values, _beginnings(self.starts))

    @property
    def start_means(self) -> Floats:
        return self.start_sums / self.start_sizes

    @cached_property
    def by_task(self) -> dict[int, Sample]:
        bounds = pairwise([*_beginnings(self.tasks).tolist(), len(self)])
        return {int(self.tasks[begin]): self.take(slice(begin, end)) for begin, end in bounds}

    @property
    def even_tasks(self) -> bool:
        return len({len(task) for task in self.by_task.values()}) == 1

    @property
    def scored(self) -> Sample:
        return self.take(~np.isnan(self.values)) if self.missing else self

    @property
    def worst(self) -> Sample:
        """As if every trial with no outcome had ended as badly as it can."""
        return replace(self, values=np.fmax(self.values, 0)) if self.missing else self

    @property
    def best(self) -> Sample:
        return replace(self, values=np.fmin(self.values, 1)) if self.missing else self

    def without_repeats(self) -> Sample:
        """The first trial from each start."""
        return self.take(_beginnings(self.starts)) if self.repeats else self

    def in_order(self) -> Sample:
        """For a sample that was put together in another order."""
        return self.take(sample_order(self.tasks, self.starts, self.rows))

    def take(self, which: Mask | Integers | slice) -> Sample:
        arrays = self.values[which], self.starts[which], self.tasks[which], self.rows[which]
        return Sample(*arrays, self.binary, self.anytime)


def sample_order(tasks: Integers, starts: Integers, rows: Integers) -> Integers:
    return np.lexsort((rows, starts, tasks))


def _beginnings(codes: Integers) -> Integers:
    """Where each run of equal codes begins."""
    begins = np.ones(len(codes), dtype=bool)
    begins[1:] = codes[1:] != codes[:-1]
    return np.flatnonzero(begins)
