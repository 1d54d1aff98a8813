"""The built-in scene: an arm, three blocks and two containers, on plain MuJoCo."""

from __future__ import annotations

from typing import Literal

from robotrial.core.environment import Benchmark
from robotrial.core.errors import unknown
from robotrial.envs.tabletop.environment import Tabletop
from robotrial.envs.tabletop.expert import Expert
from robotrial.envs.tabletop.goal_axes import GOAL_AXES, PARAPHRASES
from robotrial.envs.tabletop.layout_axes import LAYOUT_AXES
from robotrial.envs.tabletop.tasks import TASKS, TaskDesign
from robotrial.envs.tabletop.variants import Variant, building_axes

_VARIANTS_KEPT = 128
"""Enough for every level of a sweep on every task, so that each is compiled once."""


def benchmark(
    variant: str | None = None,
    *,
    state: Literal["robot", "objects"] = "robot",
    image_size: int = 128,
    arm: str = Variant.arm,
    controller: str = Variant.controller,
    blocks: str = Variant.blocks,
    block_width: float = Variant.block_width,
    material: str = Variant.material,
    container: str = Variant.container,
    surface: str = Variant.surface,
    distractors: int = Variant.distractors,
    person: float = Variant.person,
) -> Benchmark:
    """The task named by `variant`, or all of them."""
    Tabletop.check_options(state, image_size)
    built = Variant(
        arm, controller, blocks, block_width, material, container, surface, distractors, person
    )
    designs = TASKS.values() if variant is None else [_design(variant)]
    return Benchmark(
        tasks=tuple(design.task() for design in designs),
        build=lambda name: Tabletop(built.of(_design(name)), state=state, image_size=image_size),
        expert=Expert,
        packages=("mujoco",),
        conforms=True,
        axes=(*building_axes(built), *LAYOUT_AXES, *GOAL_AXES),
        paraphrases=PARAPHRASES,
        variants_kept=_VARIANTS_KEPT,
    )


def _design(name: str) -> TaskDesign:
    if name not in TASKS:
        raise unknown("tabletop task", name, TASKS)
    return TASKS[name]
