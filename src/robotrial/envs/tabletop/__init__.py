"""The built-in scene: an arm, three blocks and two containers, on plain MuJoCo."""

from __future__ import annotations

from typing import Literal

from robotrial.core.environment import Benchmark
from robotrial.core.errors import unknown
from robotrial.envs.tabletop.environment import Tabletop
from robotrial.envs.tabletop.expert import Expert
from robotrial.envs.tabletop.tasks import TASKS, TaskDesign


def benchmark(
    variant: str | None = None,
    *,
    state: Literal["robot", "objects"] = "robot",
    image_size: int = 128,
) -> Benchmark:
    """The task named by `variant`, or all of them."""
    Tabletop.check_options(state, image_size)
    designs = TASKS.values() if variant is None else [_design(variant)]
    return Benchmark(
        tasks=tuple(design.task() for design in designs),
        build=lambda name: Tabletop(_design(name), state=state, image_size=image_size),
        expert=Expert,
        packages=("mujoco",),
        conforms=True,
    )


def _design(name: str) -> TaskDesign:
    if name not in TASKS:
        raise unknown("tabletop task", name, TASKS)
    return TASKS[name]
