"""CSV and TSV files, with commas, semicolons or tabs."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

import polars as pl

from robotrial.core.errors import InputError
from robotrial.importers.common import limit_trials, read_text
from robotrial.importers.limits import HEADER_ROWS, MOST_CELLS
from robotrial.importers.sheets.table import Header, Table, find_header, table_below

_SEPARATORS = ("\t", ";", ",")
_SAMPLE_CHARACTERS = 100_000


def read_delimited(path: Path, columns: Mapping[str, str]) -> Table:
    """The table under the separator that gives the most telling header."""
    text = read_text(path)
    headers = {separator: _header(text, separator, columns) for separator in _SEPARATORS}
    separator = max(headers, key=lambda s: (headers[s].known, len(headers[s].names), s == ","))
    header = headers[separator]
    width, lines = len(header.names), text.count("\n")
    limit_trials(lines - HEADER_ROWS)
    if width * lines > MOST_CELLS:
        raise InputError(f"This has over {MOST_CELLS:,} cells, the limit. Remove unused columns.")
    if not _is_well_quoted(text, separator):
        text = _requoted(text, separator)
    # A first line of our own fixes the width, whatever stands above the header.
    first = separator.join(f"_{index}" for index in range(width + 1))
    grid = pl.read_csv(
        _padded(f"{first}\n{text}\n", separator).encode(),
        separator=separator,
        infer_schema=False,
        truncate_ragged_lines=True,
    )
    table = table_below(header, grid)
    _refuse_overflow(grid.to_series(width), header)
    return table


def _header(text: str, separator: str, columns: Mapping[str, str]) -> Header:
    rows = _rows(text[:_SAMPLE_CHARACTERS], separator, strict=False)
    return find_header(list(islice(rows, HEADER_ROWS)), columns)


def _rows(text: str, separator: str, *, strict: bool) -> Iterator[list[str]]:
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    line = 0
    try:
        for row in reader:
            yield row
            line = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"Line {line + 1} is not valid CSV ({error}). Check its quotation marks."
        ) from None


def _is_well_quoted(text: str, separator: str) -> bool:
    """Polars needs quotes to wrap whole cells. Typed files have others, as in: 5" cube."""
    if '"' not in text:
        return True
    cell = f'(?:"(?:[^"]|"")*"|[^"{separator}\n]*)'
    return bool(pl.Series([text]).str.contains(rf"\A{cell}(?:[{separator}\n]{cell})*\z").item())


def _requoted(text: str, separator: str) -> str:
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, lineterminator="\n")
    writer.writerows(_rows(text, separator, strict=True))
    return out.getvalue()


def _padded(text: str, separator: str) -> str:
    """End no row with a quote: Polars 1.30 can join such a row, if short, to the next one."""
    if '"\n' not in text:
        return text
    parts = text.split('"')  # every other part lies outside quotes
    parts[2::2] = [separator + part if part[:1] == "\n" else part for part in parts[2::2]]
    return '"'.join(parts)


def _refuse_overflow(beyond: pl.Series, header: Header) -> None:
    """A separator inside a cell moves every later cell into the wrong column."""
    rows = (beyond.str.strip_chars() != "").arg_true()
    rows = rows.filter(rows > header.index)
    if len(rows):
        raise InputError(
            f"Row {rows[0] + 1} has more cells than the header in row {header.index + 1}. "
            "Put quotes around any cell that holds the separator, such as a decimal comma."
        )
