"""What normalises each dimension of an action or a state."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from robotrial.core.spec import Array

CONSTANT = 1e-6
_NEARLY_CONSTANT = 1e-4
"""Of the median dimension's standard deviation."""


@dataclass(frozen=True)
class Scale:
    """The mean of each dimension, and what normalises it."""

    mean: Array
    weight: Array
    """1 / standard deviation, and 0 for a constant dimension, which normalised figures omit."""

    @classmethod
    def of(cls, values: Array) -> Scale:
        deviation = values.std(axis=0)
        varies = deviation > CONSTANT
        if varies.any():
            varies &= deviation > _NEARLY_CONSTANT * np.median(deviation[varies])
        return cls(values.mean(axis=0), varies / np.where(varies, deviation, 1))

    @property
    def varies(self) -> Array:
        return self.weight > 0
