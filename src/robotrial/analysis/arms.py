"""An arm is one policy under one condition: the trials that count, and their measures."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from robotrial.analysis.merge import Entrant, Merged
from robotrial.analysis.samples import Floats, Integers, Sample, sample_order
from robotrial.core.trial import NOMINAL


@dataclass(frozen=True)
class Arm:
    """Every array holds the arm's trials in a sample's order, without those that were skipped."""

    entrant: Entrant
    condition: str
    success: Sample
    progress_values: Floats
    """NaN where there is none."""
    steps_to_success: Floats
    """The step limit for a failure; NaN where unknown."""
    longest_limit: float
    controls: Integers
    """For each trial, the start of the nominal trial that it departs from."""
    even_plan: bool
    """Whether every task was to get as many trials, skipped ones included."""
    task_names: tuple[str, ...]
    """By the codes in a sample's `tasks`."""

    @property
    def policy(self) -> str:
        return self.entrant.name

    @property
    def control_hz(self) -> float | None:
        return self.entrant.sources[0].protocol.control_hz

    @property
    def longest_time(self) -> float:
        """In seconds where the control rate is known, else in steps."""
        return self.longest_limit / (self.control_hz or 1)

    @cached_property
    def progress(self) -> Sample | None:
        return self._measure(self.progress_values)

    @cached_property
    def time_left(self) -> Sample | None:
        """The share of the longest step limit that a trial did not need."""
        return self._measure(1 - self.steps_to_success / self.longest_limit)

    def _measure(self, values: Floats) -> Sample | None:
        """None unless every scored trial has a value: a mean over some would be a selection."""
        missing = self.success.missing
        if missing == len(values) or np.isnan(values).sum() > missing:
            return None
        return replace(self.success, values=values, binary=False)


def split_arms(merged: Merged) -> dict[tuple[str, str], Arm]:
    """By (policy, condition): nominal first, and policies in the sources' order."""
    trials = merged.trials
    policies = list(merged.entrants)
    conditions = list(
        dict.fromkeys([NOMINAL.name, *trials["condition"].unique(maintain_order=True)])
    )
    declared = [task.name for source in merged.sources for task in source.protocol.tasks or ()]
    tasks = tuple(dict.fromkeys([*declared, *trials["task"].unique(maintain_order=True)]))
    table = trials.select(
        "row",
        counted=pl.col("status") != "skipped",
        arm=_code("condition", conditions) * len(policies) + _code("policy", policies),
        task=_code("task", list(tasks)),
        limit=pl.col("max_steps").cast(pl.Float64),
        **_measures(),
    )
    table = table.hstack(merged.starts.select("start_id", "control_id"))
    columns = {name: table[name].to_numpy() for name in table.columns}
    arms = {}
    by_arm = table.group_by("arm").agg("row").sort("arm")
    for code, rows in zip(by_arm["arm"], by_arm["row"], strict=True):
        planned = rows.to_numpy()
        condition, policy = divmod(code, len(policies))
        at = planned[columns["counted"][planned]]
        at = at[sample_order(columns["task"][at], columns["start_id"][at], at)]
        task_sizes = np.bincount(columns["task"][planned])
        entrant = merged.entrants[policies[policy]]
        arms[entrant.name, conditions[condition]] = Arm(
            entrant=entrant,
            condition=conditions[condition],
            success=Sample(
                values=columns["success"][at],
                starts=columns["start_id"][at],
                tasks=columns["task"][at],
                rows=at,
                binary=True,
                anytime=entrant.anytime,
            ),
            progress_values=columns["progress"][at],
            steps_to_success=columns["steps"][at],
            longest_limit=float(np.nanmax(columns["limit"][at], initial=1)),
            controls=columns["control_id"][at],
            even_plan=len(set(task_sizes.tolist()) - {0}) == 1,
            task_names=tasks,
        )
    return arms


def _code(column: str, names: list[str]) -> pl.Expr:
    return pl.col(column).cast(pl.Enum(names)).to_physical().cast(pl.Int64)


def _measures() -> dict[str, pl.Expr]:
    """Each is null for a trial that has no outcome."""
    progress, limit = pl.col("progress"), pl.col("max_steps")
    # A policy that crashed before any progress was read must not drop out of the mean.
    crashed = (pl.col("end_reason") == "policy_error") & progress.is_not_null().any().over("task")
    solved_in = pl.col("success_step").clip(0, limit)
    values = {
        "success": pl.col("success"),
        "progress": pl.coalesce(progress, pl.when(crashed).then(0.0)),
        "steps": pl.when(pl.col("success") & limit.is_not_null()).then(solved_in).otherwise(limit),
    }
    scored = pl.col("status") == "scored"
    return {name: pl.when(scored).then(value.cast(pl.Float64)) for name, value in values.items()}
