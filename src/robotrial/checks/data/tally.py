"""A vector's statistics, gathered an episode at a time."""

from __future__ import annotations

from typing import SupportsIndex

import numpy as np

from robotrial.core.spec import Array


class Tally:
    """Moments and extremes are exact. Quantiles come from up to `quota` rows of each episode."""

    def __init__(self, role: str, names: tuple[str, ...], quota: int) -> None:
        self.role, self._names, self._quota = role, names, quota
        self.count = 0
        self.mean: Array = np.zeros(len(names))
        self._squares: Array = np.zeros(len(names))
        self.low: Array = np.full(len(names), np.inf)
        self.high: Array = np.full(len(names), -np.inf)
        self._kept: list[Array] = []
        self._random = np.random.default_rng(0)

    def add(self, rows: Array) -> None:
        if not len(rows):
            return
        total, mean = self.count + len(rows), rows.mean(axis=0)
        shift = mean - self.mean
        self._squares += ((rows - mean) ** 2).sum(axis=0) + shift**2 * self.count * len(
            rows
        ) / total
        self.mean += shift * len(rows) / total
        self.count = total
        self.low = np.minimum(self.low, rows.min(axis=0))
        self.high = np.maximum(self.high, rows.max(axis=0))
        self._kept.append(rows[self._random.permutation(len(rows))[: self._quota]])

    @property
    def std(self) -> Array:
        return np.asarray(np.sqrt(self._squares / self.count))

    @property
    def constant(self) -> Array:
        return np.asarray(self.low == self.high)

    def sample(self) -> Array:
        return np.concatenate(self._kept)

    def label(self, dim: SupportsIndex) -> str:
        name = self._names[dim]
        return f"{self.role}{name}" if name.startswith("[") else f"{self.role} {name}"
