"""Many comparisons at once."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from string import ascii_letters

import numpy as np


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm-adjusted p-values, in the order given: compare each with the family's alpha."""
    p = np.asarray(p_values, dtype=np.float64)
    if p.ndim != 1 or not ((p >= 0) & (p <= 1)).all():
        raise ValueError("p-values must be a flat list of numbers from 0 to 1.")
    order = p.argsort()
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(p.size, 0, -1))
    return [min(1.0, float(value)) for value in adjusted]


def letter_groups(names: Sequence[str], different: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Letters for each name, such that two share a letter unless their pair is in `different`.

    Give the names best first, and the best gets "a". Past 52 groups, letters come round again
    with a number: "a2".
    """
    alike = {name: set(names) - {name} for name in names}
    if len(alike) != len(names):
        raise ValueError("The names to group must all differ.")
    for first, second in different:
        if first == second or not {first, second} <= alike.keys():
            raise ValueError(f"({first!r}, {second!r}) is not a pair of the names to group.")
        alike[first].discard(second)
        alike[second].discard(first)
    letters = dict.fromkeys(names, "")
    for index, group in enumerate(_cover(names, alike)):
        turn, letter = divmod(index, len(ascii_letters))
        for name in group:
            letters[name] += ascii_letters[letter] + (str(turn + 1) if turn else "")
    return letters


def _cover(names: Sequence[str], alike: dict[str, set[str]]) -> list[set[str]]:
    """Groups of mutually alike names that hold every alike pair; greedy, so never exponential."""
    groups = []
    covered: dict[str, set[str]] = {name: set() for name in names}
    for first in names:
        for second in names:
            wanted = second in alike[first] if alike[first] else second == first
            if not wanted or second in covered[first]:
                continue
            group = {first, second}
            for name in names:
                if group <= alike[name]:
                    group.add(name)
            for name in group:
                covered[name] |= group
            groups.append(group)
    return groups
