"""From a table that a person kept to trials."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from robotrial.core.errors import InputError
from robotrial.core.evidence import UNNAMED_TASK, Evidence, trial_table
from robotrial.core.records import Finding, PolicyRecord
from robotrial.core.words import counted
from robotrial.importers.common import limit_trials, listed, names_in, quoted
from robotrial.importers.sheets import counts, details, labels, totals
from robotrial.importers.sheets.options import Options
from robotrial.importers.sheets.outcomes import Codes
from robotrial.importers.sheets.roles import Roles, assign_roles
from robotrial.importers.sheets.table import ROW, Table
from robotrial.importers.sheets.words import DETAILS


def read_table(table: Table, options: Options, source: str) -> Evidence:
    """A row per trial or per count, in one column of outcomes or in one for each policy."""
    roles = labels.settle_groups(table, assign_roles(table, options), options.columns)
    in_counts = counts.holds_counts(table, roles)
    table, total_rows = totals.split_totals(table, roles, in_counts)
    outcomes = roles.get("success") or roles["successes"]
    limit_trials(table.cells.height * len(outcomes))
    findings: list[Finding] = []
    if in_counts:
        _refuse_options_for_trials(options)
        parts = {column: counts.read_counts(table, roles, column) for column in outcomes}
    else:
        parts, findings = _read_trials(table, roles, options, source)
    rows = _stack(parts, labels.read_labels(table, roles), table, source)
    labels.require_labels(rows)
    if rows["successes"].null_count() == rows.height:
        names = " or ".join(quoted(table.names[column]) for column in outcomes)
        raise InputError(f"This has no outcomes: nothing is filled in under {names}.")
    tallies = {column: part.select("successes", "trials") for column, part in parts.items()}
    findings += totals.check_totals(total_rows, table, roles, tallies, source)
    findings += _not_run(rows, source)
    if "policy" not in roles and len(outcomes) == 1:
        used = [column for named in roles.values() for column in named]
        findings += labels.overlooked_policies(table, used, source)
    rows = _of_policies_that_ran(rows)
    trials = trial_table(counts.expand(rows.drop("start", strict=False)) if in_counts else rows)
    axis = labels.JOINER.join(table.names[column] for column in roles.get("condition", ()))
    return Evidence(
        name=source,
        trials=trials,
        policies=tuple(PolicyRecord(name=name) for name in names_in(trials, "policy")),
        conditions=labels.conditions_of(trials, axis),
        findings=tuple(dict.fromkeys(findings)),
    )


def _refuse_options_for_trials(options: Options) -> None:
    single = [role for role in ("start", "status", "error", *DETAILS) if role in options.columns]
    given = [f"--column {role}=" for role in single]
    given += ["--success-value"] * bool(options.success_values)
    given += ["--failure-value"] * bool(options.failure_values)
    if given:
        raise InputError(f"This sheet holds counts, and {given[0]} needs a row for each trial.")


def _read_trials(
    table: Table, roles: Roles, options: Options, source: str
) -> tuple[dict[str, pl.DataFrame], list[Finding]]:
    codes = Codes(options)
    parts, findings = {}, []
    for column in roles["success"]:
        rows = codes.read(table.cells, column, table.names[column]).with_columns(
            successes=pl.col("success").cast(pl.Int64), trials=pl.lit(1, pl.Int64)
        )
        own = details.with_own_details(table, roles, column)
        rows, remarks = details.add_details(rows, table, own, options.columns, source)
        parts[column] = details.add_status(rows, table, roles)
        findings += remarks
    return parts, [
        *findings,
        *codes.remarks(source),
        *details.doubtful_statuses(table, roles, source),
    ]


def _stack(
    parts: dict[str, pl.DataFrame], named: pl.DataFrame, table: Table, source: str
) -> pl.DataFrame:
    """Several outcome columns are policies, or tasks where a column already names the policy."""
    stacked = []
    for column, part in parts.items():
        rows, name = named.hstack(part), pl.lit(table.names[column])
        if "policy" not in named.columns:
            rows = rows.with_columns(policy=name if len(parts) > 1 else pl.lit(source))
        elif len(parts) > 1:
            within = [pl.col("task")] if "task" in named.columns else []
            rows = rows.with_columns(task=pl.concat_str(*within, name, separator=labels.JOINER))
        stacked.append(rows)
    if len(stacked) == 1:
        return stacked[0]
    return pl.concat(stacked, how="diagonal").sort(ROW, maintain_order=True)


def _not_run(rows: pl.DataFrame, source: str) -> Iterator[Finding]:
    is_empty = (
        pl.col("status") == "skipped" if "status" in rows.columns else pl.col("trials").is_null()
    )
    empty = rows.filter(is_empty)[ROW]
    if empty.is_empty():
        return
    message = (
        f"{source}: {counted(len(empty), 'empty outcome')} counted as not run, and not as failure "
        f"(row {listed(empty.unique(maintain_order=True).to_list())})."
    )
    if rows.filter(pl.col("successes") < pl.col("trials")).is_empty():
        message += " No failure is recorded at all: if an empty cell means one, write 0 in it."
        yield Finding(code="not_run", severity="warning", message=message)
    else:
        yield Finding(code="not_run", severity="note", message=message)


def _of_policies_that_ran(rows: pl.DataFrame) -> pl.DataFrame:
    """A remark under the table, or a column still to be filled in, is not a policy."""
    if not rows["successes"].has_nulls():
        return rows
    ran = pl.col("status") != "skipped" if "status" in rows.columns else pl.col("trials") > 0
    rows = rows.filter(pl.col("policy").is_not_null() & ran.any().over("policy"))
    return rows.with_columns(pl.col("task").fill_null(UNNAMED_TASK)) if "task" in rows else rows
