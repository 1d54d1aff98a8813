"""LIBERO's suites, from their stored initial states."""

from __future__ import annotations

import re
import runpy
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from robotrial.core.environment import Benchmark, Task
from robotrial.core.errors import InputError
from robotrial.envs.libero.environment import Libero, find_assets, make_simulator
from robotrial.envs.libero.stored_states import read_states
from robotrial.envs.options import frame_size, one_of, shows_objects
from robotrial.envs.robosuite.environment import CAMERAS

_SUITES = ("libero_spatial", "libero_object", "libero_goal", "libero_10", "libero_90")


@dataclass(frozen=True)
class _Protocol:
    max_steps: tuple[int, ...]
    """For each suite."""
    settling_steps: int = 10
    settling_gripper: float = -1.0


_PROTOCOLS = {
    "openvla": _Protocol((220, 280, 300, 520, 400)),
    "openpi": _Protocol((220, 280, 300, 520, 400)),
    "lerobot": _Protocol((280, 280, 300, 520, 400)),
    "fastwam": _Protocol((400, 400, 400, 700, 700), settling_steps=30),
    "libero": _Protocol((600,) * 5, settling_steps=5, settling_gripper=0.0),
}


def benchmark(
    variant: str | None,
    /,
    *,
    protocol: object = "openvla",
    assets: object = None,
    task_ids: object = None,
    state: object = "robot",
    camera: object = CAMERAS,
    image_size: object = 256,
) -> Benchmark:
    """`variant` is a suite, with or without its `libero_`."""
    short_for = {name.removeprefix("libero_"): name for name in _SUITES}
    suite = one_of("LIBERO suite", short_for.get(variant or "", variant), _SUITES)
    rules = _PROTOCOLS[one_of("protocol", protocol, _PROTOCOLS)]
    objects, size = shows_objects(state), frame_size(image_size)
    package = _package_folder()
    # Read as a file, because importing its package would import PyTorch.
    listed = runpy.run_path(str(package / "benchmark" / "libero_suite_task_map.py"))
    names = _chosen(listed["libero_task_map"][suite], task_ids)
    folder = find_assets(assets)
    states = {n: read_states(package / "init_files" / suite / f"{n}.pruned_init") for n in names}
    settling = [(0.0,) * 6 + (rules.settling_gripper,)] * rules.settling_steps

    def build(name: str) -> Libero:
        env = make_simulator(package / "bddl_files" / suite / f"{name}.bddl", folder)
        return Libero(env, _instruction(name), objects, camera, size, states[name], settling)

    limit = rules.max_steps[_SUITES.index(suite)]
    return Benchmark(
        tuple(Task(name, limit, stored_starts=len(states[name])) for name in names),
        build,
        packages=("hf-libero", "robosuite", "mujoco"),
        conforms=suite == "libero_spatial" and not objects,  # the suite whose assets the tests have
    )


def _package_folder() -> Path:
    found = find_spec("libero.libero")
    if found is None or found.origin is None:
        raise ModuleNotFoundError("No module named 'libero.libero'")
    return Path(found.origin).parent


def _chosen(names: list[str], task_ids: object) -> list[str]:
    if task_ids is None:
        return names
    ids: list[Any] = list(task_ids) if isinstance(task_ids, list | tuple) else [task_ids]
    if not ids or not all(type(index) is int and 0 <= index < len(names) for index in ids):
        raise InputError(f"task_ids must be numbers from 0 to {len(names) - 1}, not {task_ids!r}.")
    return [names[index] for index in dict.fromkeys(ids)]


def _instruction(name: str) -> str:
    """From the task's name, as policies were trained on. Its BDDL file words it otherwise."""
    return re.sub(r"^[A-Z_]+SCENE\d+_", "", name).replace("_", " ")
