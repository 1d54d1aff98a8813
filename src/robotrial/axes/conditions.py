"""From an axis and its levels to conditions."""

from __future__ import annotations

from collections.abc import Sequence
from math import isfinite

from robotrial.core.axes import label
from robotrial.core.errors import InputError, unknown
from robotrial.core.perturbation import Aspect, Axis, Level
from robotrial.core.trial import Change, Condition

_CHANGES: dict[Aspect, Change] = {
    "start": "scene",
    "physics": "scene",
    "images": "observation",
    "instruction": "observation",
    "state": "observation",
    "actions": "action",
    "goal": "success_rule",
    "policy": "policy_mode",
}
_FELT = {"start", "physics", "actions", "goal"}


def conditions_on(axis: Axis, levels: Sequence[Level] | None = None) -> list[Condition]:
    """One for each level, the mildest first."""
    changes = {_CHANGES[aspect] for aspect in axis.declared}
    if axis.env_args:  # another build, whose starts need not have the nominal fingerprints
        changes.add("scene")
    return [
        Condition(
            name=f"{axis.name} {label(level, axis.unit)}",
            axis=axis.name,
            level=level,
            unit=axis.unit,
            changes=tuple(sorted(changes)),
            family=axis.family,
            probe=axis.probe,
            nominal_level=axis.nominal,
            controlled=bool(_FELT.intersection(axis.declared)),
        )
        for level in _checked(axis, axis.levels if levels is None else levels)
    ]


def crossed(parts: Sequence[Condition]) -> Condition:
    return Condition(
        name=" + ".join(part.name for part in parts),
        axis=" × ".join(str(part.axis) for part in parts),
        level=" + ".join(label(part.level, part.unit) for part in parts),
        changes=tuple(sorted({change for part in parts for change in part.changes})),
        probe=any(part.probe for part in parts),
        parts=tuple(parts),
        controlled=any(part.controlled for part in parts),
    )


def _checked(axis: Axis, levels: Sequence[Level]) -> list[Level]:
    names = [level for level in (*axis.levels, *axis.choices) if isinstance(level, str)]
    checked: list[Level]
    if names:
        checked = [label(level, None) for level in levels]
        for level in checked:
            if level not in names:
                raise unknown(f"level of {axis.name}:", str(level), names)
        checked.sort(key=lambda level: names.index(str(level)))
    else:
        checked = [*_by_severity(axis, [_number(axis, level) for level in levels])]
    if len({label(level, None) for level in checked}) < len(checked):
        raise InputError(f"The axis {axis.name!r} has a level twice.")
    return checked


def _number(axis: Axis, level: Level) -> float:
    low, high = axis.limits
    try:
        number = float(level)
    except (TypeError, ValueError):
        number = float("nan")
    if not (isfinite(number) and low <= number <= high and (number % 1 == 0 or not axis.whole)):
        span = f" from {low:g}" if isfinite(low) else ""
        span += f" to {high:g}" if isfinite(high) else ""
        kind = "whole number" if axis.whole else "number"
        unit = f", in {axis.unit}" if axis.unit and axis.unit != "×" else ""
        raise InputError(f"A level of {axis.name} is a {kind}{span}{unit}, not {level!r}.")
    if number == axis.nominal:
        raise InputError(f"{axis.name} {number:g} is the nominal condition, which always runs.")
    return number


def _by_severity(axis: Axis, numbers: list[float]) -> list[float]:
    nominal = axis.nominal
    if nominal is None or not numbers:
        return numbers
    if min(numbers) < nominal < max(numbers):
        raise InputError(
            f"The levels of {axis.name} lie on both sides of {nominal:g}, so they would not "
            "make a curve. Run each side in a study of its own."
        )
    return sorted(numbers, key=lambda number: abs(number - nominal))
