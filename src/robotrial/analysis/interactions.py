"""Whether two axes together do more, or less, than the sum of what each does alone."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from robotrial import stats
from robotrial.analysis.arms import Arm
from robotrial.analysis.estimates import Estimate, judge
from robotrial.analysis.levels import Level
from robotrial.analysis.samples import Sample
from robotrial.analysis.wording import change
from robotrial.core.summary import Difference, Interaction

_BOUNDS = (-2.0, 2.0)


def interactions(nominal: Arm, levels: Sequence[Level]) -> tuple[Interaction, ...]:
    """One for each crossed pair, with Holm's correction over them."""
    usable = {level.condition.name: level for level in levels if level.solvable is not False}
    pairs: dict[str, list[list[Sample]]] = {}
    for level in usable.values():
        parts = level.condition.parts
        if len(parts) == 2 and all(part.name in usable for part in parts):
            corners = [nominal.success, *(usable[part.name].sample for part in parts), level.sample]
            pairs.setdefault(level.condition.axis or "", []).append(corners)
    measured = [_measure(cells) for cells in pairs.values()]
    judged = judge([estimate for estimate, _ in measured])
    return tuple(
        Interaction(**dict(tested), axis=axis, sentence=_sentence(axis, tested, floored))
        for axis, tested, (_, floored) in zip(pairs, judged, measured, strict=True)
    )


def _measure(cells: Sequence[Sequence[Sample]]) -> tuple[Estimate | None, bool]:
    """Each start's mean difference of differences, and whether the sum would fall below 0%."""
    starts, values, floored = [], [], False
    for corners in cells:
        scored = [corner.scored for corner in corners]
        ids = [corner.without_repeats().starts for corner in scored]
        shared = np.array(sorted(set.intersection(*(set(each.tolist()) for each in ids))), int)
        if len(shared):
            neither, first, second, both = (
                corner.start_means[np.argsort(own)[np.isin(np.sort(own), shared)]]
                for corner, own in zip(scored, ids, strict=True)
            )
            starts.append(shared)
            values.append(both - first - second + neither)
            floored |= (first + second - neither).mean() < 0
    if not starts:
        return None, False
    _, which = np.unique(np.concatenate(starts), return_inverse=True)
    means = np.bincount(which, np.concatenate(values)) / np.bincount(which)
    samples = [corner for corners in cells for corner in corners]
    found = stats.paired_mean_difference(means, bounds=_BOUNDS)
    # These differences are not symmetric, which flipping signs assumes, so the interval must agree.
    clear = not found.interval[0] <= 0 <= found.interval[1]
    settled = clear and not any(each.missing or each.anytime for each in samples)
    p_value = found.p_value if settled else 1.0
    return Estimate(found.difference, found.interval, p_value, "sign-flip test"), floored


def _sentence(axis: str, tested: Difference, floored: bool) -> str:
    if tested.difference is None:
        return f"{axis}: no start has all four outcomes yet."
    finding = {
        "worse": "together they cost more than the sum of their drops",
        "better": "together they cost less than the sum of their drops",
    }.get(tested.verdict, "no interaction found")
    floor = " The two drops add up to more than there was to lose, which alone makes it positive."
    size = change(tested.difference, tested.difference_interval)
    return f"{axis}: {finding}, {size}.{floor if floored else ''}"
