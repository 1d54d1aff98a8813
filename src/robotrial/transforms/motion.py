"""Between a policy that gives changes and an environment that takes targets, and the reverse."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from robotrial.core.errors import InputError
from robotrial.core.spec import Array, Part, Spec
from robotrial.transforms import quaternions
from robotrial.transforms.base import Transform, find_part, with_action_parts
from robotrial.transforms.rotation import (
    check_radians,
    check_scale,
    convention_of,
    policy_quaternion,
    rewritten,
)


def _check_mode(part: Part, mode: str) -> None:
    if part.mode != mode:
        raise InputError(
            f"This is for an action that the environment takes as {mode}, "
            f"but the mode of {part.name!r} in its Spec is {part.mode}."
        )


def _check_measures(reading: Part, part: Part) -> None:
    if part.rotation:
        check_radians(reading)
    elif reading.rotation or reading.size != part.size:
        raise InputError(
            f"The state's {reading.name!r} ({reading.rotation or f'{reading.size} numbers'}) "
            f"cannot measure the action's {part.name!r} ({part.size} numbers)."
        )


def _orientation(state: Array, reading: Part, place: slice) -> Array:
    return quaternions.to_quaternion(state[place], convention_of(reading))


class Delta(Transform):
    """The policy gives changes from the measured state, and the environment takes targets."""

    reads_state = True

    parts: list[str] = Field(min_length=1)
    since: Literal["call", "step"]
    """From the state that the policy was shown, or from the state before each step."""

    def spec(self, spec: Spec) -> Spec:
        parts = [find_part(spec, "action", name)[0] for name in self.parts]
        for part in parts:
            _check_mode(part, "absolute")
            if part.measured_by is None:
                raise InputError(
                    f"No part of the state measures {part.name!r}. Declare `measured_by` in the "
                    "environment's Spec, and put `delta` before any transform of the state."
                )
            reading, _ = find_part(spec, "state", part.measured_by)
            _check_measures(reading, part)
            if part.rotation:
                check_radians(part)
            elif None not in (reading.unit, part.unit) and reading.unit != part.unit:
                raise InputError(f"{part.name!r} is in {part.unit}, its state in {reading.unit}.")
        changed = [replace(part, mode="delta", measured_by=None) for part in parts]
        return with_action_parts(spec, changed)

    def action(self, action: Array, spec: Spec, state: Array, state_at_call: Array) -> Array:
        origin = state_at_call if self.since == "call" else state
        mapped = action.astype(np.float64)
        for name in self.parts:
            part, place = find_part(spec, "action", name)
            reading, read_at = find_part(spec, "state", part.measured_by or "")
            if part.rotation:
                change = policy_quaternion(action[place], part.rotation)
                target = quaternions.compose(change, _orientation(origin, reading, read_at))
                mapped[place] = quaternions.from_quaternion(target, part.rotation)
            else:
                mapped[place] = action[place] + origin[read_at]
        return mapped


class Absolute(Transform):
    """The policy gives a target, and the environment takes the change that leads to it."""

    reads_state = True

    part: str
    measured_by: str
    """The part of the state that reads the same quantity."""
    scale: float | None = Field(None, gt=0)
    """How far an action of 1 asks to move, in the state's unit or in radians."""

    def spec(self, spec: Spec) -> Spec:
        part, _ = find_part(spec, "action", self.part)
        reading, _ = find_part(spec, "state", self.measured_by)
        _check_mode(part, "delta")
        _check_measures(reading, part)
        if part.rotation:
            check_scale(part, self.scale)
        elif self.scale is None and (part.unit is None or part.unit != reading.unit):
            raise InputError(
                f"The unit of {part.name!r} is {part.unit!r}, and that of {reading.name!r} is "
                f"{reading.unit!r}. Give `scale`: how far an action of 1 asks to move."
            )
        target = (
            rewritten(part, part.rotation) if part.rotation else replace(part, unit=reading.unit)
        )
        return with_action_parts(spec, [replace(target, mode="absolute", measured_by=reading.name)])

    def action(self, action: Array, spec: Spec, state: Array, state_at_call: Array) -> Array:
        part, place = find_part(spec, "action", self.part)
        reading, read_at = find_part(spec, "state", self.measured_by)
        if part.rotation:
            back = quaternions.inverse(_orientation(state, reading, read_at))
            turn = quaternions.compose(policy_quaternion(action[place], part.rotation), back)
            change = quaternions.from_quaternion(quaternions.shortest(turn), part.rotation)
        else:
            change = action[place] - state[read_at]
        mapped = action.astype(np.float64)
        mapped[place] = change / (self.scale or 1)
        return mapped
