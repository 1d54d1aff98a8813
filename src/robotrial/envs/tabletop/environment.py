"""One tabletop task behind the environment protocol."""

from __future__ import annotations

from collections.abc import Sequence
from math import isfinite

import numpy as np

from robotrial.core.environment import Scene, Simulation, Start, Step
from robotrial.core.errors import InputError, PolicyFault, unknown
from robotrial.core.policy import Calibration
from robotrial.core.spec import Array, Image, Layout, Part, Spec
from robotrial.envs.tabletop.bystanders import Bystanders
from robotrial.envs.tabletop.errands import Errands
from robotrial.envs.tabletop.goals import Goal
from robotrial.envs.tabletop.referee import Referee
from robotrial.envs.tabletop.robot import PANDA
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

    _now: Snapshot

    def __init__(self, design: TaskDesign, *, state: str = "robot", image_size: int = 128) -> None:
        self.check_options(state, image_size)
        self.design = design
        self._shows_objects = state == "objects"
        self._world = World(design)
        self.model, self.data = self._world.model, self._world.data
        self._cameras = Cameras(self.model, self.data)
        self._no_joints = [0.0] * (_joint_count(design) - len(design.arm.links))
        peopled = design.room.distractors or design.room.person
        self._bystanders = Bystanders(self.model, self.data, design.room) if peopled else None
        self._errands: Errands | None = None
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
        self._begin(self._world.reset(np.random.default_rng(start.seed)))
        self._steps = 0
        self.moved: int | None = None
        """The thing that `move` has put elsewhere."""
        if self._bystanders:
            self._bystanders.reset(start.seed, self._now)
        return self.scene()

    def scene(self) -> Scene:
        """As things stand before the first step."""
        design, data, now = self.design, self.data, self._now
        words = {
            "target": now.things[now.target].name,
            "destination": now.things[now.destination].name,
        }
        rival = next(iter(now.rivals(now.target)), None)
        own = slice(self._bystanders.first if self._bystanders else None)
        roles = (now.target, now.destination)
        return Scene(
            instruction=design.instruction.format_map(words),
            object=words["target"],
            name=design.room.name,
            camera="+".join(self.spec.cameras),
            world=np.concatenate(
                (data.qpos, data.mocap_pos[own], data.mocap_quat[own], roles), axis=None
            ),
            words=words,
            other_instruction=None
            if rival is None
            else design.instruction.format_map(words | {"target": now.things[rival].name}),
        )

    def move(self, index: int, x: float, y: float, yaw: float) -> None:
        """Put one thing elsewhere, before the first step."""
        self._begin(self._world.move(index, x, y, yaw))
        self.moved = index

    def slide(self, block: int, x: float, y: float) -> None:
        """Put a block elsewhere between two steps."""
        self._world.slide(block, x, y)

    def ask(self, goal: type[Goal], roles: Sequence[tuple[int, int]]) -> None:
        """Before the first step: set another goal, for each pair of target and destination."""
        self._errands = Errands(goal, roles, self._now, self.design.controller.hz)
        self._now = self._errands.view(self._now)

    @property
    def has_other_goal(self) -> bool:
        return self._errands is not None

    def step(self, action: Array) -> Step:
        asked = np.asarray(action, dtype=np.float64)
        if asked.shape != (5,) or not all(map(isfinite, values := asked.tolist())):
            raise PolicyFault(f"A tabletop action is 5 finite numbers, not {asked}.")
        clipped = [min(max(value, -1.0), 1.0) for value in values]
        self._now = self._world.step(clipped)
        self._steps += 1
        if self._errands is None:
            return self._referee.judge(self._now, np.array(clipped))
        self._now, result = self._errands.judge(self._now, np.array(clipped))
        return result

    def state(self) -> Array:
        now = self._now
        values = [*now.hand, now.opening, *self._world.servo.joints.tolist(), *self._no_joints]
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

    def simulation(self) -> Simulation:
        return self._cameras.simulation({name: name for name in self.spec.cameras})

    def close(self) -> None:
        self._cameras.close()

    def _begin(self, now: Snapshot) -> None:
        self._now, self._errands = now, None
        self._referee = Referee(self.design.goal(now), self.design.controller.hz)

    def _placed_cameras(self) -> Cameras:
        if self._bystanders:
            self._bystanders.place(self._steps / self.design.controller.hz)
        mujoco.mj_camlight(self.model, self.data)
        return self._cameras

    def _size(self, camera: str) -> tuple[int, int]:
        if camera not in self.spec.cameras:
            raise unknown("camera", camera, self.spec.cameras)
        return self.spec.cameras[camera]


def _joint_count(design: TaskDesign) -> int:
    """A shorter arm's joints are padded with zeros, so that policies keep their layout."""
    return max(len(design.arm.links), len(PANDA.links))


def _spec(design: TaskDesign, shows_objects: bool, image_size: int) -> Spec:
    controller = design.controller
    state = [
        Part("position", 3, "m", "absolute"),
        Part("yaw", 1, "rad", "absolute"),
        Part("gripper", 1, "m", "absolute", gripper="high_opens"),
        Part("joints", _joint_count(design), "rad", "absolute"),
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
