"""A Gymnasium environment behind the environment protocol."""

from __future__ import annotations

import atexit
import copy
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from robotrial.core.environment import Scene, Simulation, Start, Step
from robotrial.core.errors import InputError
from robotrial.core.spec import Array, Image, Spec
from robotrial.envs.gym.spaces import Actions, Observations
from robotrial.envs.options import number
from robotrial.envs.stability import require_stable
from robotrial.physics.opengl import choose_backend

RENDER = "render"
"""The camera that stands for the environment's own `render()`."""


@dataclass(frozen=True)
class Settings:
    """What Gymnasium has no place to declare."""

    success_keys: tuple[str, ...]
    min_return: float | None
    hold: tuple[float, ...] | None
    control_hz: float | None
    instruction: str

    @classmethod
    def checked(
        cls,
        success: object = None,
        min_return: object = None,
        hold: object = None,
        control_hz: object = None,
        instruction: object = "",
    ) -> Settings:
        if success is not None and min_return is not None:
            raise InputError("Give either success or min_return: each defines success.")
        if not isinstance(success, str | None):
            raise InputError(f"success must be a key of `info` or 'terminated', not {success!r}.")
        if not isinstance(hold, list | tuple | None):
            raise InputError(f"hold must be a list of numbers, such as [0, 0], not {hold!r}.")
        rate = None if control_hz is None else number("control_hz", control_hz)
        if rate is not None and rate <= 0:
            raise InputError(f"control_hz must be above 0, not {control_hz!r}.")
        return cls(
            ("is_success", "success") if success is None else (success,),
            None if min_return is None else number("min_return", min_return),
            None if hold is None else tuple(number("Each item of hold", item) for item in hold),
            rate,
            str(instruction),
        )


class GymEnvironment:
    def __init__(self, env: gymnasium.Env[Any, Any], settings: Settings) -> None:
        self._env = env
        self._settings = settings
        self._inner: Any = env.unwrapped
        self._observations = Observations(env.observation_space)
        self._actions = Actions(env.action_space)
        self._observation: Any = None
        self._frame: Image | None = None
        self._return = 0.0
        self.module = type(self._inner).__module__
        self.uses_mujoco = type(getattr(self._inner, "data", None)).__name__ == "MjData"
        self.max_steps = _lift_time_limits(env) or getattr(self._inner, "max_steps", None)
        self.spec = Spec(
            action=self._actions.layout,
            state=self._observations.layout,
            cameras=self._cameras(),
            control_hz=settings.control_hz or self._control_hz(),
            hold=self._hold(),
        )

    def reset(self, start: Start) -> Scene:
        self._observation, _ = self._env.reset(seed=start.seed)
        self._frame = None
        self._return = 0.0
        # Not the rendered view, which would need OpenGL on every trial.
        world = [self.state()]
        world += [self.render(camera).ravel() for camera in self._observations.cameras]
        if self.uses_mujoco:
            world.append(self._inner.data.qpos)
        instruction = self._settings.instruction or self._observations.text(self._observation)
        return Scene(instruction, world=np.concatenate(world))

    def step(self, action: Array) -> Step:
        member, executed = self._actions.convert(action)
        self._observation, reward, terminated, truncated, info = self._env.step(member)
        self._frame = None
        if self.uses_mujoco:
            require_stable(self._inner.data)
        self._return += float(reward)
        success = self._success(info, bool(terminated))
        return Step(executed, success, reward=float(reward), done=bool(terminated or truncated))

    def state(self) -> Array:
        return self._observations.state(self._observation)

    def raw(self) -> Any:
        return copy.deepcopy(self._observation)

    def render(self, camera: str) -> Image:
        if camera in self._observations.cameras:
            return self._observations.image(self._observation, camera)
        if self._frame is None:
            self._frame = self._draw_mujoco() if self.uses_mujoco else np.array(self._env.render())
        return self._frame.copy()

    def simulation(self) -> Simulation | None:
        if not self.uses_mujoco:
            return None
        from robotrial.physics.simulator import mujoco

        model, data = self._inner.model, self._inner.data

        def redraw() -> None:
            mujoco.mj_camlight(model, data)
            self._frame = None

        return Simulation(model, data, self._render_camera, redraw)

    def close(self) -> None:
        if viewer := self._use_own_context():
            atexit.unregister(self.close)
            viewer.con.free()
            self._inner.mujoco_renderer.viewer = None
        self._env.close()

    def _success(self, info: Mapping[str, Any], terminated: bool) -> bool | None:
        if self._settings.min_return is not None:
            return self._return >= self._settings.min_return
        for key in self._settings.success_keys:
            if key == "terminated":
                return terminated
            if info.get(key) is not None:
                return _as_flag(key, info[key])
        return None

    def _render_camera(self) -> dict[str, Any]:
        renderer = getattr(self._inner, "mujoco_renderer", None)
        if renderer is None or RENDER not in self.spec.cameras:
            return {}
        if (index := getattr(renderer, "camera_id", None)) not in (None, -1):
            return {RENDER: int(index)}
        if renderer.viewer is None:  # the free camera is the viewer's, which a frame creates
            self.render(RENDER)
        return {RENDER: renderer.viewer.cam}

    def _draw_mujoco(self) -> Image:
        # Fetch's render() runs mj_forward, after which a filmed episode would take another path.
        # So it is given a copy to work on, and the renderer is pointed at that.
        inner, data = self._inner, self._inner.data
        viewer, scratch = self._use_own_context(), copy.copy(data)
        for holder in filter(None, [inner, getattr(inner, "mujoco_renderer", None), viewer]):
            holder.data = scratch
        try:
            frame = np.array(self._env.render())
        finally:
            inner.data = data
        if viewer is None and self._use_own_context():
            # Left to the garbage collector, the new viewer would free another context's textures.
            atexit.register(self.close)
        return frame

    def _use_own_context(self) -> Any:
        """Gymnasium assumes that its OpenGL context is the only one in the process."""
        viewer = getattr(getattr(self._inner, "mujoco_renderer", None), "viewer", None)
        if viewer is not None:
            viewer.make_context_current()
        return viewer

    def _cameras(self) -> dict[str, tuple[int, int]]:
        cameras = dict(self._observations.cameras)
        if self._env.render_mode == "rgb_array" and (size := self._render_size()):
            cameras.setdefault(RENDER, size)
        return cameras

    def _render_size(self) -> tuple[int, int] | None:
        """None if nothing can be drawn on this machine."""
        if self.uses_mujoco and choose_backend() is None:
            return None
        if hasattr(self._inner, "mujoco_renderer"):
            return self._inner.height, self._inner.width
        # Gymnasium does not declare the size of a frame.
        self._env.reset(seed=0)
        try:
            frame: Any = self._env.render()
        except gymnasium.error.DependencyNotInstalled:
            return None
        return None if frame is None else np.shape(frame)[:2]

    def _control_hz(self) -> float | None:
        period = getattr(self._inner, "dt", None) if self.uses_mujoco else None
        return round(1 / float(period), 9) if period else None

    def _hold(self) -> tuple[float, ...] | None:
        hold, size = self._settings.hold, self._actions.layout.size
        if hold is None and self.module.startswith("gymnasium_robotics.envs.fetch."):
            return (0.0,) * size
        if hold is not None and len(hold) != size:
            raise InputError(f"hold has {len(hold)} numbers, but an action has {size}.")
        return hold


def _as_flag(key: str, value: Any) -> bool:
    """A fraction or a word would be true, and so count as a success."""
    flag = np.asarray(value)
    if flag.size != 1 or flag.item() not in (0, 1):
        raise InputError(
            f"info[{key!r}] is {value!r}, but success must be true or false. "
            "Name another key with --env-arg success=KEY."
        )
    return bool(flag.item())


def _lift_time_limits(env: Any) -> int | None:
    """Leave the step limit to the loop, and return the one that the wrappers had."""
    limits = []
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, gymnasium.wrappers.Autoreset):
            raise InputError("Remove the Autoreset wrapper: robotrial does every reset itself.")
        if isinstance(env, gymnasium.wrappers.TimeLimit):
            limits.append(env._max_episode_steps)
            env._max_episode_steps = sys.maxsize
        env = env.env
    return min(limits, default=None)
