"""One measure over some trials, as arrays."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Clusters:
    """A sample's trials, grouped by start in the order of the starts' numbers."""

    ids: Integers
    first: Integers
    """Where each start first comes in the sample."""
    members: Integers
    """For each trial, the position of its start in `ids`."""
    sizes: Integers


@dataclass(frozen=True)
class Sample:
    """Values from 0 to 1, higher being better, in plan order. NaN is a trial with no outcome."""

    values: Floats
    starts: Integers
    tasks: Integers
    rows: Integers
    """In the analysed trial table."""
    binary: bool = False
    anytime: bool = False
    """Whether the number of trials may have depended on their outcomes."""

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def missing(self) -> int:
        return int(np.isnan(self.values).sum())

    @cached_property
    def scored(self) -> Sample:
        return self.take(~np.isnan(self.values))

    @cached_property
    def clusters(self) -> Clusters:
        return Clusters(
            *np.unique(self.starts, return_index=True, return_inverse=True, return_counts=True)
        )

    @property
    def repeats(self) -> bool:
        return len(self.clusters.ids) < len(self)

    @cached_property
    def sums(self) -> Floats:
        """By start, as in `clusters`."""
        return np.bincount(self.clusters.members, weights=self.values).astype(np.float64)

    @property
    def start_means(self) -> Floats:
        return self.sums / self.clusters.sizes

    @property
    def start_tasks(self) -> Integers:
        return self.tasks[self.clusters.first]

    @property
    def task_mean(self) -> float:
        """Each task counting equally."""
        return float(np.mean([task.mean for task in self.by_task.values()]))

    @property
    def mean(self) -> float:
        return float(self.values.mean())

    @property
    def successes(self) -> int:
        return int(self.values.sum())

    def take(self, which: Mask | Integers) -> Sample:
        if which.dtype == bool and which.all():
            return self
        return replace(
            self,
            values=self.values[which],
            starts=self.starts[which],
            tasks=self.tasks[which],
            rows=self.rows[which],
        )

    def with_values(self, values: Floats, binary: bool = True) -> Sample:
        """Another measure of the same trials."""
        sample = replace(self, values=values, binary=binary)
        vars(sample)["clusters"] = self.clusters  # finding them again would mean another sort
        return sample

    @cached_property
    def worst(self) -> Sample:
        """As if every trial with no outcome had ended as badly as it can."""
        return self._filled(0)

    @cached_property
    def best(self) -> Sample:
        return self._filled(1)

    def _filled(self, value: float) -> Sample:
        return self.with_values(np.nan_to_num(self.values, nan=value), self.binary)

    def without_repeats(self) -> Sample:
        """The first trial from each start."""
        return self.take(np.sort(self.clusters.first)) if self.repeats else self

    @cached_property
    def by_task(self) -> dict[int, Sample]:
        return {task: self.take(rows) for task, rows in groups(self.tasks)}

    @property
    def even_tasks(self) -> bool:
        return len({len(task) for task in self.by_task.values()}) == 1


def groups(codes: Integers) -> Iterator[tuple[int, Integers]]:
    """Each code, with the positions that hold it in their own order."""
    order = np.argsort(codes, kind="stable")
    found, begins = np.unique(codes[order], return_index=True)
    return zip(found.tolist(), np.split(order, begins[1:]), strict=False)
