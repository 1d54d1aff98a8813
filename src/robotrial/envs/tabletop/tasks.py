"""The four tasks. A `TaskDesign` is everything that an environment is built from."""

from __future__ import annotations

from dataclasses import dataclass
from math import pi

from robotrial.core.environment import Task
from robotrial.envs.tabletop.goals import Goal, Open, Place, Push, Stack
from robotrial.envs.tabletop.robot import PANDA, TOP_DOWN, Arm, Controller
from robotrial.envs.tabletop.scenery import (
    FRONT,
    STUDIO,
    WRIST,
    Camera,
    Colour,
    Region,
    Room,
    Thing,
)


@dataclass(frozen=True)
class TaskDesign:
    name: str
    goal: type[Goal]
    instruction: str
    """With `{target}` and `{destination}` for the things that each start draws."""
    things: tuple[Thing, ...]
    max_steps: int = 160
    room: Room = STUDIO
    cameras: tuple[Camera, ...] = (FRONT, WRIST)
    arm: Arm = PANDA
    controller: Controller = TOP_DOWN

    def task(self) -> Task:
        return Task(self.name, self.max_steps, self.goal.stages, self.goal.incidents)


_BLOCK_COLOURS = (
    Colour("red", (0.88, 0.22, 0.20)),
    Colour("green", (0.22, 0.68, 0.34)),
    Colour("blue", (0.18, 0.42, 0.90)),
)
_YELLOW = Colour("yellow", (1.0, 0.82, 0.18))
_PURPLE = Colour("purple", (0.60, 0.40, 0.82))
_ANY_WAY = (-pi / 4, pi / 4)


def _blocks(region: Region) -> tuple[Thing, ...]:
    return tuple(Thing("block", colour, 0.02, region) for colour in _BLOCK_COLOURS)


_BLOCKS_AND_BOWLS = (
    *_blocks(Region((0.38, 0.62), (-0.20, 0.20), _ANY_WAY)),
    *(
        Thing("bowl", colour, 0.07, Region((0.40, 0.60), (-0.24, 0.24), clearance=0.10))
        for colour in (_YELLOW, _PURPLE)
    ),
)
_BLOCKS_AND_MATS = (
    *_blocks(Region((0.40, 0.43), (-0.19, 0.19), _ANY_WAY, clearance=0.07)),
    *(
        Thing("mat", colour, 0.055, Region((0.60, 0.65), (-0.13, 0.13), clearance=0.07))
        for colour in (_YELLOW, _PURPLE)
    ),
)
_BLOCKS_AND_DRAWERS = (
    *_blocks(Region((0.65, 0.70), (-0.22, 0.22), _ANY_WAY, clearance=0.04)),
    *(
        Thing("drawer", colour, 0.07, Region((0.28, 0.33), (-0.22, 0.22), (-0.2, 0.2), 0.12), 0.3)
        for colour in (_YELLOW, _PURPLE)
    ),
)

TASKS = {
    design.name: design
    for design in (
        TaskDesign("pick-place", Place, "put the {target} in the {destination}", _BLOCKS_AND_BOWLS),
        TaskDesign("push", Push, "push the {target} onto the {destination}", _BLOCKS_AND_MATS),
        TaskDesign("stack", Stack, "stack the {target} on the {destination}", _BLOCKS_AND_BOWLS),
        TaskDesign("open-drawer", Open, "open the {target}", _BLOCKS_AND_DRAWERS, max_steps=120),
    )
}
