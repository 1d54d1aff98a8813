"""What a sweep can detect, said before its first trial."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from statistics import median_low

from robotrial import stats
from robotrial.analysis.estimates import ALPHA
from robotrial.analysis.levels import is_swept
from robotrial.analysis.wording import percent
from robotrial.core.trial import Condition
from robotrial.core.words import counted

_ASSUMED_RATE = 0.8


def sensitivity(conditions: Sequence[Condition], starts: int) -> str | None:
    """None for a study without axes. `starts` counts those of all tasks."""
    axes = Counter(condition.axis for condition in conditions if is_swept(condition))
    if not axes:
        return None
    levels, confidence = median_low(axes.values()), 1 - ALPHA / len(axes)
    drop = stats.detectable_drop(_ASSUMED_RATE, starts, levels, confidence=confidence)
    design = (
        f"With {counted(starts, 'start')} and {len(axes)} {'axes' if len(axes) > 1 else 'axis'}"
    )
    if drop is None:
        return (
            f"{design}, even a drop from {percent(_ASSUMED_RATE)} to 0% may be missed. Add trials."
        )
    partial = any(condition.tasks for condition in conditions)
    return (
        f"{design}, a mean drop of {100 * drop:.0f} points from {percent(_ASSUMED_RATE)} is found "
        "four times in five. A smaller one may be missed."
        + " An axis that runs on only some tasks has fewer starts."
        * partial
    )
