"""What every reader needs: text, checked JSON, and the last step to `Evidence`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, TypeVar

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from robotrial.core.errors import InputError
from robotrial.core.evidence import TRIAL_COLUMNS, trial_table
from robotrial.core.records import Finding
from robotrial.core.words import counted
from robotrial.importers.limits import MOST_GROUPS, MOST_TRIALS

Count = Annotated[int, Field(ge=0, lt=2**63)]
Row = dict[str, str | int | float | bool | None]
"""One trial, by the names of `TRIAL_COLUMNS`."""

_MOST_LISTED = 8
_LONGEST_QUOTE = 60


class Foreign(BaseModel):
    """The part of another tool's JSON that is read. Its other keys are ignored."""

    model_config = ConfigDict(defer_build=True, protected_namespaces=(), coerce_numbers_to_str=True)


F = TypeVar("F", bound=Foreign)


def checked(model: type[F], document: object, tool: str) -> F:
    """`document` as `model`, or an error that says where it departs from the tool's layout."""
    try:
        return model.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(part) for part in first["loc"])
        raise InputError(
            f"This is not as {tool} writes it: at {where}, {first['msg'].lower()}. "
            "Use the file that the tool wrote."
        ) from None


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Whatever goes wrong in reading becomes an `InputError` that starts with the path."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: This cannot be read: {error.strerror or error}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def limit_size(path: Path, most_bytes: int) -> None:
    if (size := path.stat().st_size) > most_bytes:
        raise InputError(f"This is {size / 1e6:,.0f} MB; the limit is {most_bytes / 1e6:,.0f} MB.")


def read_text(path: Path) -> str:
    """The file's text, without a byte-order mark and with every line end as a newline."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(
            "This is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: 'CSV UTF-8' or xlsx)."
        ) from None


def quoted(value: object) -> str:
    """A user's text, short and with control characters made visible, for a message."""
    text = str(value)
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "…")


def listed(items: Sequence[object], most: int = _MOST_LISTED) -> str:
    """The first few items, and how many more there are."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(str(item) for item in items[:most]) + more


def limit_trials(trials: float) -> None:
    """Refuse more trials than can be analysed in memory."""
    if trials > MOST_TRIALS:
        raise InputError(
            f"This holds {trials:,.0f} trials, and the limit is {MOST_TRIALS:,}. "
            "Check the counts, or split the file."
        )


def names_in(trials: pl.DataFrame, column: str) -> list[str]:
    """The distinct policies or conditions, in the source's order."""
    names = trials[column].unique(maintain_order=True)
    if len(names) > MOST_GROUPS:
        raise InputError(
            f"The {column} column has {len(names):,} different values, and the limit is "
            f"{MOST_GROUPS:,}. Name the right one with --column {column}=NAME."
        )
    return names.to_list()


def unscored(error: str) -> Row:
    """The outcome of a trial that the harness could not finish."""
    return {"status": "unscored", "end_reason": "rig_fault", "error": error}


def scored(success: bool) -> Row:
    """The outcome of a trial that ran."""
    return {"status": "scored", "success": success}


def table_of(rows: Sequence[Row]) -> pl.DataFrame:
    """The trial table of rows that each have a `policy` and a `status`."""
    if not rows:
        raise InputError("This has no outcomes: no episode was recorded.")
    limit_trials(len(rows))
    names = {"success"}.union(*rows)
    return trial_table(pl.DataFrame(rows, schema={name: TRIAL_COLUMNS[name] for name in names}))


def harness_errors(trials: pl.DataFrame, source: str, own_habit: str) -> list[Finding]:
    """Why this rate differs from the one that the tool printed, if it does."""
    errors = trials.filter(pl.col("status") == "unscored")["error"]
    if errors.is_empty():
        return []
    message = (
        f"{source}: {counted(len(errors), 'trial')} ended in a harness error, such as "
        f"{quoted(errors[0])}. They are unscored here; {own_habit}."
    )
    return [Finding(code="harness_errors", severity="warning", message=message)]


def contradiction(source: str, stated: str, found: str) -> Finding:
    """A file's own total disagrees with its trials."""
    message = f"{source}: {stated}, but the trials give {found}. The trials are what is counted."
    return Finding(code="total_mismatch", severity="warning", message=message)


def cut_short(source: str, how: str) -> Finding:
    """The evaluation did not reach its end, so its later tasks may be missing."""
    message = f"{source}: {how}. The rate covers only the trials that the file holds."
    return Finding(code="partial_results", severity="warning", message=message)
