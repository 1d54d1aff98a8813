"""Meta-World's 50 tasks, with each start's objects and goal drawn from its seed."""

from __future__ import annotations

from metaworld.env_dict import ALL_V3_ENVIRONMENTS, MT10_V3

from robotrial.core.environment import Benchmark
from robotrial.envs.metaworld.environment import CAMERAS, MetaWorld
from robotrial.envs.metaworld.expert import Expert
from robotrial.envs.metaworld.tasks import describe
from robotrial.envs.options import frame_size, one_of, shows_objects, some_of

_SUITES = {"MT10": tuple(MT10_V3), "MT50": tuple(ALL_V3_ENVIRONMENTS)}


def benchmark(
    variant: str | None,
    /,
    *,
    state: object = "robot",
    camera: object = "corner2",
    image_size: object = 480,
) -> Benchmark:
    """`variant` is MT10, MT50 or one task. `camera` is a name or a list of names."""
    name = one_of("Meta-World suite or task", variant, [*_SUITES, *ALL_V3_ENVIRONMENTS])
    objects = shows_objects(state)
    cameras = dict.fromkeys(some_of("camera", camera, CAMERAS), frame_size(image_size))
    return Benchmark(
        tuple(describe(task) for task in _SUITES.get(name, (name,))),
        lambda task: MetaWorld(task, objects, cameras),
        expert=Expert,
        packages=("metaworld", "mujoco"),
        conforms=True,
    )
