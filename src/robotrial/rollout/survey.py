"""What an environment is, and whether it can give a meaningful rate, found before any trial."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib import metadata
from pathlib import Path

import numpy as np

from robotrial.core.environment import Benchmark, Environment, Start, Task
from robotrial.core.errors import InputError, PolicyFault, RobotrialError, unknown
from robotrial.core.files import hash_files, source_files
from robotrial.core.records import ProtocolRecord
from robotrial.core.spec import Spec
from robotrial.core.study import Study
from robotrial.core.user_code import explain
from robotrial.envs.returns import checked_state
from robotrial.physics.opengl import current_renderer
from robotrial.rollout.own_code import hash_rule, module_files
from robotrial.rollout.rig import Rig, neutral_action
from robotrial.rollout.scoring import NO_SUCCESS_SIGNAL
from robotrial.rollout.senses import video_frame
from robotrial.rollout.trace import Trace

_IDLE_STARTS = 8


@dataclass(frozen=True)
class Survey:
    protocol: ProtocolRecord
    spec: Spec
    tasks: tuple[Task, ...]
    renderer: str | None
    no_video: str | None
    """Why trials cannot be filmed, if they cannot."""
    failure_rules: tuple[str, ...]
    """The user's own classes in order, each with a hash of its code."""
    has_expert: bool = False


def chosen_tasks(study: Study, benchmark: Benchmark) -> dict[str, Task]:
    """The study's tasks, with its step limit."""
    tasks = {task.name: task for task in benchmark.tasks}
    for name in study.tasks or ():
        if name not in tasks:
            raise unknown("task", name, tasks)
    return {
        name: replace(task, max_steps=study.max_steps or task.max_steps)
        for name, task in tasks.items()
        if study.tasks is None or name in study.tasks
    }


def survey(study: Study, benchmark: Benchmark, rig: Rig, beat: Callable[[], None]) -> Survey:
    tasks = tuple(chosen_tasks(study, benchmark).values())
    env = rig.probe(tasks[0].name, 0, partial(rig.reset, tasks[0].name))[0]
    spec = env.spec
    no_video = None if study.video == "none" else _video_problem(env)
    renderer = None if study.video == "none" else current_renderer()
    for task in () if benchmark.conforms else tasks:
        beat()
        _check_task(task, spec, rig)
    if study.delay:
        if spec.control_hz is None:
            raise InputError(
                "A delay needs the control rate, which this environment does not declare. "
                "Set `control_hz` in its Spec, or for Gymnasium pass --env-arg control_hz=…."
            )
        spec.hold_action(np.zeros(spec.state.size if spec.state else 0), None)
    name, code = _name_and_code(study.env)
    texts = [value for value in study.env_args.values() if isinstance(value, str)]
    code += map(Path, filter(os.path.isfile, texts))  # such as a scene's XML
    protocol = ProtocolRecord(
        environment=name,
        environment_args=study.env_args,
        environment_hash=hash_files(code),
        simulator_versions=package_versions(*benchmark.packages),
        tasks=tasks,
        success_rule=study.success or benchmark.success_rule,
        control_hz=spec.control_hz,
        spec=spec,
    )
    rules = tuple(f"{name} ({hash_rule(rule)})" for name, rule in study.failure_classes.items())
    return Survey(protocol, spec, tasks, renderer, no_video, rules, benchmark.expert is not None)


def package_versions(*names: str) -> dict[str, str]:
    """Of those that are installed."""
    versions = {}
    for name in names:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def _name_and_code(env: object) -> tuple[str, list[Path]]:
    """The user's own environment goes by its content, not by where its file lies."""
    if isinstance(env, str):
        place, _, name = env.rpartition(":")
        if place.endswith(".py"):
            return f"{Path(place).name}:{name}", source_files(Path(place))
        return env, module_files(place.removeprefix("gym:"))
    return getattr(env, "__name__", type(env).__name__), []  # hashed in its caller's process


def _video_problem(env: Environment) -> str | None:
    try:
        video_frame(env)
    except Exception as error:
        return str(error) if isinstance(error, RobotrialError) else explain(error)
    return None


def _check_task(task: Task, spec: Spec, rig: Rig) -> None:
    idle = partial(_idle_success, task, spec, rig)
    with suppress(PolicyFault):
        solved = [
            rig.probe(task.name, number, idle, index=number) for number in range(_IDLE_STARTS)
        ]
        if all(solved):
            raise InputError(
                f"Task {task.name!r} is already solved at reset, on {len(solved)} starts tried, "
                "so doing nothing would score 100%. Fix its reset or its success test."
            )
        silent = all(success is None for success in solved)
        if silent and not rig.probe(task.name, 0, partial(_signals_later, task, rig)):
            raise InputError(NO_SUCCESS_SIGNAL)


def _idle_success(task: Task, spec: Spec, rig: Rig, start: Start) -> bool | None:
    env = rig.reset(task.name, start)[0]
    state = checked_state(env.state(), env.spec)
    if env.spec.action != spec.action or env.spec.control_hz != spec.control_hz:
        raise InputError(
            f"Task {task.name!r} has other actions or another control rate than the first task. "
            "Run it in a study of its own, with --task."
        )
    step = env.step(neutral_action(env.spec, state))
    Trace(0).add_result(step)  # refuses what is not a Step
    return step.success


def _signals_later(task: Task, rig: Rig, start: Start) -> bool:
    env = rig.reset(task.name, start)[0]
    action = neutral_action(env.spec, env.state())
    for _ in range(task.max_steps):
        step = env.step(action.copy())
        if step.success is not None or step.done:
            return step.success is not None
    return False
