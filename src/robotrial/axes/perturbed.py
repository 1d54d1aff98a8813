"""An environment seen through the filters that axes have set up for one trial."""

from __future__ import annotations

from typing import Any

import numpy as np

from robotrial.core.environment import Environment, Simulation, Step
from robotrial.core.perturbation import Setup
from robotrial.core.spec import Array, Image


class Perturbed:
    """Has whichever optional methods the environment has. It lasts one trial."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._env = setup.env
        if setup.depth_filters and hasattr(setup.env, "depth"):
            self.depth = self._depth

    def __getattr__(self, name: str) -> Any:
        return getattr(self._env, name)

    def step(self, action: Array) -> Step:
        setup = self._setup
        for change in setup.action_filters:
            action = change(action)
        result: Step = self._env.step(action)
        setup.step += 1
        for judge in setup.result_filters:
            result = judge(result)
        return result

    def state(self) -> Array:
        state: Array = self._env.state()
        for change in self._setup.state_filters:
            state = change(np.array(state))
        return state

    def render(self, camera: str) -> Image:
        frame: Image = self._env.render(camera)
        for change in self._setup.image_filters:
            frame = change(np.array(frame), camera)  # the environment may keep its own
        return frame

    def _depth(self, camera: str) -> Array:
        depth: Array = self._env.depth(camera)
        for change in self._setup.depth_filters:
            depth = change(depth, camera)
        return depth


def seen_through(setup: Setup) -> Environment:
    """The environment itself where no axis has set up a filter."""
    filters = (setup.image_filters, setup.state_filters, setup.action_filters, setup.result_filters)
    env: Environment = Perturbed(setup) if any(filters) else setup.env
    return env


def simulation_of(env: Any) -> Simulation | None:
    """A user's own class needs only to keep MuJoCo's `model` and `data` under those names."""
    if callable(getattr(env, "simulation", None)):
        found: Simulation | None = env.simulation()
        return found
    if type(getattr(env, "model", None)).__name__ != "MjModel" or not hasattr(env, "data"):
        return None
    from robotrial.physics.cameras import Cameras

    return Cameras(env.model, env.data).simulation({name: name for name in env.spec.cameras})
