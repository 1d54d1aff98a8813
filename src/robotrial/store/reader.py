"""Derives the trial table from the plan and the log. It works while a run is still going."""

from __future__ import annotations

from pathlib import Path

import polars as pl

from robotrial.core.errors import InputError
from robotrial.core.events import Rollout
from robotrial.core.evidence import TRIAL_COLUMNS, Evidence, trial_table
from robotrial.core.records import Finding, PolicyRecord
from robotrial.store import paths
from robotrial.store.console import console_evidence
from robotrial.store.log import blocks_of_lines
from robotrial.store.manifest import read_manifest

_KEY = ["trial", "attempt"]
_FIELDS = {
    "rollout": [name for name in Rollout.model_fields if name != "event"],
    "verdict": [*_KEY, "success", "progress", "failure"],
    "rig_fault": [*_KEY, "error", "gave_up"],
    "filmed": [*_KEY, "video"],
    "stopped_early": ["trial"],
    "noted": ["finding"],
}
_TYPES = TRIAL_COLUMNS | {
    "attempt": pl.Int64(),
    "gave_up": pl.Boolean(),
    "finding": pl.Struct(dict.fromkeys(Finding.model_fields, pl.String)),
}
_SCHEMA = {"event": pl.String()} | {name: _TYPES[name] for f in _FIELDS.values() for name in f}
_NONE = pl.DataFrame(schema=_SCHEMA)


def read_plan(folder: Path) -> pl.DataFrame:
    try:
        return pl.read_parquet(folder / paths.PLAN, glob=False)
    except (OSError, pl.exceptions.PolarsError):
        raise InputError(f"{folder / paths.PLAN} is missing or damaged.") from None


def read_evidence(folder: Path) -> Evidence:
    """Every planned trial of a run, with its outcome so far. A blind study has one policy."""
    manifest = read_manifest(folder)
    if manifest.console:
        return console_evidence(folder, manifest, read_plan(folder))
    events = _read_log(folder)
    findings = events["noted"]["finding"].unique(maintain_order=True)
    return Evidence(
        name=folder.resolve().name,
        trials=_derive_trials(read_plan(folder), events),
        policies=tuple(_with_stored_frames(policy, folder) for policy in manifest.policies),
        layer="simulation",
        protocol=manifest.protocol,
        provenance=manifest.provenance,
        conditions=manifest.conditions,
        baseline=manifest.baseline,
        stopping=manifest.stopping,
        findings=tuple(Finding(**finding) for finding in findings),
        folder=folder,
    )


def _with_stored_frames(policy: PolicyRecord, folder: Path) -> PolicyRecord:
    frames = {name: file for name, file in policy.first_frames.items() if (folder / file).is_file()}
    return policy.model_copy(update={"first_frames": frames})


def _read_log(folder: Path) -> dict[str, pl.DataFrame]:
    parts: dict[str, list[pl.DataFrame]] = {kind: [] for kind in _FIELDS}
    try:
        for lines in blocks_of_lines(folder):
            block = pl.read_ndjson(lines, schema=_SCHEMA)
            for kind in _FIELDS.keys() & set(block["event"].unique()):
                parts[kind].append(block[_FIELDS[kind]].filter(block["event"] == kind))
    except pl.exceptions.PolarsError as error:
        log, cause = folder / paths.LOG, str(error).splitlines()[0]
        raise InputError(f"{log} is damaged ({cause}). Restore or remove that line.") from None
    return {kind: pl.concat(tables or [_NONE[_FIELDS[kind]]]) for kind, tables in parts.items()}


def _derive_trials(plan: pl.DataFrame, events: dict[str, pl.DataFrame]) -> pl.DataFrame:
    # A verdict that withdraws an outcome takes the attempt's other facts with it.
    standing = pl.when(pl.col("success").is_not_null()).then("attempt")
    verdicts = events["verdict"].with_columns(attempt=standing)
    faults = events["rig_fault"].select("trial", "gave_up", fault="error")
    attempts = (
        pl.concat(events[kind].select(_KEY) for kind in ("rollout", "rig_fault"))
        .group_by("trial")
        .agg(attempts=pl.col("attempt").max())
    )
    table = _with_latest(plan, verdicts, ["trial"])
    table = _with_latest(table, events["rollout"], _KEY)
    table = _with_latest(table, events["filmed"], _KEY)
    table = _with_latest(table, faults, ["trial"])
    table = _with_latest(table, attempts, ["trial"])
    stops = events["stopped_early"]["trial"]
    skipped = pl.col("trial") > (stops[0] if len(stops) else len(plan))
    lost = pl.col("success").is_null() & pl.col("gave_up").fill_null(False)
    status = (
        pl.when(skipped)
        .then(pl.lit("skipped"))
        .when(lost)
        .then(pl.lit("unscored"))
        .when(pl.col("success").is_null())
        .then(pl.lit("pending"))
        .otherwise(pl.lit("scored"))
    )
    table = table.with_columns(
        status=status,
        error=pl.when(lost).then("fault").otherwise("error"),
        end_reason=pl.when(lost).then(pl.lit("rig_fault")).otherwise("end_reason"),
    )
    if len(stops):
        # What ran past the stop depends on the number of workers, so none of it shows.
        outcome = pl.exclude(*plan.columns, "status")
        table = table.with_columns(pl.when(~skipped).then(outcome).name.keep())
    return trial_table(table)


def _with_latest(table: pl.DataFrame, events: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """Adds the columns of each row's last event. Joining whole tables would copy them each time."""
    last = events[key].lazy().with_row_index("line").group_by(key).agg(pl.col("line").max())
    found = table[key].lazy().join(last, on=key, how="left", maintain_order="left")
    lines = found.collect()["line"]
    return table.hstack([events[name][lines] for name in events.columns if name not in key])
