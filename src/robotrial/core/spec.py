"""What the numbers in a state or an action mean. Whatever is not declared is unknown."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from robotrial.core.errors import InputError, unknown
from robotrial.core.words import counted

Array = NDArray[Any]
Image = NDArray[np.uint8]
"""Height × width × 3, RGB, top row first."""

Rotation = Literal["axis_angle", "euler_xyz", "quat_wxyz", "quat_xyzw", "rot6d"]


@dataclass(frozen=True)
class Part:
    """A named run of dimensions, such as the hand's position or the gripper."""

    name: str
    size: int = 1
    unit: str | None = None
    mode: Literal["delta", "absolute"] | None = None
    rotation: Rotation | None = None
    gripper: Literal["high_closes", "high_opens"] | None = None
    measured_by: str | None = None
    """For an absolute action: the part of the state that reads the same quantity."""


@dataclass(frozen=True)
class Layout:
    """A vector's length and, where known, its parts in order and its bounds."""

    size: int
    parts: tuple[Part, ...] = ()
    low: tuple[float, ...] | None = None
    high: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        covered = sum(part.size for part in self.parts)
        if self.parts and covered != self.size:
            raise InputError(f"A layout of size {self.size} has parts that add up to {covered}.")
        for bound in (self.low, self.high):
            if bound is not None and len(bound) != self.size:
                raise InputError(f"A layout of size {self.size} has {len(bound)} bounds.")

    @classmethod
    def of(cls, *parts: Part, limit: float | None = None) -> Layout:
        """The parts end to end, each dimension within ±`limit` if that is given."""
        size = sum(part.size for part in parts)
        if limit is None:
            return cls(size, parts)
        return cls(size, parts, (-limit,) * size, (limit,) * size)

    def slices(self) -> Iterator[tuple[Part, slice]]:
        """Each part with its place in the vector."""
        begin = 0
        for part in self.parts:
            yield part, slice(begin, begin + part.size)
            begin += part.size

    def slice_of(self, name: str) -> slice:
        """Where the named part lies in the vector."""
        for part, place in self.slices():
            if part.name == name:
                return place
        raise unknown("part", name, (part.name for part in self.parts))

    def owners(self) -> list[Part]:
        """The part of each dimension. Empty if none is declared."""
        return [part for part in self.parts for _ in range(part.size)]

    def in_words(self) -> str:
        """Such as "4 numbers (position: 3, gripper: 1)"."""
        parts = ", ".join(f"{part.name}: {part.size}" for part in self.parts)
        return counted(self.size, "number") + f" ({parts})" * bool(parts)

    def labels(self) -> list[str]:
        """One label a dimension."""
        return [
            part.name if part.size == 1 else f"{part.name}[{index}]"
            for part in self.parts
            for index in range(part.size)
        ] or [f"[{index}]" for index in range(self.size)]


@dataclass(frozen=True)
class Spec:
    """What an environment offers, or what a policy expects."""

    action: Layout | None = None
    state: Layout | None = None
    cameras: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """Name to (height, width). Videos use the first."""
    control_hz: float | None = None
    hold: tuple[float, ...] | None = None
    """The action that holds still just after a reset; see `hold_action`."""

    def hold_action(self, state: Array, last: Array | None) -> Array:
        """The action that keeps the robot where it is, given the last one executed.

        Deltas stop, while grippers and absolute targets stay as they were. Before any action, an
        absolute target is the measured position.
        """
        if self.hold is None or self.action is None:
            raise InputError(
                "The environment does not say which action holds still, which `idle` and delays "
                "need. Set `hold` in its Spec, or for Gymnasium pass --env-arg 'hold=[0, …]'."
            )
        action = np.array(self.hold, dtype=np.float64)
        for part, place in self.action.slices():
            if last is not None and (part.gripper or part.mode == "absolute"):
                action[place] = last[place]
            elif part.measured_by and self.state is not None:
                action[place] = state[self.state.slice_of(part.measured_by)]
        return action
