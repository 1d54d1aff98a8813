"""Which numbers open and close the gripper."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from robotrial.core.errors import InputError
from robotrial.core.spec import Array, Part, Spec
from robotrial.transforms.base import Transform, layout_of, parts_with, with_parts


def _travel(spec: Spec, part: Part, place: slice) -> tuple[Array, Array]:
    """The environment's commands for fully open and fully closed."""
    layout = layout_of(spec, "action")
    if layout.low and layout.high:
        low, high = np.array(layout.low[place]), np.array(layout.high[place])
        if np.isfinite(high - low).all():
            return (low, high) if part.gripper == "high_closes" else (high, low)
    raise InputError(
        f"The bounds of {part.name!r} are unknown. Declare them in the environment's Spec, "
        "and put `gripper` before the transforms that change the action's other parts."
    )


class Gripper(Transform):
    """The policy's values for open and closed, which become the ends of the environment's range."""

    open: float
    closed: float
    threshold: float | None = None
    """In the policy's terms. Either side of it is fully open or closed, and it is halfway."""
    part: str | None = None
    """Default: every gripper."""

    def spec(self, spec: Spec) -> Spec:
        least, most = sorted((self.open, self.closed))
        if least == most:
            raise InputError("`open` and `closed` must differ.")
        if self.threshold is not None and not least < self.threshold < most:
            raise InputError("`threshold` must lie between `open` and `closed`.")
        layout = layout_of(spec, "action")
        low, high, changed = list(layout.low or ()), list(layout.high or ()), []
        for part, place in parts_with(spec, "action", "gripper", self.part):
            _travel(spec, part, place)
            low[place], high[place] = [least] * part.size, [most] * part.size
            rising = self.closed > self.open
            turned = replace(part, gripper="high_closes" if rising else "high_opens")
            changed.append(replace(turned, unit=None, measured_by=None))
        action = replace(with_parts(layout, changed), low=tuple(low), high=tuple(high))
        return replace(spec, action=action, hold=None)

    def action(self, action: Array, spec: Spec, state: Array, state_at_call: Array) -> Array:
        mapped = action.astype(np.float64)
        span = self.closed - self.open
        for part, place in parts_with(spec, "action", "gripper", self.part):
            if self.threshold is None:
                closing = (mapped[place] - self.open) / span
            else:
                closing = (np.sign((mapped[place] - self.threshold) * span) + 1) / 2
            opened, closed = _travel(spec, part, place)
            mapped[place] = opened + closing * (closed - opened)
        return mapped
