"""Meta-World's 50 tasks, with each start's objects and goal drawn from its seed."""

from __future__ import annotations

import json
from importlib.util import find_spec
from pathlib import Path

from metaworld.env_dict import ALL_V3_ENVIRONMENTS, MT10_V3

from robotrial.core.environment import Benchmark
from robotrial.core.errors import InputError
from robotrial.envs.metaworld.environment import CAMERAS, MetaWorld
from robotrial.envs.metaworld.expert import Expert
from robotrial.envs.metaworld.tasks import describe
from robotrial.envs.options import frame_size, one_of, shows_objects, some_of

_SUITES = {"MT10": tuple(MT10_V3), "MT50": tuple(ALL_V3_ENVIRONMENTS)}


def benchmark(
    variant: str | None,
    /,
    *,
    protocol: object = "metaworld",
    state: object = "robot",
    camera: object = "corner2",
    image_size: object = 480,
) -> Benchmark:
    """`variant` is MT10, MT50 or one task. `camera` is a name or a list of names."""
    name = one_of("Meta-World suite or task", variant, [*_SUITES, *ALL_V3_ENVIRONMENTS])
    objects = shows_objects(state)
    cameras = dict.fromkeys(some_of("camera", camera, CAMERAS), frame_size(image_size))
    as_lerobot = one_of("protocol", protocol, ("metaworld", "lerobot")) == "lerobot"
    instructions = _lerobot_instructions() if as_lerobot else {}
    return Benchmark(
        tuple(describe(task) for task in _SUITES.get(name, (name,))),
        lambda task: MetaWorld(task, objects, cameras, instructions.get(task), as_lerobot),
        expert=Expert,
        packages=("metaworld", "mujoco"),
        conforms=True,
    )


def _lerobot_instructions() -> dict[str, str]:
    """The sentences that LeRobot's checkpoints were trained on, read without importing it."""
    found = find_spec("lerobot")
    folders = (found.submodule_search_locations if found else None) or ()
    files = [file for folder in folders for file in Path(folder).rglob("metaworld_config.json")]
    if not files:
        raise InputError(
            "protocol=lerobot takes its instructions from LeRobot, which is not installed here. "
            "Run: pip install --no-deps lerobot"
        )
    instructions: dict[str, str] = json.loads(files[0].read_bytes())["TASK_DESCRIPTIONS"]
    return instructions
