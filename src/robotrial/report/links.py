"""Where a figure leads on the page: to the trials that it rests on, or to a table.

These only describe. `report.behind` turns them into addresses.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from robotrial.core.seeds import digest
from robotrial.core.summary import Comparison, Summary
from robotrial.core.trial import NOMINAL


@dataclass(frozen=True)
class Pair:
    """Two sides of a difference, each a (policy, condition), less any trial with no partner."""

    baseline: tuple[str, str]
    candidate: tuple[str, str]
    solved_only_by: str | None = None
    """Keeps the starts on which this policy succeeded and the other failed."""


@dataclass(frozen=True)
class Level:
    """A policy under a condition, less the starts that the expert lost there."""

    policy: str
    condition: str
    with_control: bool = False


@dataclass(frozen=True)
class Axis:
    """What a policy's test of an axis, or of the interaction of two, rests on."""

    policy: str
    axis: str
    part: Literal["test", "control", "interaction"] = "test"


@dataclass(frozen=True)
class Attempts:
    """A policy's trials at the console that had such an attempt, voided ones too."""

    source: str
    policy: str
    having: Literal["any", "intervention", "collision", "help", "void", "correction"] = "any"
    ended_by: str | None = None


@dataclass(frozen=True)
class Reviewed:
    """The trials that a second scorer watched."""

    source: str
    scorer: str


@dataclass(frozen=True)
class Spell:
    """Of the trials at the console in the order of their starts, those from `begin` to `end`."""

    source: str
    begin: int
    end: int


@dataclass(frozen=True)
class Numbered:
    """Trials of one source, by number."""

    source: str
    trials: tuple[int, ...]


@dataclass(frozen=True)
class Alias:
    """A policy that another layer knows by its own name. It leads nowhere unless just one policy
    of that name has this `rate`, since trials may have been added or left out of the report."""

    name: str
    rate: float | None = None
    condition: str = NOMINAL.name
    control: str | None = None
    """The condition that a difference is taken from."""
    within: Path | None = None
    """A folder inside its run."""
    layer: str | None = None


Basis = Pair | Level | Axis | Attempts | Reviewed | Spell | Numbered | Alias


@dataclass(frozen=True)
class Trials:
    """The trials of the `basis`, or of the whole report, that pass the list's `filters`."""

    basis: Basis | None = None
    filters: tuple[tuple[str, str], ...] = ()

    def where(self, **filters: str | int) -> Trials:
        merged = dict(self.filters) | {name: str(value) for name, value in filters.items()}
        return replace(self, filters=tuple(merged.items()))


@dataclass(frozen=True)
class Place:
    """The table whose `place` this is."""

    anchor: str


Link = Trials | Place


def place(kind: str, *names: object) -> Place:
    """The same for the same names, whatever characters they hold."""
    return Place(f"{kind}-{digest(*map(str, names))[:8]}")


def scored(policy: str, condition: str = NOMINAL.name) -> Trials:
    """The trials that a rate counts."""
    return Trials().where(policy=policy, condition=condition, outcome="scored")


def compared(found: Comparison, solved_only_by: str | None = None) -> Trials:
    """The trials that a comparison counts."""
    sides = ((policy, found.condition) for policy in (found.baseline, found.candidate))
    return Trials(Pair(next(sides), next(sides), solved_only_by))


def claimed(summary: Summary, policies: tuple[str, ...]) -> Trials | None:
    """The trials behind a sentence about one policy, or about a baseline and a candidate."""
    results = (scored(r.policy, r.condition) for r in summary.results if (r.policy,) == policies)
    pairs = (compared(c) for c in summary.comparisons if (c.baseline, c.candidate) == policies)
    return next(pairs, None) or next(results, None)


def disputed(summary: Summary, policies: tuple[str, ...], kind: str) -> Trials | None:
    """The trials on both sides of a disagreement between layers, or between conditions."""
    # A policy that ran both in simulation and on the robot has its source after its name.
    names = dict.fromkeys(result.policy for result in summary.results)
    found = [[n for n in names if n == own or n.startswith(f"{own} (")] for own in policies]
    if not all(found):
        return None
    filters = [*(("policy", name) for each in found for name in each), ("outcome", "scored")]
    if kind != "ranking_reverses_under_condition":
        filters.append(("condition", NOMINAL.name))
    return Trials(filters=tuple(filters))
