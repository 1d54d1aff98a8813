"""The trial table: the one shape in which runs and imported results reach the analysis."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import polars as pl

from robotrial.core.events import ConsoleLog
from robotrial.core.overview import Recipe
from robotrial.core.records import (
    Finding,
    PolicyRecord,
    ProtocolRecord,
    Provenance,
    Record,
    Stopping,
)
from robotrial.core.trial import NOMINAL, Condition

Status = Literal[
    "scored",  # it has an outcome; a policy's own fault is a scored failure
    "unscored",  # the rig failed on every attempt
    "pending",  # planned, and not run yet
    "skipped",  # never meant to count: after an early stop, or an empty cell in a sheet
]

# Null means unknown or not measurable, never zero.
TRIAL_COLUMNS: dict[str, pl.DataType] = {
    "trial": pl.Int64(),  # the order in which results count
    "policy": pl.String(),
    "task": pl.String(),
    "condition": pl.String(),
    "start": pl.String(),  # null unless the source declares starts
    "seed": pl.Int64(),
    "fingerprint": pl.String(),  # of the state that the reset really produced
    "instruction": pl.String(),
    "object": pl.String(),
    "scene": pl.String(),
    "camera": pl.String(),
    "status": pl.String(),
    "success": pl.Boolean(),  # under the protocol's rule; null unless scored
    "success_any_step": pl.Boolean(),
    "success_last_step": pl.Boolean(),  # null where the episode stopped at its first success
    "solved_at_start": pl.Boolean(),  # the goal held after the very first step
    "success_step": pl.Int64(),  # steps taken to the first success
    "progress": pl.Float64(),  # the best reached, 0 to 1
    "end_reason": pl.String(),  # success, timeout, terminated, policy_error or rig_fault
    "failure": pl.String(),
    "error": pl.String(),
    "collisions": pl.Int64(),
    "interventions": pl.Int64(),
    "steps": pl.Int64(),
    "max_steps": pl.Int64(),
    "reward": pl.Float64(),  # summed
    "attempts": pl.Int64(),
    "calls": pl.Int64(),
    # The latencies after warm-up, to three digits: each distinct value, and how often it came.
    "latency_ms": pl.List(pl.Float64()),
    "latency_counts": pl.List(pl.Int64()),
    "warmup_ms": pl.List(pl.Float64()),
    "sampled": pl.Boolean(),  # drawn for filming by the plan, before any outcome was known
    "video": pl.String(),  # relative to the run folder
}

UNNAMED_TASK = "all"


def trial_table(rows: pl.DataFrame) -> pl.DataFrame:
    """Complete a table that has `policy`, `success` and any other of `TRIAL_COLUMNS`."""
    defaults = {
        "trial": pl.int_range(pl.len()),
        "task": pl.lit(UNNAMED_TASK),
        "condition": pl.lit(NOMINAL.name),
        "status": pl.when(pl.col("success").is_null())
        .then(pl.lit("skipped"))
        .otherwise(pl.lit("scored")),
    }
    return rows.select(
        (pl.col(name) if name in rows.columns else defaults.get(name, pl.lit(None)))
        .cast(dtype)
        .alias(name)
        for name, dtype in TRIAL_COLUMNS.items()
    )


@dataclass(frozen=True)
class Evidence:
    """The trials of one source (a run folder, a results file, a sheet) and what it says of them."""

    name: str
    trials: pl.DataFrame
    policies: tuple[PolicyRecord, ...]
    """One for each name in the table, in the source's order."""
    layer: Literal["simulation", "real"] | None = None
    protocol: ProtocolRecord = field(default_factory=ProtocolRecord)
    provenance: Provenance = field(default_factory=Provenance)
    conditions: tuple[Condition, ...] = (NOMINAL,)
    baseline: str | None = None
    """The baseline that the study named in advance."""
    stopping: Stopping | None = None
    findings: tuple[Finding, ...] = ()
    folder: Path | None = None
    """The run folder, where there is one."""
    console: ConsoleLog | None = None
    """Where a person ran the trials at the console."""
    recipe: Recipe | None = None

    @property
    def blind(self) -> bool:
        """Whether its policies are still pooled under one name."""
        return self.console is not None and self.console.unblinded is None


class StudyRecord(Record):
    """What `Evidence` says besides its trials, as an export carries it."""

    policies: tuple[PolicyRecord, ...] = ()
    layer: Literal["simulation", "real"] | None = None
    protocol: ProtocolRecord
    provenance: Provenance
    conditions: tuple[Condition, ...] = ()
    baseline: str | None = None
    stopping: Stopping | None = None
    findings: tuple[Finding, ...] = ()
