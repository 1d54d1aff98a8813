"""The trial table that `robotrial export` writes, which needs no guessing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import get_args

import polars as pl

from robotrial.core.errors import InputError
from robotrial.core.evidence import TRIAL_COLUMNS, Evidence, Status, trial_table
from robotrial.core.records import Finding, PolicyRecord, ProtocolRecord, Provenance
from robotrial.importers.common import listed, names_in, quoted
from robotrial.importers.sheets.labels import conditions_of
from robotrial.importers.sheets.numbers import decimals
from robotrial.importers.sheets.options import Options
from robotrial.importers.sheets.table import ROW, Table

_SIGNATURE = {"policy", "status", "success", "fingerprint"}
# The apostrophe keeps a spreadsheet from running text as a formula.
_GUARDED = r"^'(\s*[=+\-@＝＋－＠]|[\t\r])"
_OF_POLICY: dict[str, pl.DataType] = {
    "checkpoint": pl.String(),
    "checkpoint_hash": pl.String(),
    "dataset_revision": pl.String(),
    "code_commit": pl.String(),
    "code_dirty": pl.Boolean(),
    "action_steps": pl.Int64(),
}
_OF_PROTOCOL: dict[str, pl.DataType] = {"environment": pl.String(), "control_hz": pl.Float64()}
_RECORD = _OF_POLICY | _OF_PROTOCOL | {"gpu": pl.String()}
_TRUTHS = {"true": True, "false": False, "1": True, "0": False}


def recognises(names: Iterable[str]) -> bool:
    """Whether these are the columns of an export."""
    return set(names) >= _SIGNATURE


def from_text(table: Table) -> pl.DataFrame:
    """An export that was saved as text, with its types back. Lists are not held in text."""
    columns = {}
    for column, name in table.names.items():
        dtype = (TRIAL_COLUMNS | _RECORD).get(name)
        if dtype is not None and not dtype.is_nested():
            cells = table.cells[column]
            columns[name] = _typed(cells, dtype)
            bad = (cells.is_not_null() & columns[name].is_null()).arg_true()
            if len(bad):
                raise InputError(
                    f"Row {table.cells[ROW][bad[0]]} has {quoted(cells[bad[0]])} under "
                    f"{quoted(name)}, which robotrial did not write. Export the run again."
                )
    return pl.DataFrame(columns)


def _typed(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    if dtype == pl.String:
        return cells.str.replace(_GUARDED, "$1")
    if dtype == pl.Boolean:
        return cells.str.to_lowercase().replace_strict(_TRUTHS, default=None, return_dtype=dtype)
    if dtype == pl.Float64:
        return decimals(cells)
    return cells.cast(dtype, strict=False)


def read(frame: pl.DataFrame, options: Options, source: str) -> Evidence:
    """The run's trials, statuses and fingerprints, and what its provenance columns say."""
    if options.columns or options.success_values or options.failure_values:
        raise InputError(
            "This is a robotrial export, whose columns are known. Leave out --column, "
            "--success-value and --failure-value."
        )
    try:
        trials = trial_table(frame.drop("video", strict=False))  # relative to a folder not here
        records = frame.select(
            (pl.col(name) if name in frame.columns else pl.lit(None)).cast(dtype).alias(name)
            for name, dtype in {"policy": pl.String(), **_RECORD}.items()
        ).unique(maintain_order=True)
    except pl.exceptions.PolarsError:
        raise InputError("Its columns do not have an export's types. Export it again.") from None
    _check(trials)
    return Evidence(
        name=source,
        trials=trials,
        policies=tuple(
            PolicyRecord.model_validate(
                {"name": name, **_agreed(records.filter(policy=name), _OF_POLICY)}
            )
            for name in names_in(trials, "policy")
        ),
        protocol=ProtocolRecord.model_validate(_agreed(records, _OF_PROTOCOL)),
        provenance=Provenance.model_validate(_agreed(records, ["gpu"])),
        conditions=conditions_of(trials, "condition"),
        findings=tuple(_losses(trials, records, source)),
    )


def _agreed(records: pl.DataFrame, names: Iterable[str]) -> dict[str, object]:
    """The facts that are the same in every row."""
    return {name: records[name][0] for name in names if records[name].n_unique() == 1}


def _losses(trials: pl.DataFrame, records: pl.DataFrame, source: str) -> Iterator[Finding]:
    """What the run folders would have told the analysis, and a flat table cannot."""
    for name in _OF_PROTOCOL:
        values = records[name].drop_nulls().unique(maintain_order=True).to_list()
        if len(values) > 1:
            message = (
                f"{source} mixes trials whose {name} differs ({listed(values)}), so its policies "
                "may not be comparable. Compare the run folders instead."
            )
            yield Finding(code="mixed_protocols", severity="error", message=message)
    if (trials["status"] == "skipped").any() and trials["fingerprint"].is_not_null().any():
        message = (
            f"{source} has skipped trials, as a run that stopped early does. An export does not "
            "hold the stopping rule, so these intervals and tests would then be too confident. "
            "Use the run folder."
        )
        yield Finding(code="stopping_rule_lost", severity="warning", message=message)


def _check(trials: pl.DataFrame) -> None:
    status = pl.col("status")
    rules = {
        "lacks its number, policy, task or condition": pl.any_horizontal(
            pl.col("trial", "policy", "task", "condition").is_null()
        ),
        f"has a status other than {listed(get_args(Status))}": (
            ~status.is_in(get_args(Status)).fill_null(False)
        ),
        "must have a success if, and only if, its status is scored": (
            (status == "scored") != pl.col("success").is_not_null()
        ),
    }
    for problem, broken in rules.items():
        rows = trials.select(broken).to_series().arg_true()
        if len(rows):
            raise InputError(f"Trial {rows[0] + 1} of {trials.height} {problem}.")
    if (trials["status"] == "skipped").all():
        raise InputError("This has no outcomes: the export holds no trial that counts.")
