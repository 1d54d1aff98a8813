"""From a study's `env` to the robot behind it, or to the simulator that stands in for it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from robotrial.core.environment import Start
from robotrial.core.errors import InputError
from robotrial.core.files import hash_files, source_files
from robotrial.core.real import Hardware, Limit, RealSetup, RealTask
from robotrial.core.records import ProtocolRecord
from robotrial.core.spec import Spec
from robotrial.core.study import PolicyEntry, Study
from robotrial.core.user_code import call_with, load_object
from robotrial.envs import open_benchmark
from robotrial.rollout.survey import package_versions

_ADDRESSES = ("port", "index_or_path", "calibration_dir")
_NOISE = (0.0, 0.7, 0.35, 1.0)
_TABLETOP_LIMITS = {
    "position": Limit(low=(-1.0,), high=(1.0,), step=(1.0,)),
    "yaw": Limit(low=(-4.0,), high=(4.0,), step=(1.0,)),
    "gripper": Limit(low=(-1.0,), high=(1.0,), step=(2.0,)),
}


@dataclass(frozen=True)
class Robot:
    """A way to connect to one robot, and what the record says of it."""

    connect: Callable[[], Any]
    protocol: ProtocolRecord
    homes: bool = False
    """It has no reset of its own, and is taken to `real.home`."""
    check: Callable[[], Spec] | None = None
    """Gives its spec without connecting, where that can be done."""

    def described(self, spec: Spec) -> ProtocolRecord:
        return self.protocol.model_copy(update={"spec": spec, "control_hz": spec.control_hz})


def is_tabletop(env: object) -> bool:
    return isinstance(env, str) and env.partition(":")[0] == "tabletop"


def find_robot(study: Study, setup: RealSetup) -> Robot:
    env, args = study.env, study.env_args
    kind, _, variant = env.partition(":") if isinstance(env, str) else ("", "", "")
    record = ProtocolRecord(environment=str(env), environment_args=_lasting(args))
    if is_tabletop(env):
        return Robot(partial(_tabletop, env, args), _with_versions(record, "mujoco"))
    if kind == "lerobot":
        from robotrial.envs.arm import Arm

        if setup.mode == "rehearsal":
            raise InputError(f"{env} is a real arm. To rehearse without it, pass --rehearse.")
        if setup.control_hz is None:
            raise InputError("Set `real.control_hz` to the rate that the policies were trained at.")
        build = Hardware.unlocked()(partial(Arm, variant, args, setup.control_hz))
        return Robot(
            lambda: build().connect(),
            _with_versions(record, "lerobot"),
            homes=True,
            check=lambda: build().spec,
        )
    return _own_class(env, args, record, setup.mode == "rehearsal")


def _own_class(
    env: object, args: Mapping[str, JsonValue], record: ProtocolRecord, rehearsal: bool
) -> Robot:
    place = env.partition(":")[0] if isinstance(env, str) else ""
    built_in = place.isidentifier() and find_spec(f"robotrial.envs.{place}")
    maker = load_object(env) if isinstance(env, str) and not built_in else env
    if not inspect.isclass(maker) or issubclass(maker, Hardware) == rehearsal:
        raise InputError(
            "The console drives lerobot:ROBOT_TYPE, or a class derived from Hardware "
            "(docs/real.md), which keeps every other command from moving it. A simulator is "
            "tabletop, or any other class with `real.mode: rehearsal`."
        )
    module = inspect.getmodule(maker)
    file = getattr(module, "__file__", None)
    code = hash_files(source_files(Path(file))) if file else None
    build = partial(call_with, maker, args, f"environment {maker.__name__}")
    facts = {"environment": maker.__name__, "environment_hash": code}
    return Robot(Hardware.unlocked()(build), record.model_copy(update=facts))


def _tabletop(env: str, args: Mapping[str, JsonValue]) -> Any:
    benchmark = open_benchmark(env, args)
    scene = benchmark.build(benchmark.tasks[0].name)
    scene.reset(Start(0, 0))
    return scene


def _with_versions(record: ProtocolRecord, package: str) -> ProtocolRecord:
    return record.model_copy(update={"simulator_versions": package_versions(package)})


def _lasting(args: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
    """Without the addresses of devices, which change when they are plugged in again."""
    return {
        key: _lasting(value) if isinstance(value, dict) else value
        for key, value in args.items()
        if key not in _ADDRESSES
    }


def without_robot(study: Study) -> Study:
    """The study's design on tabletop, with scripted experts under its policies' names."""
    setup = study.real or RealSetup()
    tasks = {name: t.model_copy(update={"instruction": ""}) for name, t in setup.tasks.items()}
    design = {key: getattr(setup, key) for key in ("stages", "checklist", "failures", "conditions")}
    experts = [
        PolicyEntry(name=entry.name, policy=f"expert:{_NOISE[index % len(_NOISE)]}")
        for index, entry in enumerate(study.policies)
    ]
    kept = {
        key: getattr(study, key) for key in ("tasks", "trials", "seed", "baseline", "stop_early")
    }
    real = RealSetup(tasks=tasks, seconds=setup.seconds, **design)
    return Study(env="tabletop", policies=tuple(experts), real=real, **kept)


def on_tabletop(study: Study) -> Study:
    """A rehearsal, with tabletop's own task and limits wherever the study gives none."""
    setup = study.real or RealSetup()
    if setup.mode == "manual":
        raise InputError("tabletop is driven by robotrial. In manual mode, `env` names your cell.")
    task = open_benchmark(study.env, study.env_args).tasks[0]
    own = {task.name: RealTask(stages=setup.stages or task.stages)}
    settled = {"tasks": setup.tasks or own, "limits": setup.limits or _TABLETOP_LIMITS}
    return study.model_copy(
        update={"real": setup.model_copy(update=settled | {"mode": "rehearsal"})}
    )


def at_rate(spec: object, setup: RealSetup) -> Spec:
    """With the one control rate that the robot's class and the study agree on."""
    if not isinstance(spec, Spec):
        raise InputError("The robot's `spec` must be a robotrial.Spec.")
    rates = {spec.control_hz, setup.control_hz} - {None}
    if len(rates) != 1:
        raise InputError("Give one control rate, in the robot's Spec or as `real.control_hz`.")
    if not (spec.cameras or setup.cameras):
        raise InputError(
            "Every driven trial is filmed. Give the robot a camera, or `real.cameras`."
        )
    return replace(spec, control_hz=rates.pop())
