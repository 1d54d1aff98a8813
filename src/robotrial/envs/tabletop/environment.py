"""One tabletop task behind the environment protocol."""

from __future__ import annotations

from math import isfinite

import numpy as np

from robotrial.core.environment import Scene, Start, Step
from robotrial.core.errors import InputError, PolicyFault, unknown
from robotrial.core.policy import Calibration
from robotrial.core.spec import Array, Image, Layout, Part, Spec
from robotrial.envs.tabletop.referee import Referee
from robotrial.envs.tabletop.scenery import FILM
from robotrial.envs.tabletop.snapshot import Snapshot
from robotrial.envs.tabletop.tasks import TaskDesign
from robotrial.envs.tabletop.world import World
from robotrial.physics.cameras import Cameras
from robotrial.physics.simulator import mujoco

_STATES = ("robot", "objects")
_IMAGE_SIZES = range(16, 2049)
_FILM_SIZE = (240, 320)


class Tabletop:
    """Call `reset` first. `model` and `data` are MuJoCo's; no reset or step edits the model."""

    def __init__(self, design: TaskDesign, *, state: str = "robot", image_size: int = 128) -> None:
        self.check_options(state, image_size)
        self.design = design
        self._shows_objects = state == "objects"
        self._world = World(design)
        self.model, self.data = self._world.model, self._world.data
        self._cameras = Cameras(self.model, self.data)
        self.spec = _spec(design, self._shows_objects, image_size)

    @staticmethod
    def check_options(state: str, image_size: int) -> None:
        if state not in _STATES:
            raise unknown("tabletop state", str(state), _STATES)
        if not isinstance(image_size, int) or image_size not in _IMAGE_SIZES:
            raise InputError(
                f"image_size must be a whole number of pixels from {_IMAGE_SIZES[0]} to "
                f"{_IMAGE_SIZES[-1]}, not {image_size!r}."
            )

    def reset(self, start: Start) -> Scene:
        design, data = self.design, self.data
        self._now = now = self._world.reset(np.random.default_rng(start.seed))
        self._referee = Referee(design.goal(now), design.controller.hz)
        target, destination = now.things[now.target].name, now.things[now.destination].name
        numbers = (data.qpos, data.mocap_pos, data.mocap_quat, (now.target, now.destination))
        return Scene(
            instruction=design.instruction.format(target=target, destination=destination),
            object=target,
            name=design.room.name,
            camera="+".join(self.spec.cameras),
            world=np.concatenate(numbers, axis=None),
        )

    def step(self, action: Array) -> Step:
        asked = np.asarray(action, dtype=np.float64)
        if asked.shape != (5,) or not all(map(isfinite, values := asked.tolist())):
            raise PolicyFault(f"A tabletop action is 5 finite numbers, not {asked}.")
        clipped = [min(max(value, -1.0), 1.0) for value in values]
        self._now = self._world.step(clipped)
        return self._referee.judge(self._now, np.array(clipped))

    def state(self) -> Array:
        now = self._now
        values = [*now.hand, now.opening, *self._world.servo.joints.tolist()]
        if self._shows_objects:
            for thing in now.things:
                values += thing.pose
        return np.array(values)

    def raw(self) -> Snapshot:
        return self._now

    def render(self, camera: str) -> Image:
        return self._placed_cameras().render(camera, *self._size(camera))

    def depth(self, camera: str) -> Array:
        return self._placed_cameras().depth(camera, *self._size(camera))

    def calibration(self, camera: str) -> Calibration:
        return self._placed_cameras().calibration(camera, *self._size(camera))

    def film(self) -> Image:
        """A wider view for people, which no policy sees."""
        return self._placed_cameras().render(FILM.name, *_FILM_SIZE)

    def close(self) -> None:
        self._cameras.close()

    def _placed_cameras(self) -> Cameras:
        mujoco.mj_camlight(self.model, self.data)
        return self._cameras

    def _size(self, camera: str) -> tuple[int, int]:
        if camera not in self.spec.cameras:
            raise unknown("camera", camera, self.spec.cameras)
        return self.spec.cameras[camera]


def _spec(design: TaskDesign, shows_objects: bool, image_size: int) -> Spec:
    controller = design.controller
    state = [
        Part("position", 3, "m", "absolute"),
        Part("yaw", 1, "rad", "absolute"),
        Part("gripper", 1, "m", "absolute", gripper="high_opens"),
        Part("joints", len(design.arm.links), "rad", "absolute"),
    ]
    for thing in design.things if shows_objects else ():
        # Bowls, mats and drawers share a name, so that all tasks share one layout.
        name = f"{thing.colour.name}_{'block' if thing.kind == 'block' else 'container'}"
        state += [Part(name, 3, "m", "absolute"), Part(f"{name}_yaw", 1, "rad", "absolute")]
    return Spec(
        action=Layout.of(
            Part("position", 3, f"{controller.stride:g} m", "delta"),
            Part("yaw", 1, f"{controller.turn:g} rad", "delta"),
            Part("gripper", 1, mode="absolute", gripper="high_closes"),
            limit=1.0,
        ),
        state=Layout.of(*state),
        cameras={camera.name: (image_size, image_size) for camera in design.cameras},
        control_hz=controller.hz,
        hold=(0.0, 0.0, 0.0, 0.0, -1.0),
    )
