"""Rows that stand for many trials: '17/20', or columns of successes and trials."""

from __future__ import annotations

import polars as pl

from robotrial.core.errors import InputError
from robotrial.importers.common import limit_trials, quoted
from robotrial.importers.sheets.numbers import FRACTION, whole_numbers
from robotrial.importers.sheets.roles import Roles
from robotrial.importers.sheets.table import ROW, Table
from robotrial.importers.sheets.words import BLANK_WORDS

_NOT_RUN = sorted(BLANK_WORDS | {"-", "–", "—"})


def holds_counts(table: Table, roles: Roles) -> bool:
    """Whether rows are counts. A '17/20' at the foot of single outcomes is only their total."""
    if "successes" in roles:
        return True
    cells = pl.concat([table.cells[column].drop_nulls().head(200) for column in roles["success"]])
    cells = cells.filter(~cells.str.to_lowercase().is_in(_NOT_RUN))
    return 2 * cells.str.contains(FRACTION).sum() > len(cells)


def read_counts(table: Table, roles: Roles, column: str) -> pl.DataFrame:
    """`successes` and `trials` for each row, null where the row was not run."""
    cells = table.cells[column]
    fraction = cells.str.extract_groups(FRACTION).struct.unnest()
    successes, trials = (whole_numbers(part) for part in fraction)
    if "successes" in roles:
        size = size_column(roles, column)
        successes = successes.fill_null(whole_numbers(cells))
        sizes = whole_numbers(table.cells[size])
        _require(table, column, successes, "a count, such as 17 or 1000")
        _require(table, size, sizes, "a count, such as 20 or 1000", successes.is_not_null())
        trials = trials.fill_null(sizes if "trials" in roles else sizes + successes)
    else:
        _require(table, column, successes + trials, "a count like the others, such as 17/20")
    counts = pl.DataFrame({"successes": successes, "trials": trials})
    excess = (successes > trials).arg_true()
    if len(excess):
        won, run = counts.row(excess[0])
        raise InputError(f"Row {table.cells[ROW][excess[0]]} has {won} successes in {run} trials.")
    return counts.select(pl.when(successes.is_not_null() & (trials > 0)).then(pl.all()).name.keep())


def size_column(roles: Roles, column: str) -> str:
    """The column of trials, or else of failures, that goes with a column of successes."""
    sizes = roles.get("trials") or roles["failures"]
    return sizes[roles["successes"].index(column) % len(sizes)]


def expand(rows: pl.DataFrame) -> pl.DataFrame:
    """One row for each counted trial. Their order means nothing, so they get no start."""
    limit_trials(float(rows["trials"].cast(pl.Float64).sum()))
    return (
        rows.with_columns(nth=pl.int_ranges(pl.col("trials").fill_null(1)))
        .explode("nth")
        .with_columns(success=pl.col("nth") < pl.col("successes"))
    )


def _require(
    table: Table, column: str, values: pl.Series, expected: str, needed: pl.Series | None = None
) -> None:
    cells = table.cells[column]
    if needed is None:
        needed = ~cells.str.to_lowercase().is_in(_NOT_RUN)
    bad = (needed & values.is_null()).arg_true()
    if len(bad):
        cell = cells[bad[0]]
        raise InputError(
            f"Row {table.cells[ROW][bad[0]]} has {quoted(cell) if cell else 'nothing'} under "
            f"{quoted(table.names[column])}, where {expected} is expected."
        )
