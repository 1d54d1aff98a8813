"""Progress, on standard error: bars in a terminal or notebook, a few lines in a log."""

from __future__ import annotations

from datetime import timedelta
from pathlib import Path
from time import monotonic
from typing import TypeVar

import polars as pl
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeRemainingColumn,
)

from robotrial.analysis.sensitivity import sensitivity
from robotrial.core.trial import Trial
from robotrial.report.wording import printable
from robotrial.store import read_manifest

_SECONDS_BETWEEN_LINES = 30

D = TypeVar("D", bound="_Display")


class _Display:
    def __init__(self, shown: bool) -> None:
        self._console = Console(stderr=True, quiet=not shown, markup=False, highlight=False)
        self._animated = shown and (self._console.is_terminal or self._console.is_jupyter)
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(compact=True),
            TextColumn("left"),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            speed_estimate_period=600,
            disable=not self._animated,
        )
        self._last_line = monotonic()

    def __enter__(self: D) -> D:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._animated:
            self._bars.stop()

    def _line_is_due(self) -> bool:
        """Where there is no bar to animate."""
        if due := not self._animated and monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = monotonic()
        return due


class RunProgress(_Display):
    """Shows no running score: in finish order it would flatter, and it would invite peeking."""

    def __init__(self, shown: bool) -> None:
        super().__init__(shown)
        self._checking = self._bars.add_task("Checking the set-up", total=None)
        self._bar_of: dict[str, TaskID] = {}

    def begin(self, folder: Path, trials: pl.DataFrame) -> None:
        self._bars.remove_task(self._checking)
        finished = pl.col("status").is_in(["scored", "skipped"])
        counts = trials.group_by("policy", maintain_order=True).agg(pl.len(), finished.sum())
        for policy, total, done in counts.iter_rows():
            label = printable(policy)[:40]
            self._bar_of[policy] = self._bars.add_task(label, total=total, completed=done)
        done = counts["status"].sum()
        opening = f"Resuming after {done:,} of" if done else "Running"
        self._console.print(f"{opening} {len(trials):,} trials in {folder}", soft_wrap=True)
        starts = len(trials.select("task", "start").unique())
        manifest = read_manifest(folder)
        whole = not manifest.study.get("shard")  # a shard's starts say nothing of the study's power
        if whole and (detectable := sensitivity(manifest.conditions, starts)):
            self._console.print(detectable)

    def on_trial(self, trial: Trial, success: bool | None) -> None:
        self._bars.advance(self._bar_of[trial.policy])
        if self._line_is_due():
            done = sum(task.completed for task in self._bars.tasks)
            total = sum(task.total or 0 for task in self._bars.tasks)
            left = max(task.time_remaining or 0 for task in self._bars.tasks)
            self._console.print(f"{done:,.0f} of {total:,.0f} trials, {timedelta(0, left)} left")


class OfflineProgress(_Display):
    def __init__(self, shown: bool) -> None:
        super().__init__(shown)
        self._task = self._bars.add_task("Reading the dataset", total=None)

    def begin(self, policy: str, frames: int) -> None:
        self._console.print(f"Scoring {printable(policy)} on {frames:,} frames", soft_wrap=True)
        self._bars.reset(self._task, total=frames, description=printable(policy)[:40])

    def advance(self, frames: int) -> None:
        self._bars.advance(self._task, frames)
        if self._bars.finished:
            self._bars.update(self._task, description="Asking again at a sample")
        elif self._line_is_due():
            self._console.print(self._bars.make_tasks_table(self._bars.tasks))
