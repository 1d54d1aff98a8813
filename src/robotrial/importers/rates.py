"""A published or hand-kept table of success rates, real beside simulated."""

from __future__ import annotations

from pathlib import Path

import polars as pl

from robotrial.core.agreement import Point
from robotrial.core.errors import InputError
from robotrial.importers.common import blaming, limit_size
from robotrial.importers.limits import MOST_FILE_BYTES
from robotrial.importers.sheets.delimited import read_delimited
from robotrial.importers.sheets.numbers import decimals
from robotrial.importers.sheets.table import ROW, Table
from robotrial.importers.sheets.words import column_key, folded

MOST_POLICIES = 2000
_NAMES = {
    "policy": ("policy", "model", "checkpoint"),
    "real": ("real", "real rate", "real success"),
    "sim": ("sim", "simulation", "simulated", "sim rate", "sim success"),
    "task": ("task",),
}
_SUMMARIES = ("total", "overall", "mean", "average", "avg")


def read_rates(path: Path) -> dict[str | None, list[Point]]:
    """By task, from a CSV file with the columns policy, real, sim and perhaps task."""
    with blaming(path):
        limit_size(path, MOST_FILE_BYTES)
        wanted = {role: "+".join(names) for role, names in _NAMES.items()}
        return _points(_by_role(read_delimited(path, wanted)))


def _by_role(table: Table) -> pl.DataFrame:
    columns = {}
    for role, names in _NAMES.items():
        keys = set(map(column_key, names))
        found = [column for column, name in table.names.items() if column_key(name) in keys]
        if len(found) > 1 or (not found and role != "task"):
            raise InputError(
                f"This needs one column named {role!r}, and has {len(found)}. The columns are "
                "policy, real, sim and, if there are several, task."
            )
        columns[role] = pl.col(found[0]) if found else pl.lit(None, pl.String)
    return table.cells.select(ROW, **columns)


def _points(rows: pl.DataFrame) -> dict[str | None, list[Point]]:
    labels = rows.select("policy", "task").iter_rows()
    totals = [any(folded(label or "") in _SUMMARIES for label in row) for row in labels]
    rows = rows.filter(~pl.Series(totals, dtype=pl.Boolean)).filter(
        pl.col("real").is_not_null() | pl.col("sim").is_not_null()
    )
    tasks: dict[str | None, dict[str, Point]] = {}
    rates = (_rates(rows, role) for role in ("real", "sim"))
    # A task that is written once, beside its first row, holds for the rows below it.
    spelling: dict[str, str] = {}
    names = [t and spelling.setdefault(folded(t), t) for t in rows["task"].forward_fill()]
    for row, task, policy, real, sim in zip(rows[ROW], names, rows["policy"], *rates, strict=True):
        if policy is None or policy in tasks.setdefault(task, {}):
            raise InputError(f"Row {row} must name a new policy, or another task under `task`.")
        tasks[task][policy] = Point(policy=policy, predicted=sim, actual=real)
    for task, found in (tasks or {None: {}}).items():
        if not 2 <= len(found) <= MOST_POLICIES:
            which = "This" if task is None else f"The task {task!r}"
            raise InputError(f"{which} needs 2 to {MOST_POLICIES:,} policies, not {len(found)}.")
    return {task: list(each.values()) for task, each in tasks.items()}


def _rates(rows: pl.DataFrame, role: str) -> pl.Series:
    values = decimals(rows[role])
    for row, text, value in zip(rows[ROW], rows[role], values, strict=True):
        if value is None or not 0 <= value <= 1:
            raise InputError(
                f"Row {row} has {text or ''!r} under {role!r}. Write a rate as a fraction, such as "
                "0.85, or as 85%."
            )
    return values
