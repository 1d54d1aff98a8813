"""The convention in which a state or an action writes its rotations."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from pydantic import Field

from robotrial.core.errors import InputError, PolicyFault
from robotrial.core.spec import Array, Part, Rotation, Spec
from robotrial.transforms import quaternions
from robotrial.transforms.base import (
    Transform,
    layout_of,
    parts_with,
    with_action_parts,
    with_parts,
    with_state,
)


def convention_of(part: Part) -> Rotation:
    """The part's convention, which must be declared and agree with its size."""
    if part.rotation is None or quaternions.SIZES.get(part.rotation) != part.size:
        raise InputError(
            f"{part.name!r} is not a rotation: its size is {part.size}, "
            f"and its convention in the environment's Spec is {part.rotation}."
        )
    return part.rotation


def check_radians(part: Part, advice: str = "Declare its unit in the environment's Spec.") -> None:
    """Raise `InputError` unless the part is a rotation that has no angles, or has radians."""
    if convention_of(part) in quaternions.ANGULAR and part.unit != "rad":
        raise InputError(f"The unit of {part.name!r} is {part.unit!r}, not 'rad'. {advice}")


def check_scale(part: Part, scale: float | None) -> None:
    """Raise `InputError` unless an action's rotation can be put in radians with `scale`."""
    if scale is None:
        check_radians(part, "Give `scale`: the radians that an action of 1 stands for.")
    elif convention_of(part) not in quaternions.ANGULAR:
        raise InputError(f"{part.name!r} is a {part.rotation}, which takes no `scale`.")


def policy_quaternion(values: Array, convention: Rotation) -> Array:
    """The rotation that a policy gave. Numbers that describe none are the policy's fault."""
    try:
        return quaternions.to_quaternion(values, convention)
    except ValueError as error:
        raise PolicyFault(f"The action's {convention} is {values.tolist()}: {error}.") from error


def rewritten(part: Part, convention: Rotation) -> Part:
    """The part in another convention."""
    unit = "rad" if convention in quaternions.ANGULAR else None
    return replace(part, size=quaternions.SIZES[convention], rotation=convention, unit=unit)


class StateRotation(Transform):
    """Shows the policy the state's rotations in its convention."""

    shorthand = "convention"

    convention: Rotation
    part: str | None = None
    """Default: every rotation."""
    shortest: bool = False
    """Negate a quaternion whose w is negative, rather than keep the environment's sign."""

    def spec(self, spec: Spec) -> Spec:
        parts = [part for part, _ in parts_with(spec, "state", "rotation", self.part)]
        for part in parts:
            check_radians(part)
        changed = [rewritten(part, self.convention) for part in parts]
        return with_state(spec, with_parts(layout_of(spec, "state"), changed))

    def state(self, state: Array, spec: Spec) -> Array:
        pieces = []
        for part, place in layout_of(spec, "state").slices():
            values = state[place]
            if part.rotation and self.part in (None, part.name):
                turn = quaternions.to_quaternion(values, part.rotation)
                turn = quaternions.shortest(turn) if self.shortest else turn
                values = quaternions.from_quaternion(turn, self.convention)
            pieces.append(values)
        return np.concatenate(pieces, dtype=np.result_type(state, np.float32))


class ActionRotation(Transform):
    """The convention in which the policy gives the action's rotations."""

    shorthand = "convention"

    convention: Rotation
    part: str | None = None
    """Default: every rotation."""
    scale: float | None = Field(None, gt=0)
    """The radians that an action of 1 stands for in the environment."""

    def spec(self, spec: Spec) -> Spec:
        parts = [part for part, _ in parts_with(spec, "action", "rotation", self.part)]
        for part in parts:
            check_scale(part, self.scale)
        return with_action_parts(spec, [rewritten(part, self.convention) for part in parts])

    def action(self, action: Array, spec: Spec, state: Array, state_at_call: Array) -> Array:
        pieces, rest = [], action
        for part in layout_of(spec, "action").parts:
            if part.rotation and self.part in (None, part.name):
                given, rest = np.split(rest, [quaternions.SIZES[self.convention]])
                turn = policy_quaternion(given, self.convention)
                # A delta is scaled and clipped as a vector, so the long way round would differ.
                turn = turn if part.mode == "absolute" else quaternions.shortest(turn)
                values = quaternions.from_quaternion(turn, part.rotation) / (self.scale or 1)
            else:
                values, rest = np.split(rest, [part.size])
            pieces.append(values)
        return np.concatenate(pieces)
