"""A study for the console: its checks, its tasks and conditions, and its secret order."""

from __future__ import annotations

import math
import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from robotrial.core.environment import Task
from robotrial.core.errors import InputError, unknown
from robotrial.core.real import BLIND, Mode, RealSetup
from robotrial.core.records import PolicyRecord, ProtocolRecord, Stopping
from robotrial.core.study import Study
from robotrial.core.trial import NOMINAL, Condition
from robotrial.rollout.plan import make_plan
from robotrial.rollout.provenance import gather_provenance
from robotrial.store import Manifest

MOST_TRIALS = 20_000
_SHARED_KEYS = ("env", "policies", "tasks", "trials", "seed", "real", "baseline", "stop_early")
_DRIVEN_KEYS = ("env_args", "action_steps", "ensemble", "threads", "timeout")
_INSTEAD = {
    "max_steps": "Set the time limit in `real.seconds`.",
    "axes": "List what a person sets up under `real.conditions`.",
    "failure_classes": "List the operator's choices under `real.failures`.",
    **dict.fromkeys(("video", "video_sample", "video_stride"), "Every trial is filmed."),
}
# These may differ from one day to the next without making it another study.
_FREE_KEYS = {"cameras", "stale_after", "lost_after"}
_MOVED_KEYS = {"env", "env_args", "trials"}
"""By now these stand in the study itself."""


@dataclass(frozen=True)
class Brief:
    """One task, with all that `RealSetup` leaves open settled."""

    name: str
    instruction: str
    stages: tuple[str, ...]
    checklist: tuple[str, ...]
    starts: tuple[str, ...]
    seconds: float

    def task(self, control_hz: float | None) -> Task:
        """Without a control rate, a step is a second."""
        steps = math.ceil(round(self.seconds * (control_hz or 1), 6))
        return Task(self.name, steps, self.stages, ("collision", "intervention"))


def briefs_of(setup: RealSetup) -> dict[str, Brief]:
    return {
        name: Brief(
            name,
            task.instruction,
            setup.stages if task.stages is None else task.stages,
            (*setup.checklist, *task.checklist),
            task.starts,
            task.seconds or setup.seconds,
        )
        for name, task in setup.tasks.items()
    }


def settle(study: Study) -> tuple[Study, RealSetup]:
    """Refuse what the console cannot honour, and keep only the chosen tasks."""
    setup = study.real
    if setup is None or not setup.tasks:
        raise InputError(
            "The study needs `real.tasks`, such as `real: {tasks: {cup: Put the cup on the mat}}`. "
            "docs/real.md has a whole example, and `robotrial real --rehearse` needs no study."
        )
    _refuse_unused_keys(study, setup)
    for name in study.tasks or ():
        if name not in setup.tasks:
            raise unknown("task", name, setup.tasks)
    tasks = {name: setup.tasks[name] for name in study.tasks or setup.tasks}
    setup = setup.model_copy(update={"tasks": tasks})
    described = {len(task.starts) for task in tasks.values()} - {0}
    trials = study.trials or min(described, default=study.starts)
    study = study.model_copy(update={"real": setup, "trials": trials})
    names = Counter(condition.name for condition in conditions_of(setup))
    total = trials * len(tasks) * len(study.policies) * names.total()
    staged = all(brief.stages for brief in briefs_of(setup).values())
    repeated, times = names.most_common(1)[0]
    for broken, message in (
        (total > MOST_TRIALS, f"This study has {total:,} trials; the limit is {MOST_TRIALS:,}."),
        (times > 1, f"The condition {repeated!r} is listed twice."),
        (
            min(described, default=trials) < trials,
            f"A task describes fewer `starts` than the {trials} trials. Describe each, or none.",
        ),
        (
            study.stop_early and setup.conditions,
            "Stopping early would cut the conditions short. Run them in another study.",
        ),
        (
            study.stop_early == "progress" and not staged,
            "Not every task has `stages`. Use `stop_early: success`.",
        ),
        (
            any(entry.live for entry in study.policies),
            "The console runs each policy in a process of its own. Name it, as in FILE.py:NAME.",
        ),
        (
            any(entry.name == BLIND for entry in study.policies),
            f"{BLIND!r} stands for a blind study's policies. Choose another name.",
        ),
    ):
        if broken:
            raise InputError(message)
    return study, setup


def _refuse_unused_keys(study: Study, setup: RealSetup) -> None:
    manual = setup.mode == "manual"
    used = (*_SHARED_KEYS, "out", *(() if manual else _DRIVEN_KEYS))
    where = "in manual mode" if manual else "when robotrial drives the robot"
    for key, field in Study.model_fields.items():
        if key not in used and getattr(study, key) != field.get_default(call_default_factory=True):
            raise InputError(f"`{key}` has no effect {where}. {_INSTEAD.get(key, 'Remove it.')}")
    driving = ("control_hz", "limits", "home", "patience", "lost_after")
    for key in driving if manual else ("command", "interrupt"):
        if getattr(setup, key) != RealSetup.model_fields[key].default:
            raise InputError(f"`real.{key}` has no effect {where}. Remove it, or change the mode.")


def conditions_of(setup: RealSetup) -> tuple[Condition, ...]:
    """Nominal always comes too, since an effect needs a control on the same starts."""
    return NOMINAL, *(
        Condition(each.name, each.axis, each.level, each.unit, ("scene",), family=each.family)
        for each in setup.conditions
    )


def secret_plan(study: Study, setup: RealSetup) -> pl.DataFrame:
    """The starts of any plan. Within each, the conditions and then the policies are shuffled.

    The shuffle comes from the system's entropy, so the study's seed does not give it away.
    """
    simulated = study.model_copy(update={"real": None, "policies": study.policies[:1]})
    starts = make_plan(simulated, list(setup.tasks))
    conditions = pl.Series([condition.name for condition in conditions_of(setup)])
    policies = pl.Series([entry.name for entry in study.policies])
    draw = np.random.default_rng(secrets.randbits(128))
    scenes = draw.random((len(starts), len(conditions))).argsort().ravel()
    turns = draw.random((len(scenes), len(policies))).argsort().ravel()
    trial = np.arange(len(turns))
    return starts[trial // (len(conditions) * len(policies))].with_columns(
        trial=trial,
        condition=conditions.gather(scenes[trial // len(policies)]),
        policy=policies.gather(turns),
    )


def manifest_of(
    study: Study, mode: Mode, protocol: ProtocolRecord, policies: Sequence[PolicyRecord]
) -> Manifest:
    assert study.real is not None
    keys = {"trials", "seed", "baseline", "stop_early", "real"}
    stored: dict[str, Any] = study.model_dump(
        mode="json", include=keys, exclude={"real": _FREE_KEYS | _MOVED_KEYS}
    )
    stopping = None
    if study.stop_early:
        budget = study.starts * len(study.real.tasks)
        baseline = study.baseline or study.policies[0].name
        stopping = Stopping(on=study.stop_early, baseline=baseline, budget=budget)
    tasks = tuple(brief.task(protocol.control_hz) for brief in briefs_of(study.real).values())
    return Manifest(
        study=stored | {"env": None},  # so that nothing can build the robot from a run folder
        protocol=protocol.model_copy(update={"tasks": tasks, "success_rule": "last_step"}),
        policies=tuple(policies),
        conditions=conditions_of(study.real),
        stopping=stopping,
        provenance=gather_provenance(None, 1),
        console=mode,
    )
