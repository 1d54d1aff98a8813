"""The trial table that `robotrial export` writes, which needs no guessing."""

from __future__ import annotations

from collections.abc import Iterable
from typing import get_args

import polars as pl

from robotrial.core.errors import InputError
from robotrial.core.evidence import TRIAL_COLUMNS, Evidence, Status, trial_table
from robotrial.core.records import PolicyRecord
from robotrial.importers.common import listed, names_in, quoted
from robotrial.importers.sheets.labels import conditions_of
from robotrial.importers.sheets.numbers import decimals
from robotrial.importers.sheets.options import Options
from robotrial.importers.sheets.table import ROW, Table

_SIGNATURE = {"policy", "status", "success", "fingerprint"}
_GUARDED = r"^'('*[=+\-@\t\r])"  # the apostrophe keeps a spreadsheet from running text as a formula
_TRUTHS = {"true": True, "false": False, "1": True, "0": False}


def recognises(names: Iterable[str]) -> bool:
    """Whether these are the columns of an export."""
    return set(names) >= _SIGNATURE


def from_text(table: Table) -> pl.DataFrame:
    """An export that was saved as text, with its types back. Lists are not held in text."""
    columns = {}
    for column, name in table.names.items():
        dtype = TRIAL_COLUMNS.get(name, pl.String())
        if name and not dtype.is_nested():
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
    except pl.exceptions.PolarsError:
        raise InputError("Its columns do not have an export's types. Export it again.") from None
    _check(trials)
    return Evidence(
        name=source,
        trials=trials,
        policies=tuple(PolicyRecord(name=name) for name in names_in(trials, "policy")),
        conditions=conditions_of(trials, "condition"),
    )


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
