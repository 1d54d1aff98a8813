"""The figures of one policy under one condition."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import TypedDict

import numpy as np
import polars as pl

from robotrial import stats
from robotrial.analysis.arms import Arm
from robotrial.analysis.intervals import hull, independent_counts, mean_interval, method
from robotrial.analysis.latency import pooled_latency
from robotrial.analysis.samples import Sample
from robotrial.core.summary import (
    Interval,
    Result,
    StageRate,
    TaskResult,
    TimeToSuccess,
    WeightedRate,
)

_CURVE_POINTS = 60
_ROUNDING = 1e-6
_TALLIED = "task", "success", "failure", "end_reason", "collisions", "interventions"
_START_KNOWN = pl.col("fingerprint").is_not_null() | pl.col("start").is_not_null()


class _RateFields(TypedDict):
    trials: int
    successes: int
    rate: float | None
    interval: Interval | None
    unscored: int
    worst_case: float | None
    best_case: float | None


def describe(arm: Arm, trials: pl.DataFrame, group: str | None) -> Result:
    """`trials` is the analysed table, and `group` the arm's letters."""
    scored = arm.success.scored
    table = trials.select(*_TALLIED, known=_START_KNOWN)
    table = table[scored.rows]
    failures = _failures(table)
    stages = {task.name: task.stages for task in arm.entrant.sources[0].protocol.tasks or ()}
    shared_stages = {stages.get(arm.task_names[task], ()) for task in arm.success.by_task}
    progress = replace(arm.success, values=arm.progress_values, binary=False)
    return Result(
        **_rate(arm.success),
        policy=arm.policy,
        condition=arm.condition,
        interval_method=method(scored),
        distinct_starts=scored.distinct_starts if table["known"].any() else None,
        task_weighted=_task_weighted(arm),
        progress=arm.progress.scored.mean if arm.progress else None,
        progress_interval=mean_interval(arm.progress.scored) if arm.progress else None,
        funnel=_funnel(min(shared_stages), arm.success, progress)
        if len(shared_stages) == 1
        else (),
        failures=dict(sum(failures.values(), Counter[str]()).most_common()),
        policy_errors=int((table["end_reason"] == "policy_error").sum()),
        collisions=_total(table["collisions"]),
        interventions=_total(table["interventions"]),
        time_to_success=_time_to_success(arm),
        latency_ms=pooled_latency(arm, trials),
        by_task=tuple(
            _task_result(name, success, progress.by_task[task], stages.get(name, ()), failures)
            for task, success in arm.success.by_task.items()
            for name in [arm.task_names[task]]
        ),
        group=group,
    )


def _rate(sample: Sample) -> _RateFields:
    scored = sample.scored
    return _RateFields(
        trials=len(scored),
        successes=scored.successes,
        rate=scored.mean if scored else None,
        interval=mean_interval(scored) if scored else None,
        unscored=sample.missing,
        worst_case=sample.worst.mean if sample.missing else None,
        best_case=sample.best.mean if sample.missing else None,
    )


def _task_result(
    task: str,
    success: Sample,
    progress: Sample,
    stages: tuple[str, ...],
    failures: dict[str, Counter[str]],
) -> TaskResult:
    return TaskResult(
        **_rate(success),
        task=task,
        progress=progress.scored.mean if _measured(success, progress) else None,
        funnel=_funnel(stages, success, progress),
        failures=dict(failures.get(task, Counter()).most_common()),
    )


def _measured(success: Sample, progress: Sample) -> bool:
    return progress.missing == success.missing < len(success)


def _funnel(stages: tuple[str, ...], success: Sample, progress: Sample) -> tuple[StageRate, ...]:
    if not stages or not _measured(success, progress):
        return ()
    # The last stage is success itself, under the rule that the protocol names.
    reached = [
        replace(success, values=np.maximum(success.values, progress.values >= share - _ROUNDING))
        for share in np.arange(1, len(stages)) / len(stages)
    ]
    return tuple(
        StageRate(**_rate(sample), stage=stage)
        for stage, sample in zip(stages, [*reached, success], strict=True)
    )


def _task_weighted(arm: Arm) -> WeightedRate | None:
    scored = arm.success.scored
    # With a task still to be seen, the mean of the others would pass for the benchmark's.
    if not scored or len(scored.by_task) < len(arm.success.by_task):
        return None
    rate = scored.task_mean
    if scored.even_tasks:
        return WeightedRate(rate=scored.mean, interval=mean_interval(scored))
    if scored.anytime:
        # A stop leaves an even plan uneven by chance alone, so the pooled rate has the same target.
        interval = hull(mean_interval(scored), rate)
        return WeightedRate(rate=rate, interval=interval) if arm.even_plan else None
    successes, trials = zip(*map(independent_counts, scored.by_task.values()), strict=True)
    return WeightedRate(rate=rate, interval=stats.task_weighted_rate(successes, trials).interval)


def _failures(scored: pl.DataFrame) -> dict[str, Counter[str]]:
    """By task."""
    tally = (
        scored.filter(~pl.col("success")).drop_nulls("failure").group_by("task", "failure").len()
    )
    failures: dict[str, Counter[str]] = {}
    for task, failure, number in tally.sort("failure", "task").iter_rows():
        failures.setdefault(task, Counter())[failure] = number
    return failures


def _total(counts: pl.Series) -> int | None:
    return int(counts.sum()) if counts.count() else None


def _time_to_success(arm: Arm) -> TimeToSuccess | None:
    if arm.time_left is None:
        return None
    left = arm.time_left.scored
    low, high = mean_interval(left)
    solved = np.sort(arm.steps_to_success[arm.success.values == 1])
    marks = np.linspace(0, len(solved) - 1, _CURVE_POINTS if len(solved) else 0).astype(int)
    steps = np.unique(np.append(solved[marks], arm.longest_limit))
    shares = solved.searchsorted(steps, "right") / len(left)
    times = steps / (arm.control_hz or 1)
    return TimeToSuccess(
        mean=arm.longest_time * (1 - left.mean),
        interval=(arm.longest_time * (1 - high), arm.longest_time * (1 - low)),
        unit="s" if arm.control_hz else "steps",
        curve=((0.0, 0.0), *zip(times.tolist(), shares.tolist(), strict=True)),
    )
