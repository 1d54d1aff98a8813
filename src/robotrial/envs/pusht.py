"""PushT, as gym-pusht and LeRobot define it."""

from __future__ import annotations

from typing import Any

import numpy as np

from robotrial.core.checks import Track
from robotrial.core.dataset import ENVIRONMENT_STATE, Episode
from robotrial.core.environment import Benchmark, Scene, Start, Step, Task
from robotrial.core.errors import InputError, PolicyFault
from robotrial.core.spec import Array, Image, Layout, Part, Spec
from robotrial.envs.options import frame_size, shows_objects
from robotrial.envs.quiet import quietly
from robotrial.envs.stability import BLOWN_UP

with quietly():
    import cv2
    import pymunk
    from gym_pusht.envs.pusht import PushTEnv, pymunk_to_shapely

_TARGET = Part("target", 2, unit="px", mode="absolute", measured_by="agent_position")
_ACTION = Layout(2, (_TARGET,), (0.0, 0.0), (512.0, 512.0))
_ROBOT = (Part("agent_position", 2, unit="px"),)
_OBJECTS = (Part("block_position", 2, unit="px"), Part("block_angle", unit="rad"))
_FILM_SIZE = 256
_TRACKED = ("agent x", "agent y", "block x", "block y")


def benchmark(
    variant: str | None, /, *, state: object = "robot", image_size: object = 96
) -> Benchmark:
    if variant is not None:
        raise InputError(f"PushT has one task. Write pusht, not pusht:{variant}.")
    if not hasattr(pymunk.Space, "add_collision_handler"):
        raise InputError('gym-pusht does not work with pymunk 7. Run: pip install "pymunk<7"')
    objects, size = shows_objects(state), frame_size(image_size)
    return Benchmark(
        (Task("pusht", 300),),
        lambda _: PushT(objects, size),
        packages=("gym-pusht", "pymunk"),
        conforms=True,
    )


class PushT:
    """Progress is the reward: the share of the needed coverage that the block has."""

    def __init__(self, objects: bool, size: tuple[int, int]) -> None:
        self._env = PushTEnv(obs_type="state")
        state = Layout.of(*_ROBOT, *(_OBJECTS if objects else ()))
        self._shown = state.size
        self.spec = Spec(_ACTION, state, {"image": size}, control_hz=10.0, hold=(0.0, 0.0))

    def reset(self, start: Start) -> Scene:
        self._env._get_coverage = self._coverage
        self._goal: Any = None
        self._measured: tuple[object, float] = None, 0.0
        self._observation: Array = self._env.reset(seed=start.seed)[0]
        instruction = "Push the T-shaped block onto the T-shaped target."
        return Scene(instruction, object="block", world=self.raw())

    def restore(self, episode: Episode) -> Track:
        """Set up a demonstration's start. Until the next reset, coverage is not measured."""
        recorded = _recorded(episode)
        env, first = self._env, recorded[0]
        env._get_coverage = float  # it takes most of a step's time
        env.reset(seed=0)
        env.agent.position = first[:2].tolist()
        if len(first) > 2:
            # The block turns about its centre of mass, so gym-pusht's own order misplaces it.
            env.block.angle = first[4]
            env.block.position = first[2:4].tolist()
        env.space.step(env.dt)
        self._observation = env.get_obs()
        size = min(len(first), len(_TRACKED))
        return Track(recorded[:, :size], lambda: self.raw()[:size], _TRACKED[:size], 1.0, "px")

    def step(self, action: Array) -> Step:
        # The simulator follows a target beyond its bounds as it is, so nothing is clipped.
        # As pymunk's own vector it gives the same sums as an array, in half the time.
        self._observation, reward, done, _, info = self._env.step(pymunk.Vec2d(*action.tolist()))
        if not np.isfinite(self._observation).all():
            raise PolicyFault(BLOWN_UP)
        reward = float(reward)
        return Step(action.copy(), bool(info["is_success"]), reward, reward=reward, done=bool(done))

    def state(self) -> Array:
        return self._observation[: self._shown].copy()

    def raw(self) -> Array:
        return self._observation.copy()

    def render(self, camera: str) -> Image:
        return self._draw(*self.spec.cameras[camera])

    def film(self) -> Image:
        return self._draw(_FILM_SIZE, _FILM_SIZE)

    def _coverage(self) -> float:
        """gym-pusht takes the block's two bars from a set, so its last digit varies by run."""
        env = self._env
        if self._goal is None:
            self._goal = pymunk_to_shapely(env.get_goal_pose_body(env.goal_pose), env._block_shapes)
        pose = env.block.position, env.block.angle
        if pose != self._measured[0]:  # the block is still on most steps
            block = pymunk_to_shapely(env.block, env._block_shapes)
            self._measured = pose, float(self._goal.intersection(block).area / self._goal.area)
        return self._measured[1]

    def _draw(self, height: int, width: int) -> Image:
        """gym-pusht's frame, without its two slow copies of the full-size picture."""
        screen = self._env._draw()
        pixels = np.frombuffer(screen.get_buffer(), np.uint8).reshape(*screen.get_size()[::-1], -1)
        places = [shift // 8 for shift in screen.get_shifts()[:3]]
        return np.ascontiguousarray(cv2.resize(pixels, (width, height))[..., places])


def _recorded(episode: Episode) -> Array:
    """The agent and, where it was recorded, the block. Nothing that the agent meets deflects it."""
    state, block = episode.state, episode.columns.get(ENVIRONMENT_STATE)
    if state is None or state.shape[1] not in (2, 5):
        raise InputError(
            "PushT needs a state of agent x and y, and then perhaps block x, y, angle."
        )
    if state.shape[1] == 2 and block is not None and block.shape[1:] == (3,):
        return np.hstack([state, block])
    return state
