"""Which trials the page shows side by side."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from robotrial.analysis import Analysis
from robotrial.core.summary import Comparison
from robotrial.core.trial import NOMINAL
from robotrial.report.wording import spaced, under

OUTCOME = (
    pl.when(pl.col("status") != "scored")
    .then(pl.col("status"))
    .when(pl.col("success"))
    .then(pl.lit("success"))
    .otherwise(pl.lit("failure"))
    .alias("outcome")
)

_SAMPLE_CLIPS = 8
_SAMPLE_POLICIES = 12
_DISAGREEMENTS = 6


@dataclass(frozen=True)
class Clip:
    """One trial in a gallery."""

    row: int
    policy: str
    outcome: str
    reason: str


@dataclass(frozen=True)
class Lineup:
    """The policies' trials from one start."""

    label: str
    instruction: str | None
    clips: tuple[Clip, ...]


def random_sample(analysis: Analysis) -> list[Lineup]:
    """The first of the starts that the plan drew for filming, taking the tasks in turn.

    Outcomes play no part, and a drawn trial keeps its place even if it left no video, since
    dropping the trials that crashed would flatter a policy.
    """
    drawn = analysis.trials.filter(pl.col("sampled") & (pl.col("status") != "skipped"))
    if not drawn["video"].count():
        return []
    starts = (
        drawn.sort("trial", "source")
        .group_by("condition", "task", "start", "seed", maintain_order=True)
        .agg(pl.col("row").sort(), pl.col("source").min())
        .sort(_turn("condition", "source", "task"), maintain_order=True)
        .sort(
            pl.col("condition") != NOMINAL.name, _turn("condition", "source"), maintain_order=True
        )
    )
    count = max(1, _SAMPLE_CLIPS // len(starts["row"][0]))
    return [_lineup(drawn, rows[:_SAMPLE_POLICIES]) for rows in starts["row"][:count].to_list()]


def disagreements(filmed: pl.DataFrame, comparison: Comparison) -> list[Lineup]:
    """The first starts that only one side solved, among those where both sides are `filmed`."""
    rows = set(filmed["row"])
    pairs = [[start.baseline_row, start.candidate_row] for start in comparison.disagreements]
    shown = [pair for pair in pairs if rows.issuperset(pair)][:_DISAGREEMENTS]
    return [_lineup(filmed, pair) for pair in shown]


def _turn(*group: str) -> pl.Expr:
    return pl.int_range(pl.len()).over(*group)


def _lineup(trials: pl.DataFrame, rows: list[int]) -> Lineup:
    found = trials.filter(pl.col("row").is_in(rows)).with_columns(OUTCOME).to_dicts()
    found.sort(key=lambda trial: rows.index(trial["row"]))
    task, start, condition = (found[0][name] for name in ("task", "start", "condition"))
    return Lineup(
        under(task if start is None else f"{task}, start {start}", condition),
        found[0]["instruction"],
        tuple(
            Clip(trial["row"], trial["policy"], trial["outcome"], spaced(trial["failure"] or ""))
            for trial in found
        ),
    )
