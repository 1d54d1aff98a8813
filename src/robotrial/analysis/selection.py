"""The best of many checkpoints is flattered by luck; its score on fresh starts is not."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

import polars as pl

from robotrial.analysis.wording import percent
from robotrial.core.evidence import Evidence
from robotrial.core.selection import Score
from robotrial.core.trial import NOMINAL
from robotrial.core.words import counted

_START = ["task", "fingerprint"]


def best_step(runs: Mapping[int, Evidence]) -> int:
    """By nominal success, then by progress, then the later step."""

    def merit(step: int) -> tuple[float, float, int]:
        means = nominal(runs[step]).select(pl.col("success", "progress").mean().fill_null(0))
        success, progress = means.row(0)
        return success, round(progress, 9), step

    return max(runs, key=merit)


def starts_of(run: Evidence) -> set[tuple[str, str]]:
    """The states that its nominal resets really produced, by task."""
    return set(nominal(run).select(_START).drop_nulls().iter_rows())


def without_seen_starts(run: Evidence, earlier: Iterable[Evidence]) -> Evidence:
    """The run less every trial of a start whose state an earlier run has had."""
    seen = pl.concat(each.trials.select(_START) for each in earlier).unique()
    shared = nominal(run).join(seen, on=_START, how="semi")
    kept = run.trials.join(shared, on=["task", "start"], how="anti", maintain_order="left")
    return replace(run, trials=kept)


def nominal(run: Evidence) -> pl.DataFrame:
    """The checkpoint's own nominal trials, without those of axes or of the expert control."""
    return run.trials.filter(condition=NOMINAL.name, policy=run.policies[0].name)


def pick_sentence(score: Score, among: int) -> str:
    opening = f"Step {score.step:,} scored {_figures(score)} on the selection starts."
    if among == 1:
        return f"{opening} It is the only checkpoint so far."
    return (
        f"{opening} It was picked from {among:,} checkpoints, so that score is optimistic "
        "and its interval does not hold."
    )


def confirmation_sentence(fresh: Score, pick: Score, among: int, left_out: int) -> str:
    text = f"Step {fresh.step:,} succeeds in {_figures(fresh)} on fresh starts."
    if among > 1:
        text += (
            f" Its selection score, {percent(pick.rate)}, is optimistic: it was picked from "
            f"{among:,} checkpoints."
        )
    if left_out:
        text += f" Left out for repeating a selection start: {counted(left_out, 'trial')}."
    return text


def _figures(score: Score) -> str:
    low, high = map(percent, score.interval)
    counts = f"{score.successes:,}/{score.trials:,}"
    return f"{counts} ({percent(score.rate)}, 95% interval {low} to {high})"
