"""Find the table in a grid of cells: its header, and the rows below it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from robotrial.core.errors import InputError
from robotrial.importers.limits import MOST_COLUMNS
from robotrial.importers.sheets.words import COLUMN_NAMES, SUCCESS_WORDS, column_key, folded

ROW = "row"
_ALSO_VALUES = SUCCESS_WORDS | {"fail", "failure", "error", "n", "total"}


@dataclass(frozen=True)
class Header:
    """The row that names the columns."""

    index: int
    names: tuple[str, ...]
    known: int
    """How many of the names mean something to robotrial, or were given with `--column`."""


@dataclass(frozen=True)
class Table:
    """Trimmed text cells, null where empty, and each row's number as a spreadsheet shows it."""

    cells: pl.DataFrame
    names: dict[str, str]
    """The header's text for each column of `cells` but `ROW`. It can repeat, or be empty."""
    header_row: int


def find_header(rows: Sequence[Sequence[str | None]], columns: Mapping[str, str]) -> Header:
    """The first row with the most known names. Titles and remarks may stand above it."""
    declared = {
        column_key(name) for given in columns.values() for name in (given, *given.split("+"))
    }
    best, fullest = Header(0, (), 0), 0
    for index, row in enumerate(rows):
        if len(row) > MOST_COLUMNS:
            raise InputError(f"Row {index + 1} has over {MOST_COLUMNS:,} columns, the limit.")
        names = tuple((cell or "").strip() for cell in row)
        filled = sum(map(bool, names))
        keys = {column_key(name) for name in names} - {""}
        known = (keys & COLUMN_NAMES) | (keys & declared)
        # Below a row as full as this one, a lone 'success' is an outcome and not a name.
        if filled <= fullest and not known & declared and known <= _ALSO_VALUES:
            continue
        if len(known) > best.known or (best.known == 0 and filled > fullest):
            best = Header(index, names, len(known))
        fullest = max(fullest, filled)
    return best


def table_below(header: Header, grid: pl.DataFrame) -> Table:
    """The rows of a grid of text that follow the header, less blank rows and repeated headers."""
    names = {f"column {index + 1}": name for index, name in enumerate(header.names)}
    if not any(names.values()):
        raise InputError("This has no outcomes: the sheet is empty.")
    trimmed = (pl.nth(index).str.strip_chars() for index in range(len(names)))
    cells = (
        grid.select(
            pl.when(cell != "").then(cell).alias(column)
            for column, cell in zip(names, trimmed, strict=True)
        )
        .with_row_index(ROW, offset=1)
        .slice(header.index + 1)
    )
    blank = pl.all_horizontal(pl.col(*names).is_null())
    again = [pl.col(column).eq_missing(name) for column, name in names.items() if name]
    repeated = pl.all_horizontal(again) if len(again) > 1 else pl.lit(False)
    cells = cells.filter(~blank & ~repeated)
    if cells.height and _is_units(cells.drop(ROW).row(0)):
        cells = cells.slice(1)
    return Table(cells, names, header.index + 1)


def _is_units(row: Sequence[str | None]) -> bool:
    """Whether a row holds only units, such as '(s)', and dashes for none."""
    units = [folded(cell) for cell in row if cell and cell != "-"]
    return bool(units) and all(unit[:1] + unit[-1:] in ("()", "[]") for unit in units)
