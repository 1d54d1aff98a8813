"""The physics of one task: sets the table, steps it, and reads what is true of it."""

from __future__ import annotations

from itertools import permutations
from math import atan2, cos, hypot, sin

import numpy as np

from robotrial.core.errors import PolicyFault
from robotrial.envs.tabletop.control import Servo
from robotrial.envs.tabletop.mjcf import compile_model
from robotrial.envs.tabletop.scenery import scatter
from robotrial.envs.tabletop.snapshot import FINGERS, Contacts, Pose, Snapshot, ThingState
from robotrial.envs.tabletop.tasks import TaskDesign
from robotrial.physics.simulator import mujoco

_HAND_STARTS = ((0.42, -0.04, 0.20), (0.48, 0.04, 0.24))
_STILL = 0.02  # m/s, of the centre and of a corner about it
_SQUEEZE = 0.004  # how far a thing must keep the fingers apart to count as held


class World:
    def __init__(self, design: TaskDesign) -> None:
        self._design = design
        self.model = model = compile_model(design)
        self.data = data = mujoco.MjData(model)
        self.servo = Servo(model, data, design.arm, design.controller)
        self._substeps = round(1 / (design.controller.hz * model.opt.timestep))
        self._owners = [model.body(body).name for body in model.geom_bodyid]
        self._names = [thing.name for thing in design.things]
        self._bodies = [model.body(name).id for name in self._names]
        self._addresses = [
            (int(model.jnt_qposadr[model.body_jntadr[body]]), int(model.body_dofadr[body]))
            for body in self._bodies
        ]
        self._warnings = data.warning.number
        self._roles = (0, 0)
        self._geom_pairs = b""
        self._contacts: Contacts = frozenset()

    def reset(self, rng: np.random.Generator) -> Snapshot:
        """Draw where everything stands, and which things the instruction is about."""
        mujoco.mj_resetData(self.model, self.data)
        things, goal = self._design.things, self._design.goal
        for index, place in enumerate(scatter(things, rng)):
            self._put(index, *place)
        if goal.destination_kind is None:
            roles = [(i, i) for i, thing in enumerate(things) if thing.kind == goal.target_kind]
        else:
            roles = [
                (i, j)
                for i, j in permutations(range(len(things)), 2)
                if (things[i].kind, things[j].kind) == (goal.target_kind, goal.destination_kind)
            ]
        self._roles = roles[rng.integers(len(roles))]
        x, y, z = rng.uniform(*_HAND_STARTS).tolist()
        self.servo.place(Pose(x, y, z, 0.0))
        mujoco.mj_forward(self.model, self.data)
        return self._snapshot(self._read_contacts())

    def move(self, index: int, x: float, y: float, yaw: float) -> Snapshot:
        """Put one thing elsewhere, before the first step."""
        self._put(index, x, y, yaw)
        mujoco.mj_forward(self.model, self.data)
        return self._snapshot(self._read_contacts())

    def slide(self, block: int, x: float, y: float) -> None:
        """Put a block elsewhere between two steps, at the same height and angle."""
        address = self._addresses[block][0]
        self.data.qpos[address : address + 2] = x, y

    def step(self, action: list[float]) -> Snapshot:
        self.servo.command(action)
        touched: Contacts = frozenset()
        for _ in range(self._substeps):
            mujoco.mj_step(self.model, self.data)
            if not (contacts := self._read_contacts()) <= touched:
                touched |= contacts
        # MuJoCo answers a blow-up by putting everything back at the origin and carrying on.
        if any(self._warnings.tolist()):
            kind = mujoco.mjtWarning(int(self._warnings.argmax())).name
            raise PolicyFault(f"The physics became unstable ({kind}).")
        self.servo.locate()
        return self._snapshot(touched)

    def _snapshot(self, touched: Contacts) -> Snapshot:
        design, servo = self._design, self.servo
        opening, asked = servo.gap()
        held = self._between_fingers(touched) if opening - asked > _SQUEEZE else None
        return Snapshot(
            servo.hand(),
            servo.aim,
            opening,
            self._things(),
            *self._roles,
            held,
            self._contacts,
            touched,
            design.goal.skill,
            design.controller.stride,
            design.controller.turn,
        )

    def _put(self, index: int, x: float, y: float, yaw: float) -> None:
        thing = self._design.things[index]
        rotation = (cos(yaw / 2), 0, 0, sin(yaw / 2))
        if thing.kind == "block":
            address = self._addresses[index][0]
            self.data.qpos[address : address + 7] = (x, y, thing.size, *rotation)
        else:
            mocap = self.model.body_mocapid[self.model.body_rootid[self._bodies[index]]]
            self.data.mocap_pos[mocap] = (x, y, 0)
            self.data.mocap_quat[mocap] = rotation

    def _things(self) -> tuple[ThingState, ...]:
        data = self.data
        positions, rotations, speeds = data.xpos, data.xmat, data.qvel.tolist()
        states = []
        for thing, name, body, (address, dof) in zip(
            self._design.things, self._names, self._bodies, self._addresses, strict=True
        ):
            x, y, z = positions[body].tolist()
            xx, xy, _, yx, yy, _, zx, _, _ = rotations[body].tolist()
            # A block that has rolled over may have its x axis upright.
            yaw = atan2(yx, xx) if abs(zx) < 0.7 else atan2(yy, xy)
            travel = speed = 0.0
            if thing.kind == "block":
                travel = z - thing.size
                spin = hypot(*speeds[dof + 3 : dof + 6])
                speed = hypot(*speeds[dof : dof + 3]) + spin * thing.size
            elif thing.kind == "drawer":
                travel, speed = float(data.qpos[address]), abs(speeds[dof])
            pose = Pose(x, y, z, yaw)
            states.append(ThingState(name, thing.kind, thing.size, pose, travel, speed < _STILL))
        return tuple(states)

    def _read_contacts(self) -> Contacts:
        geoms = self.data.contact.geom
        if (pairs := geoms.tobytes()) != self._geom_pairs:
            self._geom_pairs = pairs
            named = {(self._owners[one], self._owners[other]) for one, other in geoms.tolist()}
            self._contacts = frozenset((min(pair), max(pair)) for pair in named)
        return self._contacts

    def _between_fingers(self, touched: Contacts) -> int | None:
        for index, name in enumerate(self._names):
            if all((min(name, finger), max(name, finger)) in touched for finger in FINGERS):
                return index
        return None
