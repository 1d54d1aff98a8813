"""The declared limits on a robot's motion, and the action that holds it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from robotrial.core.errors import InputError, unknown
from robotrial.core.real import Limit
from robotrial.core.spec import Array, Part, Spec


@dataclass(frozen=True)
class _Bounds:
    part: Part
    place: slice
    measured: slice | None
    """Where the state holds this part's position."""
    same_unit: bool
    low: Array
    high: Array
    step: Array

    def clip(self, asked: Array, state: Array, held: Array) -> Array:
        here = held if self.measured is None else state[self.measured]
        if self.part.mode == "absolute":
            # The step comes last: an arm outside its range walks back, and does not leap.
            inside = np.clip(asked, self.low, self.high)
            return np.asarray(np.clip(inside, here - self.step, here + self.step))
        if self.measured is None:
            return np.clip(asked, -self.step, self.step)
        room = np.maximum([here - self.low, self.high - here], 0.0)
        if not self.same_unit:  # all that can be told is whether the limit has been reached
            room = np.where(room > 0, np.inf, 0.0)
        down, up = np.minimum(room, self.step)
        return np.asarray(np.clip(asked, -down, up))


class Envelope:
    """Refuses a robot unless every part of its action has limits, and a way to hold still."""

    def __init__(self, spec: Spec, limits: Mapping[str, Limit]) -> None:
        if spec.action is None or spec.state is None or not spec.action.parts:
            raise InputError(
                "A real robot's Spec must name the parts of its action and of its state, as in "
                "Layout.of(Part('joints', 6, 'deg', 'absolute')): limits are set by part."
            )
        names = [part.name for part in spec.action.parts]
        for name in limits:
            if name not in names:
                raise unknown("part under `real.limits`:", name, names)
        if lacking := [name for name in names if name not in limits]:
            raise InputError(
                f"Nothing moves without limits, and `real.limits` lacks {', '.join(lacking)}. "
                f"Give each its range and largest step, as in `{lacking[0]}: "
                "{low: -90, high: 90, step: 5}`."
            )
        self._bounds = [_bounds(spec, *each, limits[each[0].name]) for each in spec.action.slices()]
        self._rest = np.array(spec.hold or np.zeros(spec.action.size), dtype=np.float64)

    def hold(self, state: Array, last: Array | None) -> Array:
        """The measured position, no motion under deltas, and the gripper as it was last told."""
        action = self._rest.copy()
        for each in self._bounds:
            if each.part.mode == "delta":
                action[each.place] = 0.0
            elif each.part.gripper and last is not None:
                action[each.place] = last[each.place]  # or it would loosen its grip
            elif each.measured is not None:
                action[each.place] = state[each.measured]
        return action

    def clip(self, action: Array, state: Array, last: Array | None) -> Array:
        held = self.hold(state, last)
        return np.concatenate([b.clip(action[b.place], state, held[b.place]) for b in self._bounds])

    def pose(self, declared: Mapping[str, tuple[float, ...]]) -> Array:
        """`real.home` as an action."""
        placed = {b.part.name: b for b in self._bounds if b.part.mode == "absolute"}
        if set(declared) != set(placed):
            raise InputError(
                "Every trial must begin from one pose, and an arm that holds cannot be put there "
                f"by hand. Under `real.home`, give a position for each of {', '.join(placed)}."
            )
        action = np.zeros(len(self._rest))
        for name, each in placed.items():
            action[each.place] = pose = _numbers(declared[name], each.part, "home")
            if (pose < each.low).any() or (pose > each.high).any():
                raise InputError(f"`real.home` puts {name} outside its limits.")
        return action

    def toward(self, pose: Array, last: Array, pace: float) -> Array:
        """The next action on the way from `last` to `pose`, at this share of the largest step."""
        step = pace * np.concatenate([each.step for each in self._bounds])
        return np.asarray(np.clip(pose, last - step, last + step))


def _bounds(spec: Spec, part: Part, place: slice, limit: Limit) -> _Bounds:
    if part.mode is None:
        raise InputError(f"The Spec must say whether {part.name} is 'delta' or 'absolute'.")
    measured, same_unit = _reading(spec, part)
    if measured is None and part.mode == "absolute" and not (part.gripper and spec.hold):
        raise InputError(
            f"Holding {part.name} needs its measured position. Name the part of the state that "
            "reads it in `measured_by` or, for a gripper, give the Spec a `hold`."
        )
    step = _numbers(limit.step, part, "limits")
    if measured is None and part.mode == "delta":
        if limit.low is not None or limit.high is not None:
            raise InputError(
                f"The state does not hold the position of {part.name}, so its range cannot be "
                "kept. Name that part in `measured_by`, or declare `low: null, high: null`."
            )
        return _Bounds(part, place, None, False, -step, step, step)
    if limit.low is None or limit.high is None:
        raise InputError(f"`real.limits` needs numbers for the `low` and `high` of {part.name}.")
    low, high = (_numbers(end, part, "limits") for end in (limit.low, limit.high))
    if (low > high).any():
        raise InputError(f"In `real.limits`, the `low` of {part.name} is above its `high`.")
    return _Bounds(part, place, measured, same_unit, low, high, step)


def _reading(spec: Spec, part: Part) -> tuple[slice | None, bool]:
    """The part of the state named by `measured_by`, or else one of the same name that fits."""
    assert spec.state is not None
    for twin, place in spec.state.slices():
        if twin.name != (part.measured_by or part.name) or twin.size != part.size:
            continue
        alike = (twin.unit, twin.rotation) == (part.unit, part.rotation)
        if part.mode == "delta":
            return place, alike and part.unit is not None
        if alike or part.measured_by:
            return place, True
    return None, False


def _numbers(values: tuple[float, ...], part: Part, key: str) -> Array:
    if len(values) not in (1, part.size):
        raise InputError(f"`real.{key}` gives {part.name} {len(values)} numbers, not {part.size}.")
    return np.broadcast_to(np.array(values, dtype=np.float64), part.size)
