"""Builds the MuJoCo model of a task from primitive shapes."""

from __future__ import annotations

from math import ceil, pi, sin, tan
from typing import Any
from xml.etree.ElementTree import Element, tostring

import numpy as np

from robotrial.envs.tabletop.bystanders import bystander_geoms
from robotrial.envs.tabletop.elements import FIXED, LOOSE, TRIM, add
from robotrial.envs.tabletop.mjcf_arm import add_arm
from robotrial.envs.tabletop.robot import Vector
from robotrial.envs.tabletop.scenery import (
    BLOCKS,
    CONTAINERS,
    DRAWER_TRAVEL,
    FILM,
    Camera,
    Room,
    Thing,
)
from robotrial.envs.tabletop.tasks import TaskDesign
from robotrial.physics.simulator import mujoco

_LONGEST_TIMESTEP = 1 / 120
_WOOD = (0.93, 0.91, 0.87, 1)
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
    add(root, "compiler", angle="radian")
    # An elliptic cone with stiff friction keeps a held block from creeping out of the fingers.
    add(
        root,
        "option",
        timestep=timestep,
        cone="elliptic",
        impratio=10,
        tolerance=1e-6,
    )
    add(root, "size", memory="4M")
    defaults = add(root, "default")
    add(defaults, "geom", type="box", contype=0, conaffinity=0, **_CONTACT)
    world = add(root, "worldbody")
    _room(root, world, design.room)
    hand = add_arm(world, add(root, "actuator"), design.arm, design.controller)
    for camera in (*design.cameras, FILM):
        _camera(hand if camera.on_hand else world, camera)
    for thing in design.things:
        _BUILDERS[thing.kind](world, thing)
    for name, geoms in bystander_geoms(design.room):
        body = add(world, "body", name=name, mocap="true")
        for geom in geoms:
            add(body, "geom", **geom)
    _materials(root, {design.room.surface, *(thing.material for thing in design.things)})
    return mujoco.MjModel.from_xml_string(tostring(root, encoding="unicode"))


def _materials(root: Element, names: set[str]) -> None:
    assets = add(root, "asset")
    for name in sorted(names & set(_MATERIALS)):
        if name in _TEXTURES:
            white = {"rgb1": (1, 1, 1), "rgb2": (1, 1, 1), "width": 32, "height": 32}
            add(assets, "texture", name=name, **white | _TEXTURES[name])
        add(assets, "material", name=name, **_MATERIALS[name])


def _look(rgb: Vector, material: str) -> dict[str, object]:
    rgba = (*rgb, 0.45 if material == "translucent" else 1)
    return {"rgba": rgba, "material": material} if material in _MATERIALS else {"rgba": rgba}


def _room(root: Element, world: Element, room: Room) -> None:
    add(root, "statistic", extent=1, center=(0.45, 0, 0.1))
    visual = add(root, "visual")
    add(visual, "global", offwidth=320, offheight=240)
    # Few polygons, a small shadow map and no multisampling keep software rendering quick.
    add(visual, "quality", shadowsize=512, offsamples=0, numslices=16, numstacks=6, numquads=1)
    add(visual, "map", znear=0.01, zfar=10, shadowclip=0.75)
    add(visual, "headlight", ambient=[room.ambient] * 3, diffuse=[0.25] * 3, specular=[0] * 3)
    towards = -np.array(room.light_from)
    add(
        world,
        "light",
        directional="true",
        pos=(0.45, 0, 0) - towards,
        dir=towards,
        diffuse=[room.light] * 3,
        specular=[0.1] * 3,
        castshadow=str(room.shadows).lower(),
    )
    table = add(world, "body", name="table")
    # A plane is far cheaper to collide with than the box that is drawn.
    add(table, "geom", type="plane", size=(1, 1, 1), group=3, **FIXED)
    add(
        table, "geom", size=(0.6, 0.7, 0.02), pos=(0.3, 0, -0.02), **_look(room.table, room.surface)
    )
    add(
        world,
        "geom",
        type="plane",
        size=(3, 5, 1),
        pos=(-0.3, 0, 0),
        zaxis=(1, 0, 0),
        rgba=(*room.wall, 1),
    )
    add(world, "geom", type="plane", size=(1, 3, 1), pos=(0.4, 0, -0.7), rgba=(*room.floor, 1))


def _camera(parent: Element, camera: Camera) -> None:
    forward = np.subtract(camera.looks_at, camera.position)
    right = np.cross(forward, (1, 0, 0) if camera.on_hand else (0, 0, 1))
    axes = (*right, *np.cross(right, forward))
    add(parent, "camera", name=camera.name, pos=camera.position, xyaxes=axes, fovy=camera.fovy)


def _block(world: Element, thing: Thing) -> None:
    body = add(world, "body", name=thing.name)
    add(body, "freejoint")
    kind, sizes = BLOCKS[thing.shape or "cube"]
    # A ball that nothing slows would never come to rest.
    rolling = {"condim": 6, "friction": (thing.friction, 0.005, 0.003)} if kind == "sphere" else {}
    add(
        body,
        "geom",
        type=kind,
        size=np.multiply(thing.size, sizes),
        mass=thing.mass,
        **{"friction": thing.friction, **rolling},
        **_look(thing.colour.rgb, thing.material),
        **LOOSE,
    )


def _mat(world: Element, thing: Thing) -> Element:
    body = add(world, "body", name=thing.name, mocap="true")
    square = {"size": (thing.size, thing.size, 0.001)}
    disc = {"type": "cylinder", "size": (thing.size, 0.001)}
    add(body, "geom", rgba=(*thing.colour.rgb, 1), **(square if thing.shape == "box" else disc))
    return body


def _bowl(world: Element, thing: Thing) -> None:
    body = _mat(world, thing)
    _, sides, flare, half_height = CONTAINERS[thing.shape or "bowl"]
    height = round(half_height - 0.002, 6)
    middle = thing.size + half_height * sin(flare)
    half_width = (middle + half_height * sin(flare) + 0.002) * tan(pi / sides)
    for side in range(sides):
        frame = add(body, "frame", euler=(0, 0, 2 * pi * side / sides))
        add(
            frame,
            "geom",
            size=(0.003, half_width, half_height),
            pos=(middle, 0, height),
            euler=(0, flare, 0),
            rgba=(*thing.colour.rgb, 1),
            **FIXED,
        )


def _drawer(world: Element, thing: Thing) -> None:
    """A cabinet whose drawer slides out along its own +x. The drawer's origin is its knob."""
    half, height, knob = thing.size, 0.04, thing.size + 0.04
    cabinet = add(world, "body", name=f"{thing.name}'s cabinet", mocap="true")
    add(cabinet, "geom", size=(half, half + 0.008, height), pos=(0, 0, height), rgba=_WOOD, **FIXED)
    drawer = add(cabinet, "body", name=thing.name, pos=(knob, 0, height))
    add(drawer, "inertial", pos=(-knob, 0, 0), mass=thing.mass, diaginertia=[0.001] * 3)
    add(drawer, "joint", type="slide", axis=(1, 0, 0), range=(-0.001, DRAWER_TRAVEL), damping=6)
    panels = (
        ((0.004, half, 0.033), (half + 0.004 - knob, 0, 0)),
        ((half, half - 0.004, 0.002), (0.001 - knob, 0, -0.028)),
        ((half, 0.002, 0.026), (0.001 - knob, half - 0.004, -0.002)),
        ((half, 0.002, 0.026), (0.001 - knob, 0.004 - half, -0.002)),
    )
    for size, position in panels:
        add(
            drawer,
            "geom",
            size=size,
            pos=position,
            **_look(thing.colour.rgb, thing.material),
            **FIXED,
        )
    add(drawer, "geom", size=(0.012, 0.012, 0.012), rgba=TRIM, **FIXED)
    add(drawer, "geom", size=(0.012, 0.005, 0.005), pos=(-0.022, 0, 0), rgba=TRIM, **FIXED)


_BUILDERS = {"block": _block, "mat": _mat, "bowl": _bowl, "drawer": _drawer}
