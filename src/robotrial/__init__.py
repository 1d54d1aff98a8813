"""Evaluate robot policies: whether they work, how sure you can be, and why they fail."""

from __future__ import annotations

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robotrial.api.agreement import agreement as agreement
    from robotrial.api.axes import axes as axes
    from robotrial.api.check import check as check
    from robotrial.api.checkpoints import Checkpoints as Checkpoints
    from robotrial.api.demo import demo as demo
    from robotrial.api.export import export as export
    from robotrial.api.film import film as film
    from robotrial.api.init import init as init
    from robotrial.api.latency import latency as latency
    from robotrial.api.offline import offline as offline
    from robotrial.api.plan import plan as plan
    from robotrial.api.real import real as real
    from robotrial.api.real import unblind as unblind
    from robotrial.api.results import compare as compare
    from robotrial.api.results import report as report
    from robotrial.api.run import run as run
    from robotrial.api.serve import serve as serve
    from robotrial.api.world import check_world_model as check_world_model
    from robotrial.api.world import world as world
    from robotrial.axes import Axis as Axis
    from robotrial.core.dataset import Episode as Episode
    from robotrial.core.environment import Benchmark as Benchmark
    from robotrial.core.environment import Environment as Environment
    from robotrial.core.environment import Incident as Incident
    from robotrial.core.environment import Scene as Scene
    from robotrial.core.environment import Start as Start
    from robotrial.core.environment import Step as Step
    from robotrial.core.environment import Task as Task
    from robotrial.core.errors import CheckFailed as CheckFailed
    from robotrial.core.errors import InputError as InputError
    from robotrial.core.errors import PolicyFault as PolicyFault
    from robotrial.core.errors import RigFault as RigFault
    from robotrial.core.errors import RobotrialError as RobotrialError
    from robotrial.core.errors import RunStopped as RunStopped
    from robotrial.core.policy import Future as Future
    from robotrial.core.policy import Observation as Observation
    from robotrial.core.policy import Policy as Policy
    from robotrial.core.policy import Prediction as Prediction
    from robotrial.core.real import Hardware as Hardware
    from robotrial.core.selection import Confirmation as Confirmation
    from robotrial.core.selection import Pick as Pick
    from robotrial.core.spec import Layout as Layout
    from robotrial.core.spec import Part as Part
    from robotrial.core.spec import Spec as Spec
    from robotrial.core.steps import Steps as Steps
    from robotrial.core.study import PolicyEntry as PolicyEntry
    from robotrial.core.study import Study as Study
    from robotrial.core.summary import Summary as Summary
    from robotrial.core.world import WorldActionModel as WorldActionModel
    from robotrial.datasets import open_dataset as open_dataset
    from robotrial.envs import check_environment as check_environment
    from robotrial.store import read_steps as read_steps

# Imported on first use, so that `--help` and each worker pay only for what they need.
_HOMES = {
    "api.agreement": ["agreement"],
    "api.axes": ["axes"],
    "api.check": ["check"],
    "api.checkpoints": ["Checkpoints"],
    "api.demo": ["demo"],
    "api.export": ["export"],
    "api.film": ["film"],
    "api.init": ["init"],
    "api.latency": ["latency"],
    "api.offline": ["offline"],
    "api.plan": ["plan"],
    "api.real": ["real", "unblind"],
    "api.results": ["compare", "report"],
    "api.run": ["run"],
    "api.serve": ["serve"],
    "api.world": ["check_world_model", "world"],
    "axes": ["Axis"],
    "core.dataset": ["Episode"],
    "core.environment": ["Benchmark", "Environment", "Incident", "Scene", "Start", "Step", "Task"],
    "core.errors": [
        "CheckFailed",
        "InputError",
        "PolicyFault",
        "RigFault",
        "RobotrialError",
        "RunStopped",
    ],
    "core.policy": ["Future", "Observation", "Policy", "Prediction"],
    "core.real": ["Hardware"],
    "core.selection": ["Confirmation", "Pick"],
    "core.spec": ["Layout", "Part", "Spec"],
    "core.steps": ["Steps"],
    "core.study": ["PolicyEntry", "Study"],
    "core.summary": ["Summary"],
    "core.world": ["WorldActionModel"],
    "datasets": ["open_dataset"],
    "envs": ["check_environment"],
    "store": ["read_steps"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


class _Package(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name in _HOME_OF:
            return getattr(import_module(f"robotrial.{_HOME_OF[name]}"), name)
        if name == "stats":
            return import_module("robotrial.stats")
        raise AttributeError(f"module 'robotrial' has no attribute {name!r}")

    def __setattr__(self, name: str, value: object) -> None:
        # Importing the subpackage `report` would otherwise hide the function `report`.
        if not (name in _HOME_OF and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return [*__all__, "stats"]


sys.modules[__name__].__class__ = _Package
