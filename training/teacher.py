"""Labels any true state of the table with a chunk of actions.

The built-in expert remembers its plan, so two equal states can get different actions from it. This
teacher makes the same moves from the state alone, and imagines their effect for a whole chunk, so
that a label costs no simulation.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import atan2, cos, pi, remainder, sin

import numpy as np

from robotrial.core.spec import Array
from robotrial.envs.tabletop.moves import CLOSED, OPEN, Move
from robotrial.envs.tabletop.robot import TOP_DOWN
from robotrial.envs.tabletop.snapshot import Pose, Snapshot
from robotrial.policies.reference.motion import CHUNK

_GAIN = 0.4
_CRUISE = 0.11
_LOOSE, _FORK = -0.6, 0.45
_BLOCK = 0.02  # half its width
_PUSHING_GAP = 0.028  # from the hand to the centre of a block that it touches
_FINGER_SPEED = 0.02  # of the gap, in metres a step


@dataclass
class Sketch:
    """As much of the table as the teacher needs, with a hand that is where it was sent."""

    skill: str
    hand: Pose
    opening: float
    target: Pose
    destination: Pose
    held: bool

    @classmethod
    def of(cls, now: Snapshot) -> Sketch:
        target, destination = now.things[now.target].pose, now.things[now.destination].pose
        held = now.held == now.target
        if held:
            target = _carried(target, now.hand, now.aim)
        return cls(now.skill, now.aim, now.opening, target, destination, held)


def teach(now: Snapshot) -> Array:
    sketch = Sketch.of(now)
    skill = {"place": _carry, "stack": _carry, "push": _push, "open": _open}[now.skill]
    return np.array([_advance(sketch, skill(sketch)) for _ in range(CHUNK)])


def _advance(sketch: Sketch, move: Move) -> tuple[float, ...]:
    """The action that heads for the move's pose. The sketch is changed by it."""
    hand, stride, turn = sketch.hand, TOP_DOWN.stride, TOP_DOWN.turn
    x, y, z = (_GAIN * (move.pose[axis] - hand[axis]) / stride for axis in range(3))
    slow = max(1.0, max(abs(x), abs(y), abs(z)) / move.speed)
    x, y, z = x / slow, y / slow, z / slow
    yaw = _clip(_GAIN * (move.pose.yaw - hand.yaw) / turn, -1, 1)
    sketch.hand = Pose(
        hand.x + x * stride, hand.y + y * stride, hand.z + z * stride, hand.yaw + yaw * turn
    )
    if sketch.held:
        sketch.target = _carried(sketch.target, hand, sketch.hand)
    change = _clip(0.04 * (1 - move.grip) - sketch.opening, -_FINGER_SPEED, _FINGER_SPEED)
    sketch.opening += change
    width = _width(sketch)
    sketch.held = move.grip == CLOSED and (sketch.held or sketch.opening < width - 0.01)
    if sketch.held:
        sketch.opening = width
    return x, y, z, yaw, move.grip


def _approach(sketch: Sketch, pose: Pose, grip: float) -> Move:
    """Down a funnel: the further off to the side, the higher, and up before across."""
    hand, off = sketch.hand, sketch.hand.across(pose)
    height = pose.z + (_CRUISE - pose.z) * _clip((off - 0.010) / 0.015, 0, 1)
    free = 1.0 if off < 0.025 else _clip((hand.z - 0.05) / 0.035, 0, 1) ** 2
    x, y = hand.x + free * (pose.x - hand.x), hand.y + free * (pose.y - hand.y)
    return Move(Pose(x, y, height, pose.yaw), grip)


def _grasp(sketch: Sketch, pose: Pose) -> Move:
    hand, width = sketch.hand, _width(sketch)
    there = hand.across(pose) < 0.014 and hand.z < pose.z + 0.008
    if there and sketch.opening > width - 0.011:
        return Move(pose, CLOSED)
    if sketch.opening < width + 0.015 and hand.z < _CRUISE - 0.03:  # it shut on nothing
        return Move(hand._replace(z=_CRUISE), OPEN)
    return _approach(sketch, pose, OPEN)


def _carry(sketch: Sketch) -> Move:
    hand, block, goal = sketch.hand, sketch.target, sketch.destination
    stacks = sketch.skill == "stack"
    floor, slack = (goal.z + _BLOCK, 0.012) if stacks else (0.0, 0.025)
    if not sketch.held:
        if block.across(goal) < 2 * slack and block.z > floor:
            clear = sketch.opening > 0.06
            return Move(hand._replace(z=_CRUISE + floor) if clear else hand, _LOOSE)
        return _grasp(sketch, block._replace(yaw=remainder(block.yaw, pi / 2)))
    down = _carried(hand, block, goal._replace(z=floor + _BLOCK + 0.004))
    if hand.across(down) < slack and hand.z < down.z + 0.006:
        return Move(down, _LOOSE)
    return _approach(sketch, down, CLOSED)


def _push(sketch: Sketch) -> Move:
    hand, block, goal = sketch.hand, sketch.target, sketch.destination
    left = block.across(goal)
    if left < 0.015:
        return Move(hand, _FORK)
    heading = atan2(goal.y - block.y, goal.x - block.x)
    c, s = cos(heading), sin(heading)
    gap = (block.x - hand.x) * c + (block.y - hand.y) * s
    aside = (hand.y - block.y) * c - (hand.x - block.x) * s

    def behind(distance: float) -> Pose:
        return Pose(block.x - distance * c, block.y - distance * s, _BLOCK, remainder(heading, pi))

    if not (hand.z < 1.6 * _BLOCK and 0 < gap < 0.08 and abs(aside) < 1.2 * _BLOCK):
        return _approach(sketch, behind(_BLOCK + 0.035), _FORK)
    ahead = min(0.02, left)
    shove = _clip(_PUSHING_GAP - gap + _GAIN * ahead, 0, _GAIN * ahead)
    sketch.target = block._replace(x=block.x + shove * c, y=block.y + shove * s)
    return Move(behind(gap - ahead), _FORK)


def _open(sketch: Sketch) -> Move:
    hand, knob = sketch.hand, sketch.target
    if not sketch.held:
        return _grasp(sketch, knob)
    out = Pose(hand.x + 0.05 * cos(knob.yaw), hand.y + 0.05 * sin(knob.yaw), knob.z, knob.yaw)
    return Move(out, CLOSED, speed=0.4)


def _width(sketch: Sketch) -> float:
    return 0.024 if sketch.skill == "open" else 2 * _BLOCK


def _carried(pose: Pose, begin: Pose, end: Pose) -> Pose:
    """`pose`, moved as far as from `begin` to `end`."""
    x, y, z = (pose[axis] + end[axis] - begin[axis] for axis in range(3))
    return Pose(x, y, z, pose.yaw)


def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
