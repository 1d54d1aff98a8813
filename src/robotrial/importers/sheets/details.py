"""What a sheet records of each trial besides its outcome."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

import polars as pl

from robotrial.core.errors import InputError
from robotrial.core.records import Finding
from robotrial.core.words import counted
from robotrial.importers.common import quoted
from robotrial.importers.sheets.numbers import decimals, whole_numbers
from robotrial.importers.sheets.roles import Roles
from robotrial.importers.sheets.table import ROW, Table
from robotrial.importers.sheets.words import (
    BLANK_WORDS,
    DETAILS,
    ROLES,
    TEXT_DETAILS,
    column_key,
)

_STATUSES = {"unscored": "unscored", "error": "unscored", "pending": "pending"}
# An operator also aborts a policy that is about to crash, so these do not prove a rig's fault.
_DOUBTFUL = r"(?i)abort|invalid|void|exclu|discard|crash|cancel|redo|无效"


def with_own_details(table: Table, roles: Roles, outcome: str) -> Roles:
    """Beside `act_success`, `act_collisions` and `act_failure_mode` belong to the same policy."""
    owner = re.fullmatch("(.+_)success", column_key(table.names[outcome]))
    if owner is None:
        return roles
    keys = {column_key(name): column for column, name in table.names.items()}
    own = {
        role: (keys[owner[1] + name],)
        for role in DETAILS
        for name in (role, *ROLES[role])
        if owner[1] + name in keys
    }
    return own | roles


def add_details(
    rows: pl.DataFrame, table: Table, roles: Roles, declared: Collection[str], source: str
) -> tuple[pl.DataFrame, list[Finding]]:
    """The rows with each detail that the sheet has.

    A column with an unreadable cell is an error if the user named it, and is otherwise left out.
    """
    findings = []
    for role in DETAILS:
        if role not in roles:
            continue
        column = roles[role][0]
        cells = table.cells[column]
        values, expected = _parse(role, cells)
        unread = table.cells.filter(values.is_null() & cells.is_not_null())
        unread = unread.filter(~pl.col(column).str.to_lowercase().is_in([*BLANK_WORDS, "-"]))
        if unread.is_empty():
            fallback = [pl.col(role)] if role in rows.columns else []
            rows = rows.with_columns(pl.coalesce(values, *fallback).alias(role))
            continue
        problem = (
            f"Row {unread[ROW][0]} has {quoted(unread[column][0])} under "
            f"{quoted(table.names[column])}, where {expected} is expected."
        )
        if role in declared:
            raise InputError(problem)
        message = f"{source}: {problem} The column is left out."
        findings.append(Finding(code="column_unreadable", severity="warning", message=message))
    failure = pl.when(pl.col("successes") == 0).then(pl.col("failure"))
    return rows.with_columns(failure=failure), findings


def _parse(role: str, cells: pl.Series) -> tuple[pl.Series, str]:
    if role in TEXT_DETAILS:
        return cells, "text"
    if role != "progress":
        return whole_numbers(cells), "a whole number"
    shares = decimals(cells)
    in_range = pl.select(pl.when(shares.is_between(0, 1)).then(shares)).to_series()
    return in_range, "a number from 0 to 1, or a percentage"


def add_status(rows: pl.DataFrame, table: Table, roles: Roles) -> pl.DataFrame:
    """`status` and `error`. A trial that the sheet marks as an error has no outcome."""
    nothing = pl.lit(None, pl.String)
    error = pl.lit(table.cells[roles["error"][0]]) if "error" in roles else nothing
    stated = nothing
    if "status" in roles:
        words = pl.lit(table.cells[roles["status"][0]]).str.to_lowercase()
        stated = words.replace_strict(_STATUSES, default=None)
    status = pl.coalesce(
        pl.when(error.is_not_null()).then(pl.lit("unscored")),
        stated,
        pl.when(pl.col("successes").is_null()).then(pl.lit("skipped")),
        pl.lit("scored"),
    )
    return rows.with_columns(status=status, error=error).with_columns(
        success=pl.when(pl.col("status") == "scored").then(pl.col("successes") == 1)
    )


def doubtful_statuses(table: Table, roles: Roles, source: str) -> Iterator[Finding]:
    """Rows that count although their status suggests that they were not meant to."""
    for column in roles.get("status", ()):
        has_outcome = pl.any_horizontal(pl.col(*roles["success"]).is_not_null())
        rows = table.cells.filter(pl.col(column).str.contains(_DOUBTFUL), has_outcome)
        if rows.height:
            message = (
                f"{source}: the outcome is counted in {counted(rows.height, 'row')} with a status "
                f"such as {quoted(rows[column][0])} (row {rows[ROW][0]}). If the rig was at fault, "
                "write 'error' there."
            )
            yield Finding(code="doubtful_status", severity="warning", message=message)
