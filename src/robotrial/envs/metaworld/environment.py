"""One Meta-World task behind the environment protocol."""

from __future__ import annotations

import sys
from collections.abc import Mapping

import numpy as np
from metaworld.env_dict import ALL_V3_ENVIRONMENTS

from robotrial.core.environment import Scene, Start, Step
from robotrial.core.spec import Array, Layout, Part, Spec
from robotrial.envs.metaworld.tasks import TASKS, Milestones
from robotrial.envs.stability import require_stable
from robotrial.envs.views import Views
from robotrial.physics.cameras import Cameras

CAMERAS = ("corner", "corner2", "corner3", "corner4", "topview", "behindGripper", "gripperPOV")

_LEROBOT_CORNER2 = (0.75, 0.075, 0.7)
_ACTION = Layout.of(
    Part("position", 3, unit="cm", mode="delta"), Part("gripper", gripper="high_closes"), limit=1.0
)
_ROBOT = (Part("hand_position", 3, unit="m"), Part("gripper", gripper="high_opens"))
# No rotation convention is declared, because the tasks differ in their quaternions' order.
_OBJECTS = (
    Part("object_position", 3, unit="m"),
    Part("object_quat", 4),
    Part("second_object_position", 3, unit="m"),
    Part("second_object_quat", 4),
    Part("previous_step", 18),
    Part("goal_position", 3, unit="m"),
)


class MetaWorld(Views):
    upside_down = tuple(camera for camera in CAMERAS if camera.startswith("corner"))
    """Policies get these as they hang, but people do not."""

    def __init__(
        self,
        task: str,
        objects: bool,
        cameras: Mapping[str, tuple[int, int]],
        instruction: str | None = None,
        as_lerobot: bool = False,
    ) -> None:
        self._task = task
        self._instruction = instruction or TASKS[task][1]
        self._env = env = ALL_V3_ENVIRONMENTS[task]()
        self._as_lerobot = as_lerobot
        if as_lerobot:
            env.model.camera("corner2").pos = _LEROBOT_CORNER2
        # What `set_task` does for the MT benchmarks, but with goals drawn rather than listed.
        env._set_task_called = True
        env._partially_observable = False
        del env.sawyer_observation_space
        env._freeze_rand_vec = False
        env.seeded_rand_vec = True
        env.max_path_length = sys.maxsize
        self._first_placing = True
        self._place_objects = env.reset_model
        env.reset_model = self._place_objects_by_seed
        self._cameras = Cameras(env.model, env.data)
        state = Layout.of(*_ROBOT, *(_OBJECTS if objects else ()))
        self._shown = state.size
        self.spec = Spec(_ACTION, state, cameras, control_hz=80.0, hold=(0.0, 0.0, 0.0, -1.0))

    def _place_objects_by_seed(self) -> Array:
        """A reset places everything twice, and the benchmark uses one goal for both.

        LeRobot draws again for the second time, and so has other starts for the same seeds.

        Only the model's edits survive the first time, so the hand need not settle then. That
        halves a reset, and the tests hold every task to the unmodified one bit for bit.
        """
        env = self._env
        if self._first_placing or not self._as_lerobot:
            env.np_random = np.random.default_rng(self._seed)
        if self._first_placing:
            env._reset_hand = lambda steps=1: type(env)._reset_hand(env, 1)
        self._first_placing = False
        observation: Array = self._place_objects()
        vars(env).pop("_reset_hand", None)
        return observation

    def reset(self, start: Start) -> Scene:
        self._seed, self._first_placing = start.seed, True
        self._observation: Array = self._env.reset()[0]
        self._milestones = Milestones(self._task)
        world = np.concatenate([self._observation, self._env.data.qpos])
        return Scene(self._instruction, object=TASKS[self._task][0], world=world)

    def step(self, action: Array) -> Step:
        executed = action.clip(-1.0, 1.0)
        self._observation, reward, _, _, info = self._env.step(executed)
        require_stable(self._env.data)
        progress, incidents = self._milestones.update(info)
        return Step(executed, bool(info["success"]), progress, incidents, float(reward))

    def state(self) -> Array:
        return self._observation[: self._shown].copy()

    def raw(self) -> Array:
        return self._observation.copy()

    def close(self) -> None:
        super().close()
        # Break the cycle, so that the model's memory is freed now.
        vars(self._env).pop("reset_model", None)
