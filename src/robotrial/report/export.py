"""The trials as one table for other tools, each row with its whole record."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from robotrial.analysis import Analysis
from robotrial.core.errors import InputError
from robotrial.core.evidence import TRIAL_COLUMNS, Evidence, StudyRecord
from robotrial.report.files import replacing
from robotrial.store import paths

_RECORD = {
    "checkpoint": pl.String,
    "checkpoint_hash": pl.String,
    "dataset_revision": pl.String,
    "code_commit": pl.String,
    "code_dirty": pl.Boolean,
    "action_steps": pl.Int64,
}
_RIG = {
    "environment": pl.String,
    "control_hz": pl.Float64,
    "gpu": pl.String,
    "run": pl.String,
    "stop_early": pl.String,
}
_CONSOLE = {
    "source": pl.Int64,
    "trial": pl.Int64,
    "began": pl.String,
    "seconds": pl.Float64,
    "ended_by": pl.String,
    "scored_by": pl.String,
    "note": pl.String,
    "corrections": pl.Int64,
}
_PERCENTILES = {"latency_p50_ms": 0.5, "latency_p95_ms": 0.95}
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"


def export_trials(analysis: Analysis, path: Path) -> None:
    """Write one row a trial as .csv or .parquet. `video` and `steps_file` are relative to `run`.

    In CSV, text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    kind = path.suffix.lower()
    if kind not in (".csv", ".parquet") or path.is_dir():
        raise InputError(f"Cannot export to {path}. Name a .csv or .parquet file.")
    table = _table(analysis)
    with replacing(path) as scratch:
        if kind == ".parquet":
            table.write_parquet(scratch)
        else:
            defused = table.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'${1}"))
            defused.write_csv(scratch)


def _table(analysis: Analysis) -> pl.DataFrame:
    trials = analysis.trials
    plain = [name for name, dtype in TRIAL_COLUMNS.items() if not dtype.is_nested()]
    # Kilobytes long, so it is written once for each source.
    firsts = trials["source"].arg_unique().cast(pl.Int64)
    studies = pl.LazyFrame({"row": firsts, "study": list(map(_study, analysis.evidence))})
    by_hand = pl.DataFrame(list(_console_rows(analysis)), _CONSOLE, orient="row")
    own = by_hand.columns[2:] if any(source.console for source in analysis.evidence) else []
    return (
        trials.lazy()
        .join(_latencies(trials), on="row", how="left")
        .join(_records(analysis), on=["source", "policy"], how="left")
        .join(_steps_files(analysis), on="row", how="left")
        .join(studies, on="row", how="left")
        .join(by_hand.lazy(), on=["source", "trial"], how="left")
        .sort("row")
        .select(*plain, "steps_file", *_PERCENTILES, *_RECORD, *_RIG, *own, "study")
        .collect()
    )


def _console_rows(analysis: Analysis) -> Iterator[tuple[object, ...]]:
    """What a person added to each attempt that counts."""
    for index, source in enumerate(analysis.evidence):
        for take in source.console.takes if source.console else ():
            if take.ended and take.success is not None:
                score, timing = take.scores[-1], (take.began.at, take.ended.seconds)
                verdict = score.by, score.note, len(take.scores) - 1
                yield index, take.began.trial, *timing, take.ended.cause, *verdict


def _study(source: Evidence) -> str:
    facts = {name: getattr(source, name) for name in StudyRecord.model_fields}
    return StudyRecord(**facts).model_dump_json()


def _latencies(trials: pl.DataFrame) -> pl.LazyFrame:
    """Each trial's percentiles by the rule of `stats.quantile`, for all trials at once."""
    value, count = pl.col("latency_ms"), pl.col("latency_counts")
    return (
        trials.lazy()
        .select("row", value, count)
        .filter(value.list.len() > 0)
        .explode("latency_ms", "latency_counts")
        .sort("row", value)
        .group_by("row")
        .agg(
            value.filter(count.cum_sum() > ((count.sum() - 1) * share).ceil()).first().alias(name)
            for name, share in _PERCENTILES.items()
        )
    )


def _records(analysis: Analysis) -> pl.LazyFrame:
    rows = [
        (
            index,
            policy.name,
            *(getattr(policy, name) for name in _RECORD),
            source.protocol.environment,
            source.protocol.control_hz,
            source.provenance.gpu,
            str(source.folder or source.name),
            read.stopping.on if read.stopping else None,
        )
        for index, (source, read) in enumerate(
            zip(analysis.summary.sources, analysis.evidence, strict=True)
        )
        for policy in source.policies
    ]
    keys: dict[str, Any] = {"source": analysis.trials["source"].dtype, "policy": pl.String}
    return pl.LazyFrame(rows, schema={**keys, **_RECORD, **_RIG}, orient="row")


def _steps_files(analysis: Analysis) -> pl.LazyFrame:
    runs = [
        index
        for index, source in enumerate(analysis.evidence)
        if source.folder and not (source.console and source.console.unblinded is None)
    ]
    stored = analysis.trials.filter(pl.col("source").is_in(runs), pl.col("steps").is_not_null())
    files = pl.Series(list(map(paths.steps_file, stored["trial"])), dtype=pl.String)
    return stored.select("row", steps_file=files).lazy()
