"""Builds the MuJoCo model of a task from primitive shapes."""

from __future__ import annotations

from itertools import pairwise
from math import ceil, cos, pi, sin, tan
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from robotrial.envs.tabletop.bystanders import bystander_geoms
from robotrial.envs.tabletop.robot import Arm, Controller, Gripper, Vector
from robotrial.envs.tabletop.scenery import (
    BLOCKS,
    CONTAINERS,
    DRAWER_TRAVEL,
    FILM,
    Camera,
    Room,
    Thing,
)
from robotrial.envs.tabletop.snapshot import FINGERS
from robotrial.envs.tabletop.tasks import TaskDesign
from robotrial.physics.simulator import mujoco

_LONGEST_TIMESTEP = 1 / 120
_SHELL = (0.95, 0.95, 0.96, 1)
_TRIM = (0.20, 0.22, 0.26, 1)
_WOOD = (0.93, 0.91, 0.87, 1)
# Collision masks: the hand meets everything but itself, and fixtures meet only what moves freely.
_HAND = {"contype": 1, "conaffinity": 0}
_LOOSE = {"contype": 2, "conaffinity": 3}
_FIXED = {"contype": 0, "conaffinity": 3}
# As stiff as the timestep allows: MuJoCo needs a time constant of two timesteps.
_CONTACT = {"solref": (2 * _LONGEST_TIMESTEP, 1), "solimp": (0.95, 0.99, 0.002), "friction": 0.3}
_TEXTURES: dict[str, dict[str, object]] = {
    "chequered": {"type": "cube", "builtin": "checker", "rgb2": (0.35, 0.35, 0.35)},
    "planks": {"type": "2d", "builtin": "flat", "mark": "edge", "markrgb": (0.35, 0.28, 0.2)},
    "speckled": {"type": "2d", "builtin": "flat", "mark": "random", "random": 0.25},
    "tiles": {"type": "2d", "builtin": "checker", "rgb2": (0.45, 0.45, 0.5)},
}
_MATERIALS: dict[str, dict[str, object]] = {
    "glowing": {"emission": 0.6},
    "chequered": {"texture": "chequered"},
    "planks": {"texture": "planks", "texrepeat": (1, 14)},
    "speckled": {"texture": "speckled", "texrepeat": (3, 3)},
    "tiles": {"texture": "tiles", "texrepeat": (7, 8)},
}


def compile_model(design: TaskDesign) -> Any:
    """The arm's joints come first in the state, then the fingers', then each thing's."""
    root = Element("mujoco")
    period = 1 / design.controller.hz
    timestep = period / ceil(period / _LONGEST_TIMESTEP - 1e-9)
    _add(root, "compiler", angle="radian")
    # An elliptic cone with stiff friction keeps a held block from creeping out of the fingers.
    _add(
        root,
        "option",
        timestep=timestep,
        cone="elliptic",
        impratio=10,
        tolerance=1e-6,
    )
    _add(root, "size", memory="4M")
    defaults = _add(root, "default")
    _add(defaults, "geom", type="box", contype=0, conaffinity=0, **_CONTACT)
    world = _add(root, "worldbody")
    _room(root, world, design.room)
    hand = _arm(world, _add(root, "actuator"), design.arm, design.controller)
    for camera in (*design.cameras, FILM):
        _camera(hand if camera.on_hand else world, camera)
    for thing in design.things:
        _BUILDERS[thing.kind](world, thing)
    for name, geoms in bystander_geoms(design.room):
        body = _add(world, "body", name=name, mocap="true")
        for geom in geoms:
            _add(body, "geom", **geom)
    _materials(root, {design.room.surface, *(thing.material for thing in design.things)})
    return mujoco.MjModel.from_xml_string(tostring(root, encoding="unicode"))


def _add(parent: Element, tag: str, **attributes: object) -> Element:
    words = {
        key: " ".join(map(str, np.ravel(np.array(value)))) for key, value in attributes.items()
    }
    return SubElement(parent, tag, words)


def _materials(root: Element, names: set[str]) -> None:
    assets = _add(root, "asset")
    for name in sorted(names & set(_MATERIALS)):
        if name in _TEXTURES:
            white = {"rgb1": (1, 1, 1), "rgb2": (1, 1, 1), "width": 32, "height": 32}
            _add(assets, "texture", name=name, **white | _TEXTURES[name])
        _add(assets, "material", name=name, **_MATERIALS[name])


def _look(rgb: Vector, material: str) -> dict[str, object]:
    rgba = (*rgb, 0.45 if material == "translucent" else 1)
    return {"rgba": rgba, "material": material} if material in _MATERIALS else {"rgba": rgba}


def _room(root: Element, world: Element, room: Room) -> None:
    _add(root, "statistic", extent=1, center=(0.45, 0, 0.1))
    visual = _add(root, "visual")
    _add(visual, "global", offwidth=320, offheight=240)
    # Few polygons, a small shadow map and no multisampling keep software rendering quick.
    _add(visual, "quality", shadowsize=512, offsamples=0, numslices=16, numstacks=6, numquads=1)
    _add(visual, "map", znear=0.01, zfar=10, shadowclip=0.75)
    _add(visual, "headlight", ambient=[room.ambient] * 3, diffuse=[0.25] * 3, specular=[0] * 3)
    towards = -np.array(room.light_from)
    _add(
        world,
        "light",
        directional="true",
        pos=(0.45, 0, 0) - towards,
        dir=towards,
        diffuse=[room.light] * 3,
        specular=[0.1] * 3,
        castshadow=str(room.shadows).lower(),
    )
    table = _add(world, "body", name="table")
    # A plane is far cheaper to collide with than the box that is drawn.
    _add(table, "geom", type="plane", size=(1, 1, 1), group=3, **_FIXED)
    _add(
        table, "geom", size=(0.6, 0.7, 0.02), pos=(0.3, 0, -0.02), **_look(room.table, room.surface)
    )
    _add(
        world,
        "geom",
        type="plane",
        size=(3, 5, 1),
        pos=(-0.3, 0, 0),
        zaxis=(1, 0, 0),
        rgba=(*room.wall, 1),
    )
    _add(world, "geom", type="plane", size=(1, 3, 1), pos=(0.4, 0, -0.7), rgba=(*room.floor, 1))


def _camera(parent: Element, camera: Camera) -> None:
    forward = np.subtract(camera.looks_at, camera.position)
    right = np.cross(forward, (1, 0, 0) if camera.on_hand else (0, 0, 1))
    axes = (*right, *np.cross(right, forward))
    _add(parent, "camera", name=camera.name, pos=camera.position, xyaxes=axes, fovy=camera.fovy)


def _arm(world: Element, actuators: Element, arm: Arm, controller: Controller) -> Element:
    """Returns the hand. Links are only drawn: the workspace keeps them clear of everything."""
    body = world
    _add(world, "geom", type="cylinder", size=(0.085, 0.02), pos=(0, 0, 0.02), rgba=_TRIM)
    for number, link in enumerate(arm.links, start=1):
        name = f"joint {number}"
        offset = (link.a, -sin(link.alpha) * link.d, cos(link.alpha) * link.d)
        corners = [(0, 0, 0), (0.0, 0.75 * offset[1], 0.75 * offset[2]), offset]
        if link.a < 0:
            corners[1] = (link.a, 0.25 * offset[1], 0.25 * offset[2])
        for begin, end in pairwise(corners if link.a and link.d else corners[::2]):
            if any(end):
                _add(
                    body,
                    "geom",
                    type="capsule",
                    fromto=(*begin, *end),
                    size=link.radius,
                    rgba=_SHELL,
                )
        body = _add(body, "body", pos=offset, euler=(link.alpha, 0, 0), gravcomp=1)
        _add(body, "inertial", pos=(0, 0, 0), mass=link.mass, diaginertia=[link.mass / 200] * 3)
        if not link.d:
            _add(
                body,
                "geom",
                type="cylinder",
                size=(0.85 * link.radius, link.radius + 0.012),
                rgba=_TRIM,
            )
        stiffness = controller.stiffness * link.torque
        _add(
            body,
            "joint",
            name=name,
            range=link.limits,
            armature=0.2,
            damping=stiffness * controller.lag,
        )
        _add(
            actuators,
            "position",
            joint=name,
            kp=stiffness,
            ctrlrange=link.limits,
            forcerange=(-link.torque, link.torque),
        )
    _add(
        body,
        "geom",
        type="cylinder",
        fromto=(0, 0, 0, 0, 0, arm.flange),
        size=arm.links[-1].radius,
        rgba=_SHELL,
    )
    return _gripper(body, actuators, arm.flange, arm.gripper)


def _gripper(wrist: Element, actuators: Element, flange: float, gripper: Gripper) -> Element:
    hand = _add(
        wrist, "body", name="palm", pos=(0, 0, flange), euler=(0, 0, gripper.twist), gravcomp=1
    )
    stroke = gripper.opening / 2
    _add(
        hand,
        "geom",
        size=(0.022, stroke + 0.025, 0.022),
        pos=(0, 0, 0.028),
        mass=0.5,
        rgba=_SHELL,
        **_HAND,
    )
    _add(hand, "geom", type="cylinder", size=(0.04, 0.006), mass=0, rgba=_TRIM)
    _add(hand, "site", name="hand", pos=(0, 0, gripper.reach), group=3)
    length = gripper.reach + 0.009 - 0.05
    for name, side in zip(FINGERS, (1, -1), strict=True):
        finger = _add(hand, "body", name=name, gravcomp=1)
        _add(
            finger,
            "joint",
            name=name,
            type="slide",
            axis=(0, side, 0),
            armature=0.5,  # enough to keep the pads from chattering at this timestep
            range=(-0.002, stroke + 0.002),
            damping=gripper.stiffness * 0.05,
        )
        _add(
            finger,
            "geom",
            size=(0.01, 0.005, length / 2),
            pos=(0, side * 0.005, 0.05 + length / 2),
            mass=0.03,
            friction=gripper.friction,
            rgba=_TRIM,
            **_HAND,
        )
        _add(actuators, "position", joint=name, kp=gripper.stiffness, ctrlrange=(0, stroke))
    return hand


def _block(world: Element, thing: Thing) -> None:
    body = _add(world, "body", name=thing.name)
    _add(body, "freejoint")
    kind, sizes = BLOCKS[thing.shape or "cube"]
    # A ball that nothing slows would never come to rest.
    rolling = {"condim": 6, "friction": (thing.friction, 0.005, 0.003)} if kind == "sphere" else {}
    _add(
        body,
        "geom",
        type=kind,
        size=np.multiply(thing.size, sizes),
        mass=thing.mass,
        **{"friction": thing.friction, **rolling},
        **_look(thing.colour.rgb, thing.material),
        **_LOOSE,
    )


def _mat(world: Element, thing: Thing) -> Element:
    body = _add(world, "body", name=thing.name, mocap="true")
    square = {"size": (thing.size, thing.size, 0.001)}
    disc = {"type": "cylinder", "size": (thing.size, 0.001)}
    _add(body, "geom", rgba=(*thing.colour.rgb, 1), **(square if thing.shape == "box" else disc))
    return body


def _bowl(world: Element, thing: Thing) -> None:
    body = _mat(world, thing)
    _, sides, flare, half_height = CONTAINERS[thing.shape or "bowl"]
    height = round(half_height - 0.002, 6)
    middle = thing.size + half_height * sin(flare)
    half_width = (middle + half_height * sin(flare) + 0.002) * tan(pi / sides)
    for side in range(sides):
        frame = _add(body, "frame", euler=(0, 0, 2 * pi * side / sides))
        _add(
            frame,
            "geom",
            size=(0.003, half_width, half_height),
            pos=(middle, 0, height),
            euler=(0, flare, 0),
            rgba=(*thing.colour.rgb, 1),
            **_FIXED,
        )


def _drawer(world: Element, thing: Thing) -> None:
    """A cabinet whose drawer slides out along its own +x. The drawer's origin is its knob."""
    half, height, knob = thing.size, 0.04, thing.size + 0.04
    cabinet = _add(world, "body", name=f"{thing.name}'s cabinet", mocap="true")
    _add(
        cabinet, "geom", size=(half, half + 0.008, height), pos=(0, 0, height), rgba=_WOOD, **_FIXED
    )
    drawer = _add(cabinet, "body", name=thing.name, pos=(knob, 0, height))
    _add(drawer, "inertial", pos=(-knob, 0, 0), mass=thing.mass, diaginertia=[0.001] * 3)
    _add(drawer, "joint", type="slide", axis=(1, 0, 0), range=(-0.001, DRAWER_TRAVEL), damping=6)
    panels = (
        ((0.004, half, 0.033), (half + 0.004 - knob, 0, 0)),
        ((half, half - 0.004, 0.002), (0.001 - knob, 0, -0.028)),
        ((half, 0.002, 0.026), (0.001 - knob, half - 0.004, -0.002)),
        ((half, 0.002, 0.026), (0.001 - knob, 0.004 - half, -0.002)),
    )
    for size, position in panels:
        _add(
            drawer,
            "geom",
            size=size,
            pos=position,
            **_look(thing.colour.rgb, thing.material),
            **_FIXED,
        )
    _add(drawer, "geom", size=(0.012, 0.012, 0.012), rgba=_TRIM, **_FIXED)
    _add(drawer, "geom", size=(0.012, 0.005, 0.005), pos=(-0.022, 0, 0), rgba=_TRIM, **_FIXED)


_BUILDERS = {"block": _block, "mat": _mat, "bowl": _bowl, "drawer": _drawer}
