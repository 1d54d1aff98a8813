"""The true state of the table at one step: what the verdict and privileged policies read."""

from __future__ import annotations

from math import hypot
from typing import NamedTuple

Contacts = frozenset[tuple[str, str]]


class Pose(NamedTuple):
    x: float
    y: float
    z: float
    yaw: float

    def across(self, other: Pose) -> float:
        """The distance to another pose, seen from above."""
        return hypot(self.x - other.x, self.y - other.y)


class ThingState(NamedTuple):
    name: str
    kind: str
    size: float
    pose: Pose
    """Of its centre; for a drawer, of its knob."""
    travel: float
    """How far a block is above its resting height, or a drawer is open."""
    still: bool


class Snapshot(NamedTuple):
    """Immutable. `target`, `destination` and `held` are indices into `things`."""

    hand: Pose
    aim: Pose
    """Where the actions so far have told the hand to be."""
    opening: float
    things: tuple[ThingState, ...]
    target: int
    destination: int
    """For a drawer, the target itself."""
    held: int | None
    """What is squeezed between both fingers."""
    contacts: Contacts
    """Pairs of names in sorted order: things, "table", "palm", "left finger", "right finger"."""
    touched: Contacts
    """The same for every contact during the last step, however brief."""
    skill: str
    """The kind of goal: "place", "push", "stack" or "open"."""
    stride: float
    """The metres, and `turn` the radians, that an action of 1 stands for."""
    turn: float
    settled: tuple[int, ...] = ()
    """Where several things are asked for: those that have been dealt with."""

    def touching(self, one: str, other: str) -> bool:
        return (one, other) in self.contacts or (other, one) in self.contacts

    def rivals(self, index: int) -> list[int]:
        """The things of this one's kind that are neither the target nor the destination."""
        return [
            other
            for other, thing in enumerate(self.things)
            if thing.kind == self.things[index].kind
            and other not in (self.target, self.destination)
        ]


FINGERS = ("left finger", "right finger")
HAND = ("palm", *FINGERS)
