"""The expert's skills. Each looks at the table and plans the next few moves of the hand."""

from __future__ import annotations

from collections.abc import Callable
from math import atan2, cos, pi, remainder, sin
from typing import NamedTuple

from robotrial.envs.tabletop.scenery import DRAWER_TRAVEL
from robotrial.envs.tabletop.snapshot import Pose, Snapshot

OPEN, CLOSED = -1.0, 1.0
_LOOSE = -0.6  # clear of a block, and of a bowl's wall too
_FORK = 0.45  # two fingertips a little apart steer a block that one would spin
_CRUISE = 0.11
_PUSH_HEIGHT = 0.02


class Move(NamedTuple):
    """Head for `pose` until within `slack` of it, and for at least `steps` steps."""

    pose: Pose
    grip: float
    slack: float = 0.005
    steps: int = 1
    speed: float = 1.0
    carrying: bool = False
    """The plan is void if the hand is empty."""


def wait(now: Snapshot, grip: float) -> list[Move]:
    return [Move(now.aim, grip, slack=1.0)]


def _approach(now: Snapshot, pose: Pose, grip: float) -> list[Move]:
    """Up if need be, across, and down."""
    rise = [Move(now.hand._replace(z=_CRUISE), grip, 0.025)] if now.hand.z < _CRUISE - 0.03 else []
    return [*rise, Move(pose._replace(z=_CRUISE), grip, 0.012), Move(pose, grip)]


def _grasp(now: Snapshot, pose: Pose) -> list[Move]:
    return [*_approach(now, pose, OPEN), Move(pose, CLOSED, slack=1.0, steps=4)]


def _carry(now: Snapshot) -> list[Move]:
    block, destination = now.things[now.target], now.things[now.destination]
    goal = destination.pose
    floor = goal.z + destination.size if destination.kind == "block" else 0.0
    for earlier in (now.things[index] for index in now.settled):
        if earlier.pose.across(goal) < destination.size:
            floor = max(floor, earlier.pose.z + earlier.size)
    if now.held != now.target:
        if block.pose.across(goal) < destination.size and block.pose.z > floor:
            return wait(now, OPEN)
        return _grasp(now, block.pose._replace(yaw=remainder(block.pose.yaw, pi / 2)))
    hand = now.hand
    height = floor + hand.z - block.pose.z + block.size + 0.004
    down = Pose(goal.x + hand.x - block.pose.x, goal.y + hand.y - block.pose.y, height, hand.yaw)
    return [
        *(move._replace(carrying=True) for move in _approach(now, down, CLOSED)),
        Move(down, _LOOSE, slack=1.0, steps=3),
        Move(down._replace(z=_CRUISE + floor), _LOOSE, 0.02),
    ]


def _push(now: Snapshot) -> list[Move]:
    block, destination = now.things[now.target], now.things[now.destination]
    here, goal = block.pose, destination.pose
    left = here.across(goal)
    if destination.kind == "block":
        left -= block.size + destination.size + 0.005
    heading = atan2(goal.y - here.y, goal.x - here.x)
    c, s = cos(heading), sin(heading)
    ahead = (now.hand.x - here.x) * c + (now.hand.y - here.y) * s
    aside = (now.hand.y - here.y) * c - (now.hand.x - here.x) * s
    in_place = now.hand.z < 2 * _PUSH_HEIGHT and ahead < 0 and abs(aside) < 1.2 * block.size
    if left < (0.012 if in_place else 0.025):
        return wait(now, _FORK)

    def behind(gap: float) -> Pose:
        return Pose(here.x - gap * c, here.y - gap * s, _PUSH_HEIGHT, remainder(heading, pi))

    if not in_place:
        return _approach(now, behind(block.size + 0.035), _FORK)
    return [Move(behind(-ahead - min(0.02, left)), _FORK, slack=1.0)]


def _open(now: Snapshot) -> list[Move]:
    drawer = now.things[now.target]
    knob, left = drawer.pose, 0.95 * DRAWER_TRAVEL - drawer.travel
    if left < 0.01:
        return wait(now, CLOSED if now.held == now.target else OPEN)
    if now.held != now.target:
        return _grasp(now, knob)
    hand = now.hand
    out = hand._replace(x=hand.x + left * cos(knob.yaw), y=hand.y + left * sin(knob.yaw))
    return [Move(out, CLOSED, speed=0.4, carrying=True)]


SKILLS: dict[str, Callable[[Snapshot], list[Move]]] = {
    "place": _carry,
    "stack": _carry,
    "push": _push,
    "open": _open,
}
