"""Open a table by its suffix, and read it as an export or as a person's sheet."""

from __future__ import annotations

from pathlib import Path

import polars as pl

from robotrial.core.errors import InputError
from robotrial.core.evidence import Evidence
from robotrial.importers.common import limit_trials
from robotrial.importers.limits import MOST_CELLS
from robotrial.importers.sheets import export
from robotrial.importers.sheets.delimited import read_delimited
from robotrial.importers.sheets.options import Options
from robotrial.importers.sheets.table import Header, Table, table_below
from robotrial.importers.sheets.trials import read_table
from robotrial.importers.sheets.workbook import read_workbook

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")


def read(path: Path, options: Options) -> Evidence:
    """The trials of a file with one of `SUFFIXES`."""
    suffix = path.suffix.lower()
    if options.sheet is not None and suffix != ".xlsx":
        raise InputError("--sheet chooses a worksheet, and only an xlsx workbook has them.")
    if suffix == ".parquet":
        frame = _read_parquet(path)
        if export.recognises(frame.columns):
            return export.read(frame, options, path.stem)
        return read_table(_as_text(frame), options, path.stem)
    table = (
        read_workbook(path, options) if suffix == ".xlsx" else read_delimited(path, options.columns)
    )
    if export.recognises(table.names.values()):
        return export.read(export.from_text(table), options, path.stem)
    return read_table(table, options, options.sheet or path.stem)


def _read_parquet(path: Path) -> pl.DataFrame:
    try:
        scan = pl.scan_parquet(path, glob=False)
        rows = scan.select(pl.len()).collect().item()
        limit_trials(rows)
        if rows * len(scan.collect_schema()) > MOST_CELLS:
            raise InputError(f"This has over {MOST_CELLS:,} cells, the limit.")
        return scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise InputError("This is not a readable Parquet file. Export it again.") from None


def _as_text(frame: pl.DataFrame) -> Table:
    plain = [
        column.cast(pl.String)
        for column in frame
        if column.dtype.is_numeric()
        or column.dtype in (pl.String, pl.Boolean, pl.Categorical, pl.Enum)
    ]
    return table_below(Header(-1, tuple(column.name for column in plain), 0), pl.DataFrame(plain))
