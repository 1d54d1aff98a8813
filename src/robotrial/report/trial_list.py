"""The list of trials as compact columns, from which the page draws one screenful at a time."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl
from markupsafe import Markup

from robotrial.analysis import Analysis
from robotrial.report.gallery import OUTCOME
from robotrial.report.media import Film

MOST_LISTED = 200_000

_COLUMNS = (
    "trial",
    "policy",
    "task",
    "condition",
    "start",
    "outcome",
    "failure",
    "progress",
    "steps",
    "collisions",
    "interventions",
    "attempts",
    "seed",
    "end_reason",
    "instruction",
    "object",
    "scene",
    "camera",
    "error",
    "sampled",
)
_LONGEST_TEXT = 500


@dataclass(frozen=True)
class TrialList:
    """JSON that is safe inside a script element, and how many trials it holds."""

    data: Markup
    listed: int
    total: int


def trial_list(analysis: Analysis, films: Mapping[int, Film]) -> TrialList:
    """Every trial; past the limit, the first of each policy and condition, and all with a film.

    A column is `values`, one a trial, or else distinct `values` and a code for each trial.
    """
    trials = analysis.trials.lazy().with_columns(OUTCOME)
    if analysis.trials.height > MOST_LISTED:
        each = MOST_LISTED // max(1, len(analysis.summary.results))
        early = pl.int_range(pl.len()).over("policy", "condition") < each
        trials = trials.filter(early | pl.col("row").is_in(list(films)))
    listed = (
        trials.select("row", *_COLUMNS)
        # JavaScript would round a seed above 2**53.
        .with_columns(pl.col("seed").cast(pl.String), pl.col("progress").round(7))
        .with_columns(pl.col("instruction", "error").str.head(_LONGEST_TEXT))
        .collect()
    )
    if not (listed["attempts"] > 1).any():
        listed = listed.drop("attempts")
    columns = ",".join(
        f'"{column.name}":{_column(column)}' for column in listed.iter_columns() if column.count()
    )
    addresses = json.dumps({row: (film.video, film.trace) for row, film in films.items()})
    data = f'{{"count":{listed.height},"columns":{{{columns}}},"films":{addresses}}}'
    return TrialList(Markup(data.replace("<", "\\u003c")), listed.height, analysis.trials.height)


def _column(column: pl.Series) -> str:
    parts = {"values": column}
    if column.dtype == pl.Boolean:
        parts = {"values": column.cast(pl.UInt8)}
    elif column.dtype == pl.String:
        values = column.drop_nulls().unique(maintain_order=True)
        parts = {"values": values, "codes": column.cast(pl.Enum(values)).to_physical()}
    return pl.DataFrame({name: part.implode() for name, part in parts.items()}).write_ndjson()
