"""What each task asks for: its stages, and the test of success. One `Goal` lasts one episode."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection
from math import dist
from typing import ClassVar

from robotrial.envs.tabletop.scenery import DRAWER_TRAVEL
from robotrial.envs.tabletop.snapshot import HAND, Snapshot, ThingState

LIFTED = 0.015
_WITHIN_REACH = 0.035
_AJAR = 0.03
_BESIDE = 0.035
_OPEN = 0.75 * DRAWER_TRAVEL


class Goal(ABC):
    skill: ClassVar[str]
    stages: ClassVar[tuple[str, ...]]
    incidents: ClassVar[tuple[str, ...]] = (
        "reached",
        "grasped",
        "missed_grasp",
        "dropped",
        "wrong_object",
        "collision",
    )
    target_kind: ClassVar[str] = "block"
    destination_kind: ClassVar[str | None] = None

    def __init__(self, start: Snapshot, spared: Collection[int] = ()) -> None:
        """`spared` are the other things that were asked for too, and so are not wrong."""
        self._start = start
        self._rivals = [
            index
            for index, thing in enumerate(start.things)
            if thing.kind == self.target_kind and index != start.target and index not in spared
        ]

    @abstractmethod
    def milestones(self, now: Snapshot) -> tuple[bool, ...]:
        """Whether each stage holds. Called once a step. The last must then last to be success."""

    @abstractmethod
    def arrived(self, thing: ThingState, now: Snapshot) -> bool:
        """Whether a thing is at the destination, or in the hand right above it."""

    def wrong_objects(self, now: Snapshot) -> list[str]:
        """The other things that are being picked up, or have been taken to the destination."""
        return [
            now.things[index].name
            for index in self._rivals
            if (now.held == index and now.things[index].travel > LIFTED)
            or (index != now.destination and self.arrived(now.things[index], now))
        ]

    def reached(self, now: Snapshot) -> bool:
        target = now.things[now.target]
        return _within_reach(target, now) or _in_touch(target, now)


class _Carry(Goal):
    def milestones(self, now: Snapshot) -> tuple[bool, ...]:
        target = now.things[now.target]
        held = now.held == now.target
        arrived = self.arrived(target, now)
        done = arrived and target.still and not _in_touch(target, now) and self._seated(now)
        return self.reached(now), held, held and target.travel > LIFTED, held and arrived, done

    @abstractmethod
    def _seated(self, now: Snapshot) -> bool:
        """Whether what the target rests on is what was asked for."""


class Place(_Carry):
    skill = "place"
    stages = ("reached", "grasped", "lifted", "carried", "placed")
    destination_kind = "bowl"

    def arrived(self, thing: ThingState, now: Snapshot) -> bool:
        bowl = now.things[now.destination]
        return thing.pose.across(bowl.pose) < bowl.size

    def _seated(self, now: Snapshot) -> bool:
        # The bowl's floor is the table's surface: a block perched on the rim does not touch it.
        supports = ("table", *(now.things[index].name for index in now.settled))
        return any(now.touching(now.things[now.target].name, name) for name in supports)


class Stack(_Carry):
    skill = "stack"
    stages = ("reached", "grasped", "lifted", "carried", "stacked")
    destination_kind = "block"

    def arrived(self, thing: ThingState, now: Snapshot) -> bool:
        base = now.things[now.destination]
        return (
            thing.pose.across(base.pose) < 1.5 * base.size and thing.pose.z > base.pose.z + LIFTED
        )

    def _seated(self, now: Snapshot) -> bool:
        top, base = now.things[now.target], now.things[now.destination]
        supports = {name for pair in now.contacts if top.name in pair for name in pair}
        return supports == {top.name, base.name} and base.still and not _in_touch(base, now)


class Push(Goal):
    """Lifting the block forfeits the episode: it was to be pushed."""

    skill = "push"
    stages = ("reached", "moved", "halfway", "pushed")
    incidents = ("reached", "wrong_object", "collision")
    destination_kind = "mat"
    _forfeited = False

    def milestones(self, now: Snapshot) -> tuple[bool, ...]:
        block, mat = now.things[now.target], now.things[now.destination]
        self._forfeited |= now.held == now.target and block.travel > LIFTED
        if self._forfeited:
            return self.reached(now), False, False, False
        left = block.pose.across(mat.pose) / self._start.things[now.target].pose.across(mat.pose)
        return self.reached(now), left < 0.9, left < 0.5, block.still and self.arrived(block, now)

    def arrived(self, thing: ThingState, now: Snapshot) -> bool:
        mat = now.things[now.destination]
        return thing.pose.across(mat.pose) < mat.size - thing.size and thing.travel < LIFTED


class PushUpTo(Push):
    """One block up to another."""

    destination_kind = "block"

    def arrived(self, thing: ThingState, now: Snapshot) -> bool:
        other = now.things[now.destination]
        gap = thing.pose.across(other.pose) - thing.size - other.size
        return gap < _BESIDE and thing.travel < LIFTED


class Open(Goal):
    """It must be pulled by its knob: mere flailing often knocks a drawer open."""

    skill = "open"
    stages = ("reached", "grasped", "ajar", "opened")
    target_kind = "drawer"
    _travel = 0.0
    _pulled = 0.0  # the part of its travel that it made while its knob was held

    def milestones(self, now: Snapshot) -> tuple[bool, ...]:
        drawer = now.things[now.target]
        held = now.held == now.target and _within_reach(drawer, now)
        gained = drawer.travel - self._travel if held else 0.0
        self._pulled = min(max(self._pulled + gained, 0.0), drawer.travel)
        self._travel = drawer.travel
        ajar = self._pulled > _AJAR
        return self.reached(now), held, ajar, ajar and drawer.still and self.arrived(drawer, now)

    def arrived(self, thing: ThingState, now: Snapshot) -> bool:
        return thing.travel > _OPEN

    def wrong_objects(self, now: Snapshot) -> list[str]:
        return [now.things[i].name for i in self._rivals if now.things[i].travel > _AJAR]


def _within_reach(thing: ThingState, now: Snapshot) -> bool:
    return dist(now.hand[:3], thing.pose[:3]) < _WITHIN_REACH


def _in_touch(thing: ThingState, now: Snapshot) -> bool:
    return any(now.touching(thing.name, part) for part in HAND)
