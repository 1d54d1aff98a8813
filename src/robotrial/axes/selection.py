"""From a study's `axes` to the conditions that are then checked."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import prod

from robotrial.axes.catalogue import NEED_SUPPORT
from robotrial.axes.conditions import conditions_on, crossed
from robotrial.core.axes import AxisEntry
from robotrial.core.errors import InputError, unknown
from robotrial.core.perturbation import FAMILIES, Axis, Level
from robotrial.core.trial import Condition

MOST_CONDITIONS = 2000
NOT_OFFERED = "the environment does not provide it"


@dataclass
class Selection:
    """What a study asks for, before anything shows whether the environment can give it."""

    conditions: list[Condition] = field(default_factory=list)
    requests: dict[str, list[str]] = field(default_factory=dict)
    """From each axis, family, pair or "all" to its axes, of which at least one must run."""
    absent: dict[str, str] = field(default_factory=dict)
    """The axes that have no condition, and why."""
    descriptions: dict[str, tuple[str | None, str]] = field(default_factory=dict)
    """Each axis and pair, with its family and what it changes."""

    def is_named(self, axis: str | None) -> bool:
        """Whether it was asked for by itself, rather than as one of a family."""
        return self.requests.get(axis or "") == [axis]


def select(
    entries: Sequence[AxisEntry], axes: Mapping[str, Axis], name_of: Callable[[object], str]
) -> Selection:
    selection = Selection()
    levels: dict[str, Sequence[Level]] = {}
    crosses = []
    for entry in entries:
        asked = [(name_of(source), own) for source, own in entry.factors()]
        _check_entry(entry, [name for name, _ in asked])
        for name, own in asked:
            members = selection.requests[name] = _members(name, axes)
            if own is not None and entry.levels is not None:
                raise InputError(f"The levels of {name} are given twice.")
            if (given := entry.levels if own is None else own) is not None:
                _set_levels(levels, name, members, given)
        if len(asked) > 1:
            crosses.append([name for name, _ in asked])
    singles: dict[str, list[Condition]] = {}
    for name in dict.fromkeys(name for names in selection.requests.values() for name in names):
        singles[name] = conditions_on(axes[name], levels.get(name)) if name in axes else []
        if name in axes and not singles[name] and axes[name].required == ("policy",):
            raise InputError(f"The axis {name} needs levels, as in {name}=1,2,4.")
        if not singles[name]:
            selection.absent[name] = "it has no level here" if name in axes else NOT_OFFERED
        selection.conditions += singles[name]
        about = axes[name].about if name in axes else ""
        selection.descriptions[name] = _family_of(name, axes), about
    for names in crosses:
        _cross(selection, names, singles)
    return selection


def _family_of(name: str, axes: Mapping[str, Axis]) -> str | None:
    if name in axes:
        return axes[name].family
    return next((family for family, names in NEED_SUPPORT.items() if name in names), None)


def _members(name: str, axes: Mapping[str, Axis]) -> list[str]:
    known = list(dict.fromkeys([*axes, *(n for names in NEED_SUPPORT.values() for n in names)]))
    if name in known:
        return [name]
    if name in FAMILIES:
        return [each for each in known if _family_of(each, axes) == name]
    if name == "all":
        order = (*FAMILIES, None)
        known.sort(key=lambda each: order.index(_family_of(each, axes)))
        return [each for each in known if each not in axes or axes[each].required != ("policy",)]
    raise unknown("axis", name, ["all", *FAMILIES, *axes])


def _check_entry(entry: AxisEntry, names: list[str]) -> None:
    text = "*".join(names)
    if not names or len(set(names)) < len(names):
        raise InputError(f"{text!r} must name different axes.")
    if len(names) > 2 and not entry.all_at_once:
        raise InputError(
            f"{text} changes {len(names)} things at once, so a drop could be due to any of them. "
            f"Cross two, or write in a study: {{axis: {text}, all_at_once: true}}."
        )
    if len(names) <= 2 and entry.all_at_once:
        raise InputError(f"`all_at_once` is for three axes or more, which {text} is not.")
    if len(names) > 1 and entry.levels is not None:
        raise InputError(f"Give the levels of {text} axis by axis, as in blur=1,2*noise=20.")


def _set_levels(
    levels: dict[str, Sequence[Level]], name: str, members: list[str], given: Sequence[Level]
) -> None:
    if members != [name]:
        raise InputError(f"Levels belong to one axis, and {name} holds {', '.join(members)}.")
    if not 0 < len(given) <= MOST_CONDITIONS:
        raise InputError(f"The axis {name} needs from 1 to {MOST_CONDITIONS} levels.")
    if tuple(levels.setdefault(name, given)) != tuple(given):
        raise InputError(f"The levels of {name} are given twice. Give them once, for every use.")


def _cross(selection: Selection, names: list[str], singles: dict[str, list[Condition]]) -> None:
    """Every level with every level. A family stands for each of its axes in turn."""
    groups = [selection.requests[name] for name in names]
    count = prod(sum(len(singles[axis]) for axis in group) for group in groups)
    if len(selection.conditions) + count > MOST_CONDITIONS:
        raise InputError(
            f"{'*'.join(names)} makes {count:,} conditions; the limit is {MOST_CONDITIONS:,}."
        )
    made = {frozenset(p.axis for p in each.parts): each.axis for each in selection.conditions}
    found = selection.requests[" × ".join(names)] = []
    for axes in product(*groups):
        if len(set(axes)) < len(axes):
            continue
        if frozenset(axes) not in made:
            made[frozenset(axes)] = " × ".join(axes)
            selection.descriptions[" × ".join(axes)] = None, ""
            grid = product(*(enumerate(singles[axis]) for axis in axes))
            for point in sorted(grid, key=lambda point: sum(rank for rank, _ in point)):
                selection.conditions.append(crossed([part for _, part in point]))
        found.append(str(made[frozenset(axes)]))
