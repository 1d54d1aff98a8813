"""Evenly spaced choices, which are the same on every run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from robotrial.core.spec import Array

T = TypeVar("T")


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most `count` of the items, evenly spaced from the first to the last."""
    if count >= len(items):
        return list(items)
    return [items[i * (len(items) - 1) // max(1, count - 1)] for i in range(count)]


def midpoints(rows: Array, most: int) -> Array:
    """The middle row of each of at most so many equal stretches."""
    count = min(len(rows), most)
    return np.asarray(rows[(2 * np.arange(count) + 1) * len(rows) // (2 * count)])
