"""From actions to joint targets, by damped least squares."""

from __future__ import annotations

from math import atan2, cos, sin
from typing import Any

import numpy as np

from robotrial.core.spec import Array
from robotrial.envs.tabletop.robot import Arm, Controller
from robotrial.envs.tabletop.snapshot import Pose
from robotrial.physics.simulator import mujoco

_DAMPING = 1e-4 * np.eye(6)
_PULL_HOME = 0.1  # of the way each step, as far as the hand's pose leaves the elbow free
_PLACEMENT_STEPS = 6


class Servo:
    """Drives the arm's actuators. It reads kinematics as they were last computed."""

    def __init__(self, model: Any, data: Any, arm: Arm, controller: Controller) -> None:
        self._model, self._data, self._controller = model, data, controller
        count = len(arm.links)
        self._home = np.array([link.home for link in arm.links])
        self._stroke = arm.gripper.opening / 2
        self.joints: Array = data.qpos[:count]
        self._fingers = data.qpos[count : count + 2]
        self._joint_targets = data.ctrl[:count]
        self._finger_targets = data.ctrl[count:]
        self._site = model.site("hand").id
        self._position = data.site_xpos[self._site]
        self._rotation = data.site_xmat[self._site]
        self._jacobian = np.zeros((6, model.nv))
        self._strides = (*[controller.stride] * 3, controller.turn)
        self._bounds = (*controller.workspace, controller.yaw)
        self.aim = Pose(0, 0, 0, 0)

    def place(self, pose: Pose) -> None:
        """Start the arm at this pose, with the gripper open."""
        self.aim = pose
        self.joints[:] = self._home
        for _ in range(_PLACEMENT_STEPS):
            self.locate()
            self.joints += self._joint_step()
        self._joint_targets[:] = self.joints
        self._fingers[:] = self._finger_targets[:] = self._stroke

    def command(self, action: list[float]) -> None:
        """Move the aim by an action within ±1, and set the actuators for the coming step."""
        lead = self._controller.lead
        aim, hand = [], self.hand()
        origin = hand if self._controller.relative else self.aim
        for old, now, move, stride, (low, high) in zip(
            origin, hand, action, self._strides, self._bounds, strict=False
        ):
            near = min(max(old + move * stride, now - lead * stride), now + lead * stride)
            aim.append(min(max(near, low), high))
        self.aim = Pose(*aim)
        np.add(self.joints, self._joint_step(), out=self._joint_targets)
        self._finger_targets[:] = self._stroke * (1 - action[4]) / 2

    def locate(self) -> None:
        """Bring positions up to date: `mj_step` leaves them one timestep old."""
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_comPos(self._model, self._data)

    def hand(self) -> Pose:
        x, y, z = self._position.tolist()
        return Pose(x, y, z, atan2(self._rotation[3], self._rotation[0]))

    def gap(self) -> tuple[float, float]:
        """The distance between the fingers, and the distance that they were told to have."""
        return sum(self._fingers.tolist()), sum(self._finger_targets.tolist())

    def _joint_step(self) -> Array:
        full = self._jacobian
        mujoco.mj_jacSite(self._model, self._data, full[:3], full[3:], self._site)
        jacobian = full[:, : len(self._home)]
        homeward = _PULL_HOME * (self._home - self.joints)
        error = self._error() - jacobian.dot(homeward)
        gram = jacobian.dot(jacobian.T) + _DAMPING
        mujoco.mju_cholFactor(gram, 0.0)
        mujoco.mju_cholSolve(error, gram, error)
        step: Array = homeward + error.dot(jacobian)
        return step

    def _error(self) -> Array:
        """From the hand to the aim: a translation, and a small rotation in the world's frame."""
        x, y, z = self._position.tolist()
        xx, xy, xz, yx, yy, yz, zx, zy, _ = self._rotation.tolist()
        aim = self.aim
        c, s = cos(aim.yaw), sin(aim.yaw)
        # Half the sum of each axis crossed with where it should point: (c,s,0), (s,-c,0), (0,0,-1).
        turn = (c * zy - s * zx - yz, c * zx + s * zy + xz, s * (xx - yy) - c * (yx + xy))
        return np.array((aim.x - x, aim.y - y, aim.z - z, turn[0] / 2, turn[1] / 2, turn[2] / 2))
