"""Points with their intervals, one a row: the forest plot, on the page and as a file of its own."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from markupsafe import Markup
from rich.cells import cell_len

from robotrial.report.charts import COLOURS, light
from robotrial.report.table import Cell, Table
from robotrial.report.wording import printable

_REACHES = (1, 2, 4, 10, 20, 40, 60, 80, 100)
_TONES = {"better": "var(--good)", "worse": "var(--bad)"}
_FONT, _LINE, _PADDING, _GAP, _PLOT = 10, 12, 7, 16, 190
"""Of a file, in points."""
_WIDEST_LABEL = 44


@dataclass(frozen=True)
class Scale:
    """From `low` to `high` percent. The page gives places as percentages of a table cell."""

    low: float
    high: float
    left: float = 0
    width: float = 100
    unit: str = "%"

    def at(self, share: float) -> str:
        along = (100 * share - self.low) / (self.high - self.low)
        return f"{self.left + self.width * along:.2f}{self.unit}"

    def axis(self, y: float) -> Markup:
        ticks = (self.low + step * (self.high - self.low) / 4 for step in range(5))
        form = "{:+g}" if self.low else "{:g}%"
        return Markup().join(
            _text(form.format(tick) if tick else "0", self.at(tick / 100), y, "middle", "muted")
            for tick in ticks
        )

    def whisker(self, cell: Cell, y: float, colour: str) -> Markup:
        marks = Markup()
        if cell.interval:
            low, high = map(self.at, cell.interval)
            marks += _line(low, high, y, y, colour, 1.5)
            marks += Markup().join(_line(x, x, y - 4, y + 4, colour) for x in (low, high))
        if cell.share is not None:
            point = Markup('<circle cx="{}" cy="{}" r="3.5" fill="{}"/>')
            marks += point.format(self.at(cell.share), y, colour)
        return marks


def scale(table: Table) -> Scale | None:
    """A round number of points either side of zero, if the table has any difference."""
    drawn = [row[1] for row in table.rows if row[1].share is not None]
    ends = [100 * abs(end) for cell in drawn for end in (cell.share or 0, *(cell.interval or ()))]
    if not ends:
        return None
    reach = next((points for points in _REACHES if points >= max(ends)), _REACHES[-1])
    return Scale(-reach, reach)


def colour(row: Sequence[Cell]) -> str:
    """That of the row's verdict."""
    return _TONES.get(row[-1].tone, "var(--muted)")


def forest_file(table: Table) -> str | None:
    """The differences in the second column, as an SVG document."""
    across = scale(table)
    if across is None:
        return None
    return _document(table, across, 1, list(map(colour, table.rows)), "Difference in points")


def rates_file(table: Table, colours: Mapping[str, int]) -> str | None:
    """The first column of rates that has bars, as an SVG document."""
    barred = (at for row in table.rows for at, cell in enumerate(row) if cell.share is not None)
    if (column := min(barred, default=None)) is None:
        return None
    places = (colours.get(row[column].policy or "", 0) % COLOURS for row in table.rows)
    rows = tuple(row[: column + 1] for row in table.rows)
    shown = replace(table, header=table.header[: column + 1], rows=rows)
    return _document(
        shown, Scale(0, 100), column, [f"var(--series-{n})" for n in places], "Success"
    )


def _document(table: Table, across: Scale, column: int, colours: list[str], name: str) -> str:
    rows = [[_wrapped(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(_width(x) for lines in each for x in lines) for each in zip(*rows, strict=True)]
    widths.insert(table.labels, _PLOT + 2 * _GAP)
    *lefts, width = accumulate((each + _GAP for each in widths), initial=_PADDING)
    across = replace(across, left=lefts.pop(table.labels) + _GAP, width=_PLOT, unit="")
    *tops, bottom = accumulate((_LINE * max(map(len, row)) + _PADDING for row in rows), initial=0)
    right, rule = f"{width - _GAP:.0f}", "var(--muted)"
    marks = [_line(str(_PADDING), right, y, y, rule, 0.6) for y in (tops[1], bottom)]
    marks.append(_line(across.at(0), across.at(0), tops[1], bottom, rule, 0.6))
    for top, row in zip(tops, rows, strict=True):
        for left, lines in zip(lefts, row, strict=True):
            for number, line in enumerate(lines, 1):
                marks.append(_text(line, f"{left:.0f}", top + 1 + number * _LINE))
    for top, cells, ink in zip(tops[1:], table.rows, colours, strict=True):
        marks.append(across.whisker(cells[column], top + (_LINE + _PADDING) / 2, ink))
    middle = across.at((across.low + across.high) / 200)
    marks.append(across.axis(bottom + _LINE + 2))
    marks.append(_text(f"{name}, with 95% interval", middle, bottom + 2 * _LINE + 4, "middle"))
    return light(
        Markup(
            '<svg xmlns="http://www.w3.org/2000/svg" width="{0:.0f}pt" height="{1}pt" '
            'viewBox="0 0 {0:.0f} {1}" font-family="Helvetica, Arial, sans-serif" font-size="{2}">'
            '\n<title>{3}</title>\n<rect width="{0:.0f}" height="{1}" fill="var(--paper)"/>\n{4}\n'
            "</svg>\n"
        ).format(width, bottom + 3 * _LINE, _FONT, printable(table.title), Markup("\n").join(marks))
    )


def _wrapped(cell: Cell) -> list[str]:
    return textwrap.wrap(printable(str(cell)), _WIDEST_LABEL) or [""]


def _width(text: str) -> float:
    """An estimate from above, since the reader's fonts draw the text."""
    broad = sum(letter.isupper() or letter in "mw%@" for letter in text)
    return _FONT * (0.54 * cell_len(text) + 0.3 * broad)


def _line(x1: str, x2: str, y1: float, y2: float, ink: str, width: float = 1) -> Markup:
    line = Markup('<line x1="{}" x2="{}" y1="{}" y2="{}" stroke="{}" stroke-width="{}"/>')
    return line.format(x1, x2, y1, y2, ink, width)


def _text(text: str, x: str, y: float, anchor: str = "start", ink: str = "ink") -> Markup:
    element = Markup('<text x="{}" y="{}" text-anchor="{}" fill="var(--{})">{}</text>')
    return element.format(x, y, anchor, ink, text)
