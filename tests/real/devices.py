"""A toy arm and policies for it. Studies name them as FILE.py:NAME."""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np

from robotrial import Hardware, Layout, Part, Spec, Step

JOINTS = Part("joints", 2, "deg", "absolute")
SLIDE = Part("slide", 1, "m", "delta")
GRIPPER = Part("gripper", 1, mode="absolute", gripper="high_closes")


class ToyArm(Hardware):
    """Joints go half way to their target in a step, so that measured and commanded differ.

    The gripper stalls at 0.6, as on an object.
    """

    spec = Spec(
        action=Layout.of(JOINTS, SLIDE, GRIPPER),
        state=Layout.of(JOINTS, Part("slide", 1, "m", "absolute"), GRIPPER),
        cameras={"front": (48, 64)},
        control_hz=20,
    )

    def __init__(self, port=None):
        self.position, self.sent, self.resets = np.zeros(4), [], 0
        self.port, self.noise = port, np.random.default_rng(0)

    def reset(self, start):
        self.position, self.resets = np.zeros(4), self.resets + 1

    def state(self):
        return self.position

    def render(self, camera):
        return self.noise.integers(0, 255, (48, 64, 3), np.uint8)

    def step(self, action):
        self.sent.append((action.copy(), self.position.copy()))
        if self.port:
            with Path(self.port).open("a") as wire:
                print(json.dumps([action.tolist(), self.position.tolist()]), file=wire)
        joints = (self.position[:2] + action[:2]) / 2
        self.position = np.array([*joints, self.position[2] + action[2], min(action[3], 0.6)])
        return Step(action, None)


class Mover:
    """Drives every part one way, and from the step `at` on does as `fault` says."""

    cameras = ()

    def __init__(self, speed=1.0, chunk=1, fault=None, at=5, says=None):
        self.speed, self.chunk, self.fault, self.at, self.says = speed, chunk, fault, at, says

    def act(self, observation):
        if self.says:
            print(self.says)
            os.write(sys.stderr.fileno(), self.says.encode())
        joints = observation.state[:2] + self.speed * np.arange(1, self.chunk + 1)[:, None]
        chunk = np.column_stack([joints, np.tile([0.001 * self.speed, 1.0], (self.chunk, 1))])
        fault = self.fault if observation.step >= self.at else None
        if fault == "raise":
            raise RuntimeError(f"the telltale of {self.says}")
        if fault == "crash":
            os._exit(7)
        if fault == "hang":
            time.sleep(3600)
        return chunk * np.nan if fault == "nan" else chunk
