"""The scene built another way, and the axes whose levels are such builds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from robotrial.core.errors import InputError
from robotrial.core.perturbation import Axis, Level, NotApplicable, Setup
from robotrial.envs.options import number, one_of
from robotrial.envs.tabletop.robot import ARMS, CONTROLLERS
from robotrial.envs.tabletop.scenery import BLOCKS, CONTAINERS, MATERIALS, SURFACES, Thing
from robotrial.envs.tabletop.tasks import TaskDesign

_NAMES: dict[str, Iterable[str]] = {
    "arm": ARMS,
    "controller": CONTROLLERS,
    "blocks": BLOCKS,
    "material": MATERIALS,
    "container": CONTAINERS,
    "surface": SURFACES,
}
_LIMITS = {"block_width": (1.5, 6.5), "distractors": (0, 16), "person": (0, 60)}


@dataclass(frozen=True)
class Variant:
    """The environment's arguments. Lengths are in centimetres."""

    arm: str = "panda"
    controller: str = "top-down"
    blocks: str = "cube"
    block_width: float = 4
    material: str = "matte"
    container: str = "bowl"
    surface: str = "plain"
    distractors: int = 0
    person: float = 0

    def __post_init__(self) -> None:
        for name, choices in _NAMES.items():
            one_of(f"tabletop {name}", getattr(self, name), choices)
        for name, (low, high) in _LIMITS.items():
            if not low <= (value := number(name, getattr(self, name))) <= high:
                raise InputError(f"{name} must be from {low} to {high}, not {value:g}.")
        if self.distractors % 1:
            raise InputError(f"distractors must be a whole number, not {self.distractors}.")

    def of(self, design: TaskDesign) -> TaskDesign:
        """Regions stay as they are, so a seed puts everything in the same place."""
        room = replace(
            design.room,
            surface=self.surface,
            distractors=int(self.distractors),
            person=self.person / 100,
        )
        return replace(
            design,
            things=tuple(map(self._thing, design.things)),
            room=room,
            arm=ARMS[self.arm],
            controller=CONTROLLERS[self.controller],
        )

    def _thing(self, thing: Thing) -> Thing:
        if thing.kind == "block":
            size = self.block_width / 200
            return replace(thing, shape=self.blocks, size=size, material=self.material)
        if thing.kind == "bowl":
            size = thing.size * CONTAINERS[self.container][0]
            return replace(thing, shape=self.container, size=size)
        return replace(thing, material=self.material) if thing.kind == "drawer" else thing


def building_axes(nominal: Variant) -> list[Axis]:
    """Levels that the nominal scene already has, or has passed, are left out."""
    axis = partial(_axis, nominal)
    width = nominal.block_width
    resized = partial(axis, "block_width", _about_blocks, "start", unit="cm", family="layout")
    reshaped = partial(axis, "blocks", _about_blocks, "start", family="object")
    seen = partial(axis, apply=None, alters="images", family="scene")
    return [
        replace(
            reshaped(
                name="instance", levels=("narrow", "oblong"), about="blocks of other proportions"
            ),
            alters=("images", "physics"),
            may_alter=("start", "instruction"),
        ),
        replace(
            reshaped(
                name="category", levels=("can", "ball"), about="other things, under their own names"
            ),
            alters=("images", "instruction"),
            may_alter="start",
        ),
        seen(
            "material",
            name="material",
            levels=MATERIALS,
            family="object",
            about="of the blocks and drawers",
        ),
        axis(
            "container",
            _about_bowls,
            ("images", "instruction"),
            name="container",
            levels=tuple(CONTAINERS),
            may_alter="start",
            family="layout",
            about="in place of the bowls, under its own name",
        ),
        resized(
            name="size",
            levels=[level for level in (3.3, 2.6, 2) if level < width],
            about="the width of the blocks, made smaller",
        ),
        resized(
            name="large_size",
            levels=[level for level in (5, 6) if level > width],
            about="the width of the blocks, made larger",
        ),
        seen("surface", name="texture", levels=SURFACES, about="of the table"),
        seen(
            "distractors",
            name="distractors",
            levels=[nominal.distractors + more for more in (2, 4, 6) if nominal.distractors <= 10],
            whole=True,
            about="other things on the table, which are seen and cannot be touched",
        ),
        seen(
            "person",
            name="person",
            levels=[level for level in (15, 30, 45) if level > nominal.person],
            unit="cm",
            about="a person's arm reaches in this far from the side, and sweeps to and fro",
        ),
        axis(
            "arm",
            None,
            "start",
            name="arm",
            levels=tuple(ARMS),
            family="embodiment",
            about="other kinematics under the same gripper, actions and state layout",
        ),
        axis(
            "controller",
            None,
            "physics",
            name="controller",
            levels=tuple(CONTROLLERS),
            family="embodiment",
            about="softer and slower servos, or steps taken from the hand rather than the last aim",
        ),
    ]


def _axis(
    nominal: Variant,
    argument: str,
    apply: Callable[[Setup, Any], None] | None,
    alters: Any,
    *,
    name: str,
    levels: Sequence[Level],
    **facts: Any,
) -> Axis:
    now = getattr(nominal, argument)
    if argument in _LIMITS:
        facts |= {"nominal": now, "limits": _LIMITS[argument]}
    levels = [level for level in levels if level != now]
    return Axis(
        name, apply, levels=levels, alters=alters, env_args=lambda to: {argument: to}, **facts
    )


def _about_blocks(setup: Setup, level: Level) -> None:
    skill = setup.env.design.goal.skill
    if skill == "open":
        raise NotApplicable("the task is not about blocks")
    if level == "ball" and skill != "place":
        raise NotApplicable("a ball can be neither stacked nor steered")


def _about_bowls(setup: Setup, _: Level) -> None:
    if setup.env.design.goal.destination_kind != "bowl":
        raise NotApplicable("the task is not about bowls")
