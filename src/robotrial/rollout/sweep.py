"""Settles which conditions a study runs on which tasks, by checking every level in the workers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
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
        partly: dict[str, list[str]] = {}
        for axis in self.selection.descriptions:
            if reason := self.why_left_out(axis):
                if self.tasks_of(axis):
                    partly.setdefault(reason, []).append(self._gaps(axis))
                else:
                    gone.setdefault(reason, []).append(axis)
        notes = (
            ("axes_left_out", "Left out", gone),
            ("axes_on_some_tasks", "Left out in part", partly),
        )
        findings = [
            Finding(code=code, severity="note", message=f"{lead}: {_by_reason(groups)}.")
            for code, lead, groups in notes
            if groups
        ]
        if unstable := dict.fromkeys(c.condition for c in self.checks if c.unstable):
            message = (
                f"The physics blew up under {', '.join(unstable)}, with actions that it takes in "
                "the nominal condition. Policy errors there may be the simulator's."
            )
            findings.append(Finding(code="axis_unstable", severity="warning", message=message))
        return findings

    def _gaps(self, axis: str) -> str:
        levels = [c.name for c in self.selection.conditions if c.axis == axis]
        gaps: dict[str, list[str]] = {}
        for check in self.checks:
            if check.condition in levels and check.left_out:
                gaps.setdefault(check.condition, []).append(check.task)
        if len(gaps) == len(levels) and len(set(map(tuple, gaps.values()))) == 1:
            gaps = {axis: gaps[levels[0]]}
        return ", ".join(f"{name} on {_some(tasks)}" for name, tasks in gaps.items())


def check_axes(crew: Crew, tasks: Sequence[str]) -> Sweep:
    """Refuses an axis that was asked for and cannot run."""
    selection: Selection = _call(crew.workers[0], "select_axes")
    named = {str(c.axis) for c in selection.conditions if selection.is_named(c.axis)}
    # A pair with one part in the policy is the other part alone, as far as the environment goes.
    acting = [c for c in selection.conditions if _acting(c) == list(c.parts or (c,))]
    acting += [c for c in selection.conditions if 1 < len(_acting(c)) < len(c.parts)]
    groups = [list(group) for _, group in groupby(acting, key=lambda each: each.axis)]
    shards = min(ceil(len(crew.workers) / len(tasks)), len(groups))
    jobs = [
        (task, [condition for group in groups[shard::shards] for condition in group], named)
        for task in tasks
        for shard in range(shards)
    ]
    found = {(c.condition, c.task): c for part in _spread(crew, "check_levels", jobs) for c in part}
    for condition in acting:
        for task in tasks:
            own = found[condition.name, task]
            parts = [found[part.name, task] for part in _acting(condition) if condition.parts]
            reason = next((part.left_out for part in parts if part.left_out), own.left_out)
            if not reason and own.signature in [part.signature for part in parts]:
                reason = _OVERRIDDEN
            found[condition.name, task] = own.model_copy(update={"left_out": reason})
    checks = tuple(found[condition.name, task] for condition in acting for task in tasks)
    passed = _passed(selection.conditions, tasks, {k for k, c in found.items() if c.left_out})
    sweep = Sweep(selection, tuple(tasks), passed, checks)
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


def _by_reason(groups: dict[str, list[str]]) -> str:
    return "; ".join(f"{', '.join(names)} ({reason})" for reason, names in groups.items())


def _some(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return " / ".join(names[:_MOST_NAMES]) + more
