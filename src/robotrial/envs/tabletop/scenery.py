"""What stands on the table, how it is lit and from where it is seen, as data.

The robot faces +x, with +y to its left. The table's surface is z = 0.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from robotrial.core.errors import InputError
from robotrial.envs.tabletop.robot import Span, Vector

DRAWER_TRAVEL = 0.11
_MOST_PLACEMENT_TRIES = 2000

BLOCKS = {
    "cube": ("box", (1.0, 1.0, 1.0)),
    "narrow": ("box", (1.0, 0.6, 1.0)),
    "oblong": ("box", (1.5, 0.9, 1.0)),
    "can": ("cylinder", (1.0, 1.0)),
    "ball": ("sphere", (1.0,)),
}
"""MuJoCo's type of geom, and its sizes as multiples of the thing's. All are equally tall."""
CONTAINERS = {
    "bowl": (1.0, 16, 0.3, 0.017),
    "plate": (1.0, 16, 0.9, 0.006),
    "box": (0.92, 4, 0.0, 0.022),
    "cup": (0.78, 16, 0.05, 0.026),
}
"""The width as a multiple of the bowl's, and the walls: number, flare and half their height."""
MATERIALS = ("matte", "glowing", "translucent", "chequered")
SURFACES = ("plain", "planks", "speckled", "tiles")


@dataclass(frozen=True)
class Colour:
    name: str
    rgb: Vector


@dataclass(frozen=True)
class Region:
    """Where a thing may start. Two things are at least the sum of their clearances apart."""

    x: Span
    y: Span
    yaw: Span = (0.0, 0.0)
    clearance: float = 0.05


@dataclass(frozen=True)
class Thing:
    """A loose block, or a container that is fixed to the table."""

    kind: Literal["block", "bowl", "mat", "drawer"]
    colour: Colour
    size: float
    """Half the width: a radius, for round things."""
    region: Region
    mass: float = 0.06
    friction: float = 0.5
    shape: str | None = None
    """Another than its kind's usual one: a key of `BLOCKS` or of `CONTAINERS`."""
    material: str = "matte"

    @property
    def name(self) -> str:
        noun = self.shape if self.shape in ("can", "ball", *CONTAINERS) else self.kind
        return f"{self.colour.name} {noun}"


@dataclass(frozen=True)
class Camera:
    """Upright, at `position`, and facing `looks_at`. On the hand, both are in the hand's frame."""

    name: str
    position: Vector
    looks_at: Vector
    fovy: float
    """Degrees."""
    on_hand: bool = False


@dataclass(frozen=True)
class Room:
    name: str = "studio"
    table: Vector = (0.87, 0.77, 0.63)
    floor: Vector = (0.45, 0.52, 0.60)
    wall: Vector = (0.80, 0.89, 0.97)
    light_from: Vector = (0.5, -0.3, 1.6)
    light: float = 0.35
    ambient: float = 0.45
    shadows: bool = True
    surface: str = "plain"
    distractors: int = 0
    person: float = 0.0
    """How far a person's hand reaches in from the table's side, in metres. 0 for nobody."""


STUDIO = Room()
FRONT = Camera("front", (1.15, 0.0, 0.62), (0.49, 0.0, 0.06), 46)
WRIST = Camera("wrist", (0.075, 0.0, 0.02), (0.0, 0.0, 0.17), 80, on_hand=True)
FILM = Camera("film", (1.25, -0.50, 0.58), (0.44, 0.0, 0.14), 38)


def scatter(things: tuple[Thing, ...], rng: np.random.Generator) -> list[Vector]:
    """An x, y and yaw for each thing, inside its region and clear of the others."""
    regions = [thing.region for thing in things]
    spans = np.array([(region.x, region.y, region.yaw) for region in regions])
    clearance = np.array([region.clearance for region in regions])
    needed = np.triu(clearance[:, None] + clearance, k=1)
    for _ in range(_MOST_PLACEMENT_TRIES):
        layouts = rng.uniform(spans[..., 0], spans[..., 1], (32, len(things), 3))
        places = layouts[..., 0] + 1j * layouts[..., 1]
        clear = (abs(places[:, :, None] - places[:, None]) >= needed).all(axis=(1, 2))
        if clear.any():
            return [(x, y, yaw) for x, y, yaw in layouts[clear.argmax()].tolist()]
    names = ", ".join(thing.name for thing in things)
    raise InputError(f"There is no room on the table for: {names}. Widen their regions.")
