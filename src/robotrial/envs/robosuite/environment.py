"""A robosuite environment behind the environment protocol. LIBERO's are such environments too."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from robotrial.core.environment import Scene, Simulation, Start, Step
from robotrial.core.errors import RigFault
from robotrial.core.spec import Array, Layout, Part, Spec
from robotrial.envs.options import some_of
from robotrial.envs.quiet import quietly
from robotrial.envs.robosuite.frames import HeldFrame
from robotrial.envs.stability import require_stable
from robotrial.envs.views import Views
from robotrial.physics.simulator import mujoco

CAMERAS = ("agentview", "wrist")
UNWATCHED = {"use_camera_obs": False, "has_offscreen_renderer": False, "ignore_done": True}
"""The settings under which robosuite neither draws nor ends an episode at its horizon."""

_WRIST = "robot0_eye_in_hand"
_ARM = (
    Part("position", 3, mode="delta"),
    Part("rotation", 3, mode="delta", rotation="axis_angle"),
    Part("gripper", gripper="high_closes"),
)
_PLACEMENT_TRIES = 100


class Robosuite(Views):
    _cameras: HeldFrame

    def __init__(
        self, env: Any, instruction: str, objects: bool, camera: object, size: tuple[int, int]
    ) -> None:
        observables = import_module("robosuite.utils.observables")
        self._env = env
        self._instruction = instruction
        shutter = observables.sensor("image")(lambda _: self._hold_frame())
        env.add_observable(
            observables.Observable("shutter", shutter, sampling_rate=env.control_freq, active=False)
        )
        self._observation: Mapping[str, Array] = env._get_observations(force_update=True)
        parts = _state_parts(self._observation, len(env.robots), objects)
        self._state_keys = list(parts)
        action = _action_layout(env.robots)
        names = ["wrist" if name == _WRIST else name for name in env.sim.model.camera_names]
        self.spec = Spec(
            action,
            Layout.of(*parts.values()),
            dict.fromkeys(some_of("camera", camera, names), size),
            control_hz=float(env.control_freq),
            hold=tuple(-1.0 if p.gripper else 0.0 for p in action.parts for _ in range(p.size)),
        )

    def reset(self, start: Start) -> Scene:
        with _seeded(self._env, start.seed), quietly():
            self._place(start)
        # Sizes of objects and places of fixtures are drawn too, and they live in the model.
        model, data = self._env.sim.model._model, self._env.sim.data._data
        world = np.concatenate([data.qpos, model.body_pos.ravel(), model.geom_size.ravel()])
        return Scene(self._instruction, world=world)

    def step(self, action: Array) -> Step:
        executed = action.clip(-1.0, 1.0)
        self._observation, reward, done, _ = self._env.step(executed.copy())
        require_stable(self._env.sim.data._data)
        success = bool(self._env._check_success())
        # Wipe gives up at a collision or a joint's limit. LIBERO's `done` only repeats success.
        return Step(executed, success, reward=float(reward), done=bool(done) and not success)

    def state(self) -> Array:
        pieces = [np.ravel(self._observation[key]) for key in self._state_keys]
        return np.concatenate(pieces, dtype=np.float64)

    def raw(self) -> Mapping[str, Array]:
        return copy.deepcopy(self._observation)

    def simulation(self) -> Simulation:
        """The physics' own data, where the cameras draw from a copy."""
        held, data = super().simulation(), self._env.sim.data._data

        def redraw() -> None:
            held.redraw()
            mujoco.mj_camlight(held.model, data)

        return replace(held, data=data, redraw=redraw)

    def close(self) -> None:
        """Free the model. A later reset compiles another."""
        if self._env.sim is not None:
            super().close()
            del self._cameras
            self._env.close()

    def _place(self, start: Start) -> None:
        no_room = import_module("robosuite.utils.errors").RandomizationError
        for _ in range(_PLACEMENT_TRIES):
            try:
                self._observation = self._env.reset()
            except no_room:
                continue
            return
        raise RigFault(f"robosuite found no room for the objects with seed {start.seed}.")

    def _hold_frame(self) -> float:
        """A sensor that stands where robosuite's cameras would, on the same timer."""
        if not hasattr(self, "_cameras"):
            self._cameras = HeldFrame(self._env.sim)
        elif self._cameras.sim is not self._env.sim:  # a reset compiles a new model
            self._free_buffers()
            self._cameras = HeldFrame(self._env.sim)
        self._cameras.hold()
        return 0.0

    def _view(self, camera: str) -> tuple[str, int, int]:
        return _WRIST if camera == "wrist" else camera, *self.spec.cameras[camera]


@contextmanager
def _seeded(env: Any, seed: int) -> Iterator[None]:
    """robosuite draws from NumPy's global stream, which a policy may be using too."""
    before = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    if hasattr(env, "rng"):  # later versions share this generator with their samplers
        env.rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state
    try:
        yield
    finally:
        np.random.set_state(before)  # noqa: NPY002


def _prefix(arm: int) -> str:
    return f"robot{arm}_" if arm else ""


def _action_layout(robots: list[Any]) -> Layout:
    """A hand that holds a sponge or a peg has no gripper."""
    parts = [
        replace(part, name=_prefix(arm) + part.name)
        for arm, robot in enumerate(robots)
        for part in (_ARM if robot.action_dim == 7 else _ARM[:2])
    ]
    return Layout.of(*parts, limit=1.0)


def _state_parts(observation: Mapping[str, Array], arms: int, objects: bool) -> dict[str, Part]:
    """From robosuite's keys to the parts of the state."""
    parts = {}
    for arm in range(arms):
        key, name = f"robot{arm}_", _prefix(arm)
        parts[f"{key}eef_pos"] = Part(f"{name}eef_position", 3, unit="m")
        parts[f"{key}eef_quat"] = Part(f"{name}eef_quat", 4, rotation="quat_xyzw")
        if fingers := np.size(observation.get(f"{key}gripper_qpos", ())):
            parts[f"{key}gripper_qpos"] = Part(f"{name}gripper_qpos", fingers)
    if objects:
        parts["object-state"] = Part("objects", len(observation["object-state"]))
    return parts
