"""What the codes in a column of outcomes mean."""

from __future__ import annotations

import shlex
from collections.abc import Iterator

import polars as pl

from robotrial.core.errors import InputError
from robotrial.core.records import Finding
from robotrial.importers.common import listed, quoted
from robotrial.importers.sheets.options import Options
from robotrial.importers.sheets.table import ROW
from robotrial.importers.sheets.words import (
    BLANK_WORDS,
    FAILURE_WORDS,
    SUCCESS_WORDS,
    outcome_code,
)

_MOST_CODES = 1_000
_UNCLEAR = ("-", "–", "—", "/", "?")  # as often "not run" as "failed"


class Codes:
    """The usual words, and the user's own.

    With `--success-value` alone, every other code is a failure. With `--failure-value` as well,
    every code must be known.
    """

    def __init__(self, options: Options) -> None:
        self._successes = {outcome_code(value) for value in options.success_values}
        self._failures = {outcome_code(value) for value in options.failure_values}
        self._assumed: dict[str, None] = {}
        self._seen: set[str] = set()
        if both := self._successes & self._failures:
            raise InputError(
                f"{quoted(min(both))} is both a --success-value and a --failure-value."
            )

    def read(self, cells: pl.DataFrame, column: str, name: str) -> pl.DataFrame:
        """`success`, null if not run, and as `failure` the code of a failure that has its own."""
        firsts = cells.select(ROW, column).drop_nulls().unique(column, keep="first").sort(ROW)
        meanings = {
            cell: self._meaning(cell, f"Row {row} has {quoted(cell)} under {quoted(name)}")
            for row, cell in firsts.head(_MOST_CODES).iter_rows()
        }
        if firsts.height > _MOST_CODES:
            raise InputError(
                f"{quoted(name)} has over {_MOST_CODES:,} different values, so it does not hold "
                "outcomes. Name the column that does with --column success=NAME."
            )
        won = [cell for cell, meaning in meanings.items() if meaning]
        lost = [cell for cell, meaning in meanings.items() if meaning is False]
        classes = [cell for cell in lost if outcome_code(cell) not in FAILURE_WORDS | SUCCESS_WORDS]
        cell = pl.col(column)

        def among(values: list[str]) -> pl.Expr:
            return cell.is_in(pl.Series(values, dtype=pl.String).implode())

        return cells.select(
            success=pl.when(among(won)).then(True).when(among(lost)).then(False),
            failure=pl.when(among(classes)).then(cell),
        )

    def remarks(self, source: str) -> Iterator[Finding]:
        """Say which codes were taken for failures, once every column has been read."""
        if not self._assumed:
            return
        codes = listed([quoted(cell) for cell in self._assumed])
        if self._seen.isdisjoint(self._successes):  # a typing slip would read as 0%
            raise InputError(
                f"No outcome is {listed(sorted(map(quoted, self._successes)))}; the codes are "
                f"{codes}. Correct --success-value, or list them with --failure-value."
            )
        message = f"{source}: {codes} counted as failure, since --success-value does not name them."
        yield Finding(code="other_codes_failed", severity="note", message=message)

    def _meaning(self, cell: str, where: str) -> bool | None:
        code = outcome_code(cell)
        self._seen.add(code)
        if code in self._successes or code in self._failures:
            return code in self._successes
        if code in BLANK_WORDS:
            return None
        if code in FAILURE_WORDS:
            return False
        is_score = any(value.isdigit() for value in self._successes) and code.isdigit()
        # After --success-value no, a 'yes' is no success: the column may be 'dropped'.
        if code in SUCCESS_WORDS and not (is_score or self._successes & FAILURE_WORDS):
            return True
        if self._successes and not self._failures and code not in _UNCLEAR:
            self._assumed[cell] = None
            return False
        value = shlex.quote(cell) if len(cell) < 40 and cell.isprintable() else "VALUE"
        raise InputError(
            f"{where}, which is not a known outcome. Say what it means with --success-value "
            f"{value} or --failure-value {value}, or empty the cell if the trial was not run."
        )
