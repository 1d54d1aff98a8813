"""robosuite's arms, grippers and controllers, and the axes that swap them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from robotrial.core.errors import InputError
from robotrial.core.perturbation import Axis, Setup
from robotrial.core.randomness import globals_restored
from robotrial.envs.options import one_of

# Each arm, with the gripper that robosuite gives it.
_ARMS = {
    "Panda": "PandaGripper",
    "IIWA": "Robotiq140Gripper",
    "Kinova3": "Robotiq85Gripper",
    "UR5e": "Robotiq85Gripper",
    "Sawyer": "RethinkGripper",
    "Jaco": "JacoThreeFingerGripper",
}
# All take the same actions. robosuite's own gain is 150, critically damped.
_CONTROLLERS: dict[str, dict[str, object]] = {
    "osc": {},
    "stiff": {"kp": 600},
    "underdamped": {"damping_ratio": 0.3},
    "soft": {"kp": 30},
}
_JOINTS = {"UR5e": 6}
"""Of the arms that do not have seven."""
_NEGATED = ("Kinova3", "UR5e")
"""The arms whose chain of joints gives the hand's quaternion the other sign."""
_WITH_A_TOOL = ("Wipe", "TwoArmPegInHole")
_LEVELS = 3


@dataclass(frozen=True)
class Robot:
    task: str
    arm: str
    gripper: str | None
    controller: str
    starts_of: str
    """The arm whose starts it has."""

    @classmethod
    def checked(
        cls, task: str, arm: object, gripper: object, controller: object, starts_of: object
    ) -> Robot:
        if gripper is not None and task in _WITH_A_TOOL:
            raise InputError(f"In {task} the arm holds a tool, so it takes no `gripper`.")
        return cls(
            task,
            one_of("robot", arm, _ARMS),
            None if gripper is None else one_of("gripper", gripper, dict.fromkeys(_ARMS.values())),
            one_of("controller", controller, _CONTROLLERS),
            one_of("robot", starts_of or arm, _ARMS),
        )

    def settings(self, robosuite: Any) -> dict[str, object]:
        """For `robosuite.make`."""
        settings: dict[str, object] = {"robots": [self.arm] * (1 + self.task.startswith("TwoArm"))}
        if self.gripper is not None:
            settings["gripper_types"] = self.gripper
        gains = _CONTROLLERS[self.controller]
        if not hasattr(robosuite, "load_composite_controller_config"):  # before version 1.5
            config = robosuite.load_controller_config(default_controller="OSC_POSE")
            settings["controller_configs"] = config | gains
        elif gains:
            config = robosuite.load_composite_controller_config(robot=self.arm)
            config["body_parts"]["right"].update(gains)
            settings["controller_configs"] = config
        return settings

    def align_starts(self, env: Any) -> None:
        """A reset draws a number for each joint, and only then the places of the objects."""
        joints = _JOINTS.get(self.starts_of, 7)
        if joints == _JOINTS.get(self.arm, 7):
            return
        load = env._load_robots

        def load_robots() -> None:
            load()
            for robot in env.robots:
                robot.reset = partial(_reset_drawing, joints, env, robot.reset)

        env._load_robots = load_robots

    def axes(self) -> tuple[Axis, ...]:
        # The gripper stays, since its joints are part of the state that a policy was built for.
        kept = {} if self.task in _WITH_A_TOOL else {"gripper": self.gripper or _ARMS[self.arm]}
        others = [arm for arm in _ARMS if arm != self.arm]
        return (
            Axis(
                "arm",
                self._keep_quaternion_sign,
                levels=others[:_LEVELS],
                choices=others[_LEVELS:],
                alters="start",
                env_args=lambda arm: {"robot": arm, "starts_of": self.starts_of, **kept},
                family="embodiment",
                about="other kinematics under the same gripper, actions and state layout",
            ),
            Axis(
                "controller",
                levels=[name for name in _CONTROLLERS if name != self.controller],
                alters="physics",
                env_args=lambda name: {"controller": name},
                family="embodiment",
                about="the operational-space controller with another stiffness or damping",
            ),
        )

    def _keep_quaternion_sign(self, setup: Setup, arm: str) -> None:
        """q and −q are one rotation, but not to a network."""
        if (arm in _NEGATED) != (self.arm in _NEGATED):
            layout = setup.env.spec.state
            signs = np.ones(layout.size)
            for part, place in layout.slices():
                signs[place] = -1 if part.name.endswith("eef_quat") else 1
            setup.filter_state(lambda state: state * signs)


def _reset_drawing(
    count: int, env: Any, reset: Callable[..., None], *args: Any, **kwargs: Any
) -> None:
    """Reset a robot, and leave the generators as one with `count` joints would."""
    own = getattr(env, "rng", np.random.default_rng(0))  # later versions draw from this one
    before = own.bit_generator.state
    with globals_restored():
        reset(*args, **kwargs)
    if own.bit_generator.state == before:
        np.random.randn(count)  # noqa: NPY002
    else:
        own.bit_generator.state = before
        own.standard_normal(count)
