"""robosuite's arms, grippers and controllers, and the axes that swap them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from robotrial.core.errors import InputError
from robotrial.core.perturbation import Axis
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
_WITH_A_TOOL = ("Wipe", "TwoArmPegInHole")
_LEVELS = 3


@dataclass(frozen=True)
class Robot:
    task: str
    arm: str
    gripper: str | None
    controller: str

    @classmethod
    def checked(cls, task: str, arm: object, gripper: object, controller: object) -> Robot:
        if gripper is not None and task in _WITH_A_TOOL:
            raise InputError(f"In {task} the arm holds a tool, so it takes no `gripper`.")
        return cls(
            task,
            one_of("robot", arm, _ARMS),
            None if gripper is None else one_of("gripper", gripper, dict.fromkeys(_ARMS.values())),
            one_of("controller", controller, _CONTROLLERS),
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

    def axes(self) -> tuple[Axis, ...]:
        # The gripper stays, since its joints are part of the state that a policy was built for.
        kept = {} if self.task in _WITH_A_TOOL else {"gripper": self.gripper or _ARMS[self.arm]}
        others = [arm for arm in _ARMS if arm != self.arm]
        return (
            Axis(
                "arm",
                levels=others[:_LEVELS],
                choices=others[_LEVELS:],
                alters="start",
                env_args=lambda arm: {"robot": arm, **kept},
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
