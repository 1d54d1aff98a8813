"""The trial table that `robotrial export` writes, which needs no guessing."""

from __future__ import annotations

from collections.abc import Iterable
from typing import get_args

import polars as pl
from pydantic import ValidationError

from robotrial.core.errors import InputError
from robotrial.core.evidence import TRIAL_COLUMNS, Evidence, Status, StudyRecord, trial_table
from robotrial.core.records import PolicyRecord, ProtocolRecord, Provenance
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
_RECORD = _OF_POLICY | _OF_PROTOCOL | dict.fromkeys(("gpu", "run", "stop_early"), pl.String())
_TRUTHS = {"true": True, "false": False, "1": True, "0": False}


def recognises(names: Iterable[str]) -> bool:
    """Whether these are the columns of an export."""
    return set(names) >= _SIGNATURE


def from_text(table: Table) -> pl.DataFrame:
    """An export that was saved as text, with its types back. Lists are not held in text."""
    columns = {}
    for column, name in table.names.items():
        dtype = (TRIAL_COLUMNS | _RECORD | {"study": pl.String()}).get(name)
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
    """The run's trials and its study, less what a user has since filtered out."""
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
    study = _study(frame, records)
    names = names_in(trials, "policy")
    if records["stop_early"].is_not_null().any():
        _check_stopping(trials, names, study)
    # The page cannot show a first frame, which stays in the run folder.
    policies = {p.name: p.model_copy(update={"first_frames": {}}) for p in study.policies}
    policies |= {
        name: PolicyRecord.model_validate(
            {"name": name, **_agreed(records.filter(policy=name), _OF_POLICY)}
        )
        for name in names
        if name not in policies
    }
    conditions = {condition.name: condition for condition in study.conditions}
    kept = set(trials["task"].unique())
    tasks = tuple(task for task in study.protocol.tasks or () if task.name in kept)
    return Evidence(
        name=source,
        trials=trials,
        policies=tuple(policy for name, policy in policies.items() if name in names),
        layer=study.layer,
        protocol=study.protocol.model_copy(update={"tasks": tasks or None}),
        provenance=study.provenance,
        conditions=tuple(conditions.get(c.name, c) for c in conditions_of(trials, "condition")),
        baseline=study.baseline if study.baseline in names else None,
        stopping=study.stopping,
        findings=study.findings,
    )


def _study(frame: pl.DataFrame, records: pl.DataFrame) -> StudyRecord:
    """From the `study` cell or, where its row is gone, from the columns that every row has."""
    cells = frame.get_column("study", default=pl.Series()).drop_nulls().cast(pl.String).unique()
    if len(cells) > 1 or any(records[name].n_unique() > 1 for name in ("run", *_OF_PROTOCOL)):
        raise InputError(
            "This joins the exports of several runs, whose rules may differ. Give each export as "
            "a source of its own."
        )
    if cells.is_empty():
        return StudyRecord(
            protocol=ProtocolRecord.model_validate(_agreed(records, _OF_PROTOCOL)),
            provenance=Provenance.model_validate(_agreed(records, ["gpu"])),
        )
    try:
        return StudyRecord.model_validate_json(cells[0])
    except ValidationError:
        raise InputError("Its 'study' cell was changed or cut. Export the run again.") from None


def _agreed(records: pl.DataFrame, names: Iterable[str]) -> dict[str, object]:
    """The facts that are the same in every row."""
    return {name: records[name][0] for name in names if records[name].n_unique() == 1}


def _check_stopping(trials: pl.DataFrame, policies: list[str], study: StudyRecord) -> None:
    """The sequential test is replayed, so it needs its rule and every trial that it saw."""
    same_policies = set(policies) == {policy.name for policy in study.policies}
    in_turn = (trials["trial"].sort() == pl.int_range(trials.height, eager=True)).all()
    if not (study.stopping and same_policies and in_turn):
        raise InputError(
            "This run could stop early, so its figures hold only for all its trials, and rows or "
            "the 'study' column were changed. Export the run again."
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
