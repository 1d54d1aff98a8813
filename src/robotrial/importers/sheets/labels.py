"""Which policy, task, condition and start each row belongs to."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from robotrial.core.errors import InputError
from robotrial.core.records import Finding
from robotrial.core.trial import NOMINAL, Condition
from robotrial.importers.common import names_in, quoted
from robotrial.importers.sheets.numbers import decimals
from robotrial.importers.sheets.roles import Roles, option
from robotrial.importers.sheets.table import ROW, Table
from robotrial.importers.sheets.words import COMMENT_COLUMNS, LABELS, column_key

JOINER = "/"
_MOST_LIKELY_POLICIES = 8


def settle_groups(table: Table, roles: Roles, columns: Mapping[str, str]) -> Roles:
    """Put suites into task names, and read a lone grouping column as tasks.

    Conditions are compared with nominal and never pooled. Groups with no nominal among them are
    the parts of one result, as tasks are.
    """
    roles = dict(roles)
    if "suite" in roles:  # task numbers start again in each suite
        roles["task"] = (*roles.pop("suite"), *roles.get("task", ()))
    if "condition" in roles and "condition" not in columns and "task" not in roles:
        names = table.cells[roles["condition"][0]].unique().str.to_lowercase()
        if NOMINAL.name not in names:
            roles["task"] = roles.pop("condition")
    return roles


def read_labels(table: Table, roles: Roles) -> pl.DataFrame:
    """`ROW` and each label that the sheet has. A column that is wholly empty is no label."""
    labels = table.cells.select(ROW)
    for role in LABELS:
        parts = [table.cells[column] for column in roles.get(role, ())]
        if role != "policy":  # a spreadsheet's 7.0 is another file's 7
            parts = [part.str.replace(r"^(\d+)[.,]0$", "$1") for part in parts]
        parts = [_one_spelling(part) for part in parts if part.null_count() < len(part)]
        if parts:
            labels = labels.with_columns(pl.concat_str(parts, separator=JOINER).alias(role))
    if "condition" in labels.columns:
        name = pl.col("condition")
        named = pl.when(name.str.to_lowercase() != NOMINAL.name).then(name)
        labels = labels.with_columns(named.otherwise(pl.lit(NOMINAL.name)).alias("condition"))
    return labels


def _one_spelling(cells: pl.Series) -> pl.Series:
    """'ACT' and 'act.' are one label, spelt as it first was."""
    spellings = cells.drop_nulls().unique(maintain_order=True).to_frame("seen")
    seen = pl.col("seen")
    key = seen.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
    spellings = spellings.with_columns(key=key.str.strip_chars_end("."))
    if spellings["key"].n_unique() == spellings.height:
        return cells
    return cells.replace(spellings["seen"], spellings.select(seen.first().over("key"))["seen"])


def require_labels(rows: pl.DataFrame) -> None:
    """An outcome with no policy or task cannot be placed, and filling down would be a guess."""
    for role in ("policy", "task"):
        if role in rows.columns:
            lacking = rows.filter(pl.col(role).is_null() & pl.col("successes").is_not_null())
            if lacking.height:
                raise InputError(
                    f"Row {lacking[ROW][0]} has an outcome but no {role}. Write it in every row, "
                    "merged cells included, or label the row 'Total' if it is one."
                )


def conditions_of(trials: pl.DataFrame, axis: str) -> tuple[Condition, ...]:
    """Nominal, and every other condition as a level of one axis."""
    names = [name for name in names_in(trials, "condition") if name != NOMINAL.name]
    return (NOMINAL, *(Condition(name, axis=axis, level=name) for name in names))


def overlooked_policies(table: Table, used: Sequence[str], source: str) -> Iterator[Finding]:
    """Pooling two policies gives a plausible rate, so point out a column that could part them."""
    for column, name in table.names.items():
        cells = table.cells[column]
        if column in used or not name or column_key(name) in COMMENT_COLUMNS or cells.has_nulls():
            continue
        values = cells.unique()
        if 2 <= len(values) <= min(_MOST_LIKELY_POLICIES, len(cells) / 2) and (
            decimals(values).has_nulls()
        ):
            message = (
                f"{source}: all rows are read as one policy. If {quoted(name)} tells policies "
                f"apart, add {option('policy', name)}."
            )
            yield Finding(code="one_policy_assumed", severity="warning", message=message)
            return
