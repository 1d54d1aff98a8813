"""Tells from its timing that a server answers most calls out of a chunk that it has kept."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

_FEWEST_CHUNKS, _LONGEST_CHUNK = 4, 100
_SLOWER = 3


def chunk_length(seconds: Sequence[float]) -> int | None:
    """The n for which every n-th call of one episode, and hardly another, is much slower.

    The first call is left out, since any model's may be slow.
    """
    times, calls = np.array(seconds[1:]), np.arange(1, len(seconds))
    for length in range(2, min(len(times) // _FEWEST_CHUNKS, _LONGEST_CHUNK) + 1):
        due = calls % length == 0
        if times[due].min() > _SLOWER * np.quantile(times[~due], 0.9):
            return length
    return None
