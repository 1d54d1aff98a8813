"""Axes of generalisation: as a study asks for them, and what checking their levels found."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import field_validator, model_validator

from robotrial.core.errors import InputError
from robotrial.core.fields import as_list
from robotrial.core.perturbation import Axis
from robotrial.core.records import Record

_JOINED_UNITS = ("×", "°", "%")


def label(level: float | str | None, unit: str | None = None) -> str:
    """A level as it is written, such as "5 cm"."""
    if isinstance(level, str):
        return level
    return f"{level:g}{'' if unit in (None, *_JOINED_UNITS) else ' '}{unit or ''}"


class AxisEntry(Record):
    """One item of a study's `axes`."""

    axis: Any
    """An axis, a family, "all", a crossed pair "A*B", FILE.py:NAME, or a live axis."""
    levels: tuple[float | str, ...] | None = None
    args: dict[str, Any] = {}
    """For a function of the user's that makes an axis."""
    all_at_once: bool = False
    """Allows "A*B*C", whose effect cannot be attributed to any one of them."""

    def factors(self) -> list[tuple[str | Axis, tuple[str, ...] | None]]:
        """What it crosses, each with the levels written after it, as in "blur=1,2*noise"."""
        given = re.split("[*×]", self.axis) if isinstance(self.axis, str) else self.axis
        found: list[tuple[str | Axis, tuple[str, ...] | None]] = []
        for factor in given if isinstance(given, list | tuple) else [given]:
            if not isinstance(factor, str | Axis):
                raise InputError(f"An axis is a name or a robotrial.Axis, not {factor!r}.")
            if isinstance(factor, Axis):
                found.append((factor, None))
            elif "=" in factor.rpartition(":")[2]:  # before a colon, it is part of a path
                name, _, levels = factor.rpartition("=")
                found.append((name.strip(), tuple(each.strip() for each in levels.split(","))))
            else:
                found.append((factor.strip(), None))
        return found

    def relocated(self, place: Callable[[str], str]) -> AxisEntry:
        """With each name, such as FILE.py:NAME, put through `place`."""
        factors = [
            place(source) + (f"={','.join(levels)}" if levels else "")
            if isinstance(source, str)
            else source
            for source, levels in self.factors()
        ]
        texts = [each for each in factors if isinstance(each, str)]
        return self.model_copy(update={"axis": "*".join(texts) if texts == factors else factors})

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, value: object) -> object:
        return value if isinstance(value, Mapping | cls) else {"axis": value}

    @field_validator("levels", mode="before")
    @classmethod
    def _keep_words(cls, value: object) -> object:
        levels: Any = as_list(value)
        if levels is None:
            return None
        # YAML reads the level `true` as a truth value, which would then pass for 1.
        return [str(level).lower() if isinstance(level, bool) else level for level in levels]


class LevelCheck(Record):
    """The manipulation check of one condition on one task."""

    condition: str
    task: str
    left_out: str | None = None
    """Why it does not run on this task. None if it passed."""
    changed: dict[str, str] = {}
    """Each aspect that differed from nominal, and by how much."""
    unchanged: tuple[str, ...] = ()
    undone: bool | None = None
    """The nominal start was as before once the axis had been applied and taken back."""
    unstable: bool = False
    """The physics blew up under actions that it takes in the nominal condition."""
    signature: str | None = None
    """A hash of all that was observed."""


class InputCheck(Record):
    """Whether a condition showed in the very observation that a policy is given."""

    condition: str
    policy: str
    task: str
    changed: tuple[str, ...]
    """The inputs that differed, under the policy's names. Empty if it takes none that does."""
    lost: tuple[str, ...] = ()
    """The cameras that it takes and that changed, when its mapping removed every change."""


class AxisChecks(Record):
    """What a run folder keeps of the checks before its first trial."""

    levels: tuple[LevelCheck, ...]
    inputs: tuple[InputCheck, ...] = ()


class AxisSupport(Record):
    """What one environment can do with one axis."""

    name: str
    family: str | None
    about: str
    unit: str | None = None
    nominal: float | None = None
    levels: tuple[float | str, ...] = ()
    """Those that passed their check on at least one task."""
    tasks: tuple[str, ...] = ()
    left_out: str | None = None
    """Why it cannot be varied, on the tasks that are not in `tasks`."""


class AxisList(Record):
    """What `robotrial axes` finds."""

    environment: str
    tasks: tuple[str, ...]
    """Those that were checked."""
    axes: tuple[AxisSupport, ...]
    checks: tuple[LevelCheck, ...]
