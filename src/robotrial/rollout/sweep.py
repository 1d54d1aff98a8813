"""Settles which conditions a study runs on which tasks, by checking every level in the workers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import groupby
from math import ceil
from queue import SimpleQueue
from typing import Any

from robotrial.axes.selection import Selection
from robotrial.core.axes import InputCheck, LevelCheck
from robotrial.core.errors import InputError, PolicyFault, RigFault
from robotrial.core.records import Finding
from robotrial.core.trial import Condition
from robotrial.rollout.crew import Crew
from robotrial.rollout.player import Player
from robotrial.rollout.process import Process

CHECKS_FILE = "axis_checks.json"
_MOST_NAMES = 6
_TASKS_ASKED_FOR_CHOICES = 4
_OVERRIDDEN = "one of its axes hides the other"


@dataclass(frozen=True)
class Sweep:
    """The conditions that passed, each with its tasks, and the evidence."""

    selection: Selection
    tasks: tuple[str, ...]
    conditions: tuple[Condition, ...]
    checks: tuple[LevelCheck, ...]

    def tasks_of(self, axis: str) -> tuple[str, ...]:
        runs = {t for c in self.conditions if c.axis == axis for t in c.tasks or self.tasks}
        return tuple(task for task in self.tasks if task in runs)

    def why_left_out(self, axis: str) -> str | None:
        """None if every level of the axis runs on every task."""
        levels = {c.name for c in self.selection.conditions if c.axis == axis}
        reasons = [c.left_out for c in self.checks if c.condition in levels and c.left_out]
        return self.selection.absent.get(axis) or "; ".join(dict.fromkeys(reasons)) or None

    def findings(self) -> list[Finding]:
        gone: dict[str, list[str]] = {}
        gaps: dict[tuple[str, ...], list[str]] = {}
        for axis in self.selection.descriptions:
            if not self.tasks_of(axis):
                gone.setdefault(self.why_left_out(axis) or "a part is left out", []).append(axis)
                continue
            for name, tasks in self._gaps(axis).items():
                gaps.setdefault(tasks, []).append(name)
        unstable = dict.fromkeys(each.condition for each in self.checks if each.unstable)
        whole = "; ".join(f"{', '.join(axes)} ({reason})" for reason, axes in gone.items())
        partly = " ".join(
            f"Not on {self._some(on)}: {', '.join(names)}." for on, names in gaps.items()
        )
        notes = {
            "axes_left_out": whole and f"Left out: {whole}.",
            "axes_on_some_tasks": partly
            and f"Some levels run on only some tasks ({CHECKS_FILE} says why). {partly}",
        }
        findings = [Finding(code=c, severity="note", message=m) for c, m in notes.items() if m]
        if unstable:
            message = (
                f"The physics blew up under {', '.join(unstable)}, with actions that it takes in "
                "the nominal condition. Policy errors there may be the simulator's."
            )
            findings.append(Finding(code="axis_unstable", severity="warning", message=message))
        return findings

    def _gaps(self, axis: str) -> dict[str, tuple[str, ...]]:
        """The tasks that each level is left out on, or the axis if that is the same for all."""
        runs = {each.name: each.tasks or self.tasks for each in self.conditions}
        gaps = {
            each.name: tuple(task for task in self.tasks if task not in runs.get(each.name, ()))
            for each in self.selection.conditions
            if each.axis == axis
        }
        if len(set(gaps.values())) == 1:
            gaps = {axis: gaps.popitem()[1]}
        return {name: tasks for name, tasks in gaps.items() if tasks}

    def _some(self, tasks: tuple[str, ...]) -> str:
        if tasks == self.tasks:
            return "any task"
        more = f" and {len(tasks) - _MOST_NAMES} more" if len(tasks) > _MOST_NAMES else ""
        return ", ".join(tasks[:_MOST_NAMES]) + more


def check_axes(crew: Crew, tasks: Sequence[str]) -> Sweep:
    """Refuses an axis that was asked for and cannot run."""
    selection: Selection = _call(crew.workers[0], "select_axes")
    # A pair with one part in the policy is the other part alone, as far as the environment goes.
    acting = [c for c in selection.conditions if len(_acting(c)) > bool(c.parts)]
    named = {str(each.axis) for each in acting if selection.is_named(each.axis)}
    groups = [list(group) for _, group in groupby(acting, key=lambda each: each.axis)]
    shards = min(ceil(len(crew.workers) / len(tasks)), len(groups))
    jobs = [
        (task, [condition for group in groups[shard::shards] for condition in group], named)
        for task in tasks
        for shard in range(shards)
    ]
    found = {(c.condition, c.task): c for part in _spread(crew, "check_levels", jobs) for c in part}
    checks = tuple(_beside_its_parts(each, task, found) for each in acting for task in tasks)
    failed = {(check.condition, check.task) for check in checks if check.left_out}
    sweep = Sweep(selection, tuple(tasks), _passed(selection.conditions, tasks, failed), checks)
    _refuse_unmet(sweep, crew)
    return sweep


def check_inputs(crew: Crew, sweep: Sweep, players: Sequence[Player]) -> list[InputCheck]:
    """Each level that changes what is seen, in the observation that each policy is given."""
    seen = {"images", "instruction", "state"}
    singles = {each.name: each for each in sweep.conditions if not each.parts}
    by_task: dict[str, list[Condition]] = {}
    for check in sweep.checks:
        if not check.left_out and seen & set(check.changed) and check.condition in singles:
            by_task.setdefault(check.task, []).append(singles.pop(check.condition))
    jobs = [(task, conditions, players) for task, conditions in by_task.items()]
    inputs: list[InputCheck] = [c for part in _spread(crew, "check_inputs", jobs) for c in part]
    named = {each.name for each in sweep.conditions if sweep.selection.is_named(each.axis)}
    for each in inputs:
        if each.lost and each.condition in named:
            raise InputError(f"{never_reaches(each)} Change its mapping, or leave out that level.")
    return inputs


def never_reaches(check: InputCheck) -> str:
    return (
        f"{check.condition!r} changes the camera {check.lost[0]!r}, but the mapping of "
        f"{check.policy!r} removes the change before the policy sees it."
    )


def _acting(condition: Condition) -> list[Condition]:
    return [part for part in condition.parts or (condition,) if "policy_mode" not in part.changes]


def _beside_its_parts(
    condition: Condition, task: str, found: Mapping[tuple[str, str], LevelCheck]
) -> LevelCheck:
    """A pair runs only where each part does, and where it differs from each."""
    own = found[condition.name, task]
    parts = [found[part.name, task] for part in _acting(condition) if condition.parts]
    reason = next((part.left_out for part in parts if part.left_out), own.left_out)
    if not reason and own.signature in [part.signature for part in parts]:
        reason = _OVERRIDDEN
    return own.model_copy(update={"left_out": reason})


def _passed(
    conditions: Sequence[Condition], tasks: Sequence[str], failed: set[tuple[str, str]]
) -> tuple[Condition, ...]:
    passed: dict[str, Condition] = {}
    for condition in conditions:  # parts come before the pairs that they make
        names = [each.name for each in (condition, *condition.parts)]
        runs = tuple(task for task in tasks if not any((name, task) in failed for name in names))
        if runs:
            passed[condition.name] = replace(
                condition,
                tasks=None if len(runs) == len(tasks) else runs,
                parts=tuple(passed[part.name] for part in condition.parts),
            )
    return tuple(passed.values())


def _refuse_unmet(sweep: Sweep, crew: Crew) -> None:
    for request, axes in sweep.selection.requests.items():
        if not any(map(sweep.tasks_of, axes)):
            reasons = dict.fromkeys(filter(None, map(sweep.why_left_out, axes)))
            tasks = sweep.tasks[:_TASKS_ASKED_FOR_CHOICES]
            choices = ", ".join(_call(crew.workers[0], "applicable_axes", tasks)) or "nothing"
            raise InputError(
                f"This environment cannot vary {request}: {'; '.join(reasons) or _OVERRIDDEN}. "
                f"It can vary: {choices}."
            )


def _spread(crew: Crew, method: str, jobs: Sequence[tuple[object, ...]]) -> list[Any]:
    """Each job on whichever worker is free. The results come in the jobs' order."""
    free: SimpleQueue[Process] = SimpleQueue()
    for worker in crew.workers:
        free.put(worker)

    def run(job: tuple[object, ...]) -> Any:
        worker = free.get()
        try:
            return _call(worker, method, *job)
        finally:
            free.put(worker)

    pool = ThreadPoolExecutor(len(crew.workers))
    try:
        return list(pool.map(run, jobs))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # closing the crew ends those still running


def _call(worker: Process, method: str, *args: object) -> Any:
    try:
        return worker.call(method, *args)
    except (PolicyFault, RigFault) as fault:
        raise InputError(f"The axes could not be checked. {fault}") from None
