"""Which trials the page shows side by side."""

from __future__ import annotations

from dataclasses import dataclass, replace

import polars as pl

from robotrial.analysis import Analysis
from robotrial.core.summary import Comparison
from robotrial.core.trial import NOMINAL
from robotrial.report.blocks import Lineups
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
    condition: str | None = None
    """Set where the clips of a lineup differ in condition, and not in policy."""


@dataclass(frozen=True)
class Lineup:
    """The policies' trials from one start."""

    label: str
    instruction: str | None
    clips: tuple[Clip, ...]

    @property
    def rows(self) -> list[int]:
        return [clip.row for clip in self.clips]


def random_sample(analysis: Analysis) -> list[Lineup]:
    """The first of the starts that the plan drew for filming.

    Outcomes play no part, and a drawn trial keeps its place even if it left no video, since
    dropping the trials that crashed would flatter a policy.
    """
    if not (starts := drawn_starts(analysis)):
        return []
    count = max(1, _SAMPLE_CLIPS // len(starts[0]))
    return [_lineup(analysis.trials, rows[:_SAMPLE_POLICIES]) for rows in starts[:count]]


def drawn_starts(analysis: Analysis) -> list[list[int]]:
    """The rows of each start that the plan drew for filming: nominal first, and tasks in turn."""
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
    return starts["row"].to_list()


def disagreements(filmed: pl.DataFrame, comparison: Comparison) -> list[Lineup]:
    """The first starts that only one side solved, among those where both sides are `filmed`."""
    rows = set(filmed["row"])
    pairs = [[start.baseline_row, start.candidate_row] for start in comparison.disagreements]
    shown = [pair for pair in pairs if rows.issuperset(pair)][:_DISAGREEMENTS]
    return [_lineup(filmed, pair) for pair in shown]


def beside_nominal(analysis: Analysis, asked: Lineups) -> list[Lineup]:
    """For each policy, the first start that the plan drew for filming under these conditions."""
    drawn = analysis.trials.filter(pl.col("sampled") & pl.col("video").is_not_null()).sort("row")
    key = ["policy", "task", "start", "seed"]
    varied = drawn.filter(pl.col("condition").is_in(asked.conditions))
    starts = varied.group_by(key, maintain_order=True).agg("row", "condition")
    controls = drawn.filter(condition=NOMINAL.name).select(*key, control="row")
    matched = starts.join(controls, on=key, maintain_order="left", nulls_equal=True)
    lineups = []
    for each in matched.unique("policy", keep="first", maintain_order=True).iter_rows(named=True):
        lineup = _lineup(drawn, [each["control"], *each["row"]])
        names = [NOMINAL.name, *each["condition"]]
        clips = (replace(c, condition=name) for c, name in zip(lineup.clips, names, strict=True))
        lineups.append(Lineup(f"{each['policy']}: {lineup.label}", None, tuple(clips)))
    return lineups[:_SAMPLE_POLICIES]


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
