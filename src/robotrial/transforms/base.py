"""What a transform is, and the look-ups in a spec that several of them share."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar, Literal

from pydantic import ConfigDict

from robotrial.core.errors import InputError, unknown
from robotrial.core.policy import Observation
from robotrial.core.records import Record
from robotrial.core.spec import Array, Layout, Part, Spec

Side = Literal["state", "action"]


class Transform(Record):
    """One step from the environment toward the policy. Its fields are its options in a study.

    Observations pass through it toward the policy, and actions back. Each method is given the
    spec on the environment's side, and changes none of its arguments.
    """

    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    shorthand: ClassVar[str | None] = None
    """The option that a bare value stands for, as in `resize: 224`."""
    reads_state: ClassVar[bool] = False
    """Whether `action` looks at the states."""

    def spec(self, spec: Spec) -> Spec:
        """The spec on the policy's side. Raises `InputError` if this one does not fit."""
        raise NotImplementedError

    def source_camera(self, name: str) -> str:
        """The camera behind the one that has this name on the policy's side."""
        return name

    def pictures(self, observation: Observation, spec: Spec) -> Observation:
        """With the images, depth and calibration on the policy's side."""
        return observation

    def state(self, state: Array, spec: Spec) -> Array:
        """The state on the policy's side."""
        return state

    def action(self, action: Array, spec: Spec, state: Array, state_at_call: Array) -> Array:
        """The action on the environment's side, which is also the side of the states."""
        return action


def layout_of(spec: Spec, side: Side) -> Layout:
    """The layout of the state or the action, which must have named parts."""
    layout = spec.state if side == "state" else spec.action
    if layout is None or not layout.parts:
        raise InputError(f"The environment names no parts of its {side}. Declare them in its Spec.")
    return layout


def find_part(spec: Spec, side: Side, name: str) -> tuple[Part, slice]:
    """The named part and its place."""
    layout = layout_of(spec, side)
    for part, place in layout.slices():
        if part.name == name:
            return part, place
    raise unknown(f"{side} part", name, (part.name for part in layout.parts))


def parts_with(
    spec: Spec, side: Side, trait: Literal["rotation", "gripper"], name: str | None
) -> list[tuple[Part, slice]]:
    """The named part, or else every part that declares `trait`."""
    among = list(layout_of(spec, side).slices()) if name is None else [find_part(spec, side, name)]
    found = [(part, place) for part, place in among if getattr(part, trait)]
    if not found:
        names = ", ".join(part.name for part, _ in among)
        raise InputError(f"The environment's Spec declares no `{trait}` for the {side}'s {names}.")
    return found


def with_action_parts(spec: Spec, changed: list[Part]) -> Spec:
    """With those parts in place of their namesakes. The bounds and `hold` no longer apply."""
    return replace(spec, action=with_parts(layout_of(spec, "action"), changed), hold=None)


def with_parts(layout: Layout, changed: list[Part]) -> Layout:
    """With those parts in place of their namesakes, and no bounds."""
    by_name = {part.name: part for part in changed}
    return Layout.of(*(by_name.get(part.name, part) for part in layout.parts))


def with_state(spec: Spec, state: Layout) -> Spec:
    """With another state, forgetting that an action is measured by a part that has changed."""
    if spec.action is None:
        return replace(spec, state=state)
    intact = {part.name for part in state.parts if spec.state and part in spec.state.parts}
    parts = tuple(
        part if part.measured_by in intact else replace(part, measured_by=None)
        for part in spec.action.parts
    )
    hold = spec.hold if parts == spec.action.parts else None
    return replace(spec, state=state, action=replace(spec.action, parts=parts), hold=hold)
