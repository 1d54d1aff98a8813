"""The two simulated ALOHA tasks of gym-aloha."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from dm_control.rl.control import PhysicsError
from gym_aloha.env import AlohaEnv

from robotrial.core.environment import Benchmark, Scene, Start, Step, Task
from robotrial.core.errors import PolicyFault
from robotrial.core.spec import Array, Layout, Part, Spec
from robotrial.envs.options import frame_size, one_of, shows_objects, some_of
from robotrial.envs.stability import BLOWN_UP
from robotrial.envs.views import Views
from robotrial.physics.cameras import Cameras

# The stages are the simulator's own rewards, 1 to 4.
_TASKS = {
    "transfer_cube": (
        "pick up the cube with the right arm and hand it to the left arm",
        ("cube",),
        ("touched", "lifted", "touched_by_left", "success"),
    ),
    "insertion": (
        "insert the peg into the socket",
        ("peg", "socket"),
        ("both_touched", "both_lifted", "peg_at_socket", "success"),
    ),
}
_CAMERAS = ("top", "angle", "front_close", "left_wrist", "right_wrist")
_ARMS = (
    Part("left_arm", 6, unit="rad"),
    Part("left_gripper", gripper="high_opens"),
    Part("right_arm", 6, unit="rad"),
    Part("right_gripper", gripper="high_opens"),
)
_TARGETS = tuple(replace(part, mode="absolute", measured_by=part.name) for part in _ARMS)
_MAX_STEPS = 400  # as ACT and LeRobot evaluate; gym-aloha registers 300


def benchmark(
    variant: str | None,
    /,
    *,
    state: object = "robot",
    camera: object = "top",
    image_size: object = (480, 640),
) -> Benchmark:
    """`variant` is one task, or None for both."""
    names = list(_TASKS) if variant is None else [one_of("ALOHA task", variant, _TASKS)]
    objects = shows_objects(state)
    cameras = dict.fromkeys(some_of("camera", camera, _CAMERAS), frame_size(image_size))
    return Benchmark(
        tuple(Task(name, _MAX_STEPS, _TASKS[name][2]) for name in names),
        lambda task: Aloha(task, objects, cameras),
        packages=("gym-aloha", "dm_control", "mujoco"),
        conforms=len(names) == 1 or not objects,  # the tasks have different objects
    )


class Aloha(Views):
    def __init__(self, task: str, objects: bool, cameras: Mapping[str, tuple[int, int]]) -> None:
        self._instruction, self._things, self._stages = _TASKS[task]
        self._env = AlohaEnv(task)
        self._physics, inner = self._env._env.physics, self._env._env.task
        # As shipped, each step draws three cameras.
        inner.get_observation = lambda physics: {
            "qpos": inner.get_qpos(physics),
            "qvel": inner.get_qvel(physics),
            "env_state": inner.get_env_state(physics),
        }
        self._env._format_raw_obs = dict
        self._cameras = Cameras(self._physics.model.ptr, self._physics.data.ptr)
        self._objects = objects
        # Each arm has six joint motors, then two for the fingers, which one number drives.
        ranges = self._physics.model.actuator_ctrlrange
        self._low, self._high = np.vstack([ranges[:6], (0, 1), ranges[8:14], (0, 1)]).T
        action = Layout(14, _TARGETS, tuple(self._low.tolist()), tuple(self._high.tolist()))
        state = Layout.of(*_ARMS, *_poses(self._things if objects else ()))
        self.spec = Spec(action, state, cameras, control_hz=50.0, hold=(0.0,) * 14)

    def reset(self, start: Start) -> Scene:
        self._observation: dict[str, Array] = self._env.reset(seed=start.seed)[0]
        return Scene(self._instruction, self._things[0], world=self._physics.data.qpos.copy())

    def step(self, action: Array) -> Step:
        executed = action.clip(self._low, self._high)
        try:
            self._observation, reward, done, _, info = self._env.step(executed)
        except PhysicsError as error:
            raise PolicyFault(BLOWN_UP) from error
        progress = reward / len(self._stages)
        return Step(executed, bool(info["is_success"]), progress, reward=float(reward), done=done)

    def state(self) -> Array:
        keys = ("qpos", "env_state") if self._objects else ("qpos",)
        return np.concatenate([self._observation[key] for key in keys])

    def raw(self) -> dict[str, Array]:
        return {key: value.copy() for key, value in self._observation.items()}


def _poses(things: tuple[str, ...]) -> list[Part]:
    return [
        part
        for thing in things
        for part in (
            Part(f"{thing}_position", 3, unit="m"),
            Part(f"{thing}_quat", 4, rotation="quat_wxyz"),
        )
    ]
