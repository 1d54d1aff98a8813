"""Excel workbooks."""

from __future__ import annotations

import zipfile
import zlib
from pathlib import Path

import polars as pl

from robotrial.core.errors import InputError, unknown
from robotrial.importers.common import listed, quoted
from robotrial.importers.limits import HEADER_ROWS, MOST_WORKBOOK_BYTES, MOST_WORKBOOK_CELLS
from robotrial.importers.sheets.options import Options
from robotrial.importers.sheets.roles import names_outcomes
from robotrial.importers.sheets.table import Table, find_header, table_below

_FILLED_CELL = r"""\sr\s*=\s*["'][A-Za-z]+\d+["'][^>/]*>"""


def read_workbook(path: Path, options: Options) -> Table:
    """The table on the named worksheet, or on the only visible one that has outcomes."""
    grids = _worksheets(path, options.sheet)
    headers = {
        name: find_header(grid.head(HEADER_ROWS).rows(), options.columns)
        for name, grid in grids.items()
    }
    if not headers:
        raise InputError("This has no outcomes: the sheet is empty.")
    likely = [name for name in headers if names_outcomes(headers[name].names, options.columns)]
    choices = likely or list(headers)
    if len(choices) > 1:
        raise InputError(
            f"Several worksheets could hold the trials: {listed([quoted(c) for c in choices])}. "
            "Choose one with --sheet NAME."
        )
    return table_below(headers[choices[0]], grids[choices[0]])


def _worksheets(path: Path, wanted: str | None) -> dict[str, pl.DataFrame]:
    import fastexcel

    try:
        _refuse_oversized(path)
        book = fastexcel.read_excel(path)
        if wanted is not None and wanted not in book.sheet_names:
            raise unknown("worksheet", wanted, book.sheet_names)
        sheets = (
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in (book.sheet_names if wanted is None else [wanted])
        )
        return {
            sheet.name: sheet.to_polars()
            for sheet in sheets
            if sheet.width and (wanted is not None or sheet.visible == "visible")
        }
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise InputError(
            "This is not a readable xlsx workbook. Save it again, with no password, or as CSV."
        ) from None


def _refuse_oversized(path: Path) -> None:
    """The reader fills the whole rectangle up to the farthest value, however small the file."""
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
        if sum(part.file_size for part in parts) > MOST_WORKBOOK_BYTES:
            raise InputError(
                f"This unzips to over {MOST_WORKBOOK_BYTES / 1e6:,.0f} MB, the limit. "
                "Save the trials as CSV."
            )
        cells = sum(_area(archive.read(part)) for part in parts if part.filename.endswith(".xml"))
    if cells > MOST_WORKBOOK_CELLS:
        raise InputError(
            f"Its values span over {MOST_WORKBOOK_CELLS:,} cells, the limit. "
            "Delete stray cells far from the table, or save the trials as CSV."
        )


def _area(xml: bytes) -> float:
    cells = pl.Series([xml.decode(errors="replace")]).str.extract_all(_FILLED_CELL)[0]
    if cells.is_empty():
        return 0
    letters = cells.str.extract(r"([A-Za-z]+)\d").unique().str.to_uppercase()
    width = max(
        sum(26**place * (ord(letter) - ord("@")) for place, letter in enumerate(name[:4][::-1]))
        for name in letters
    )
    return float(width * cells.str.extract(r"(\d+)").cast(pl.Float64, strict=False).max())
