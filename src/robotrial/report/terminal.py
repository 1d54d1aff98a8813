"""The summary in a terminal. Every string is printed as `Text`, so Rich reads no markup in it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from rich import box
from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from robotrial.core.summary import Summary
from robotrial.core.trial import NOMINAL
from robotrial.report import differences, results, wording
from robotrial.report.blocks import Section
from robotrial.report.sections import sections, without_sweeps
from robotrial.report.sections.overview import Line, first_screen
from robotrial.report.table import Cell, Table
from robotrial.report.wording import printable

_MOST_ROWS = 50
_MOST_SENTENCES = 6
_LISTS = ("conflicts", "found", "limits")
_GAP = 2
_WIDEST_LABELS = 30
_WIDEST_FIGURE = 44
"""A wider column holds prose, which may be wrapped."""
_STYLES = {
    "better": "green",
    "pass": "green",
    "worse": "red",
    "fail": "red",
    "error": "red",
    "undecided": "yellow",
    "not_comparable": "yellow",
    "warning": "yellow",
    "note": "dim",
}


def print_summary(summary: Summary, console: Console, *, brief: bool = False) -> None:
    """Print the tables, and then what should be read last: findings, gates and the overview.

    `brief` keeps only the success rates and the overview, and leaves the rest to the page.
    """
    topics = [] if brief else sections(summary)
    incomplete, summary = wording.incompleteness(summary), without_sweeps(summary)
    tables = [results.rates(summary)] if brief else list(_tables(summary, crowded=bool(topics)))
    for table in (*tables, *(table for topic in topics for table in topic.tables())):
        for part in _fitted(table.head(_MOST_ROWS), console.width) if table else ():
            if part:
                console.print(_grid(part), "")
    for block in () if brief else _conclusions(summary, topics, incomplete):
        console.print(block, "")
    _print_first_screen(summary, console)
    if summary.report:
        # Unwrapped, so that the path can be clicked or copied.
        path = printable(str(summary.report))
        console.print(Text.assemble(("Report: ", "bold"), path), soft_wrap=True)


def _print_first_screen(summary: Summary, console: Console) -> None:
    """Last, as that is what a terminal shows when the command ends."""
    if not (parts := first_screen(summary)):
        return
    grid = _two_columns(_GAP)
    for part in parts:
        heading = Text(part.heading, "bold yellow" if part.id == "conflicts" else "bold cyan")
        grid.add_row(
            heading, _bulleted(part.lines) if part.id in _LISTS else Group(*map(_line, part.lines))
        )
    console.rule(style="dim")
    console.print(grid)
    if command := parts[-1].command:
        console.print(Text.assemble("\n  ", _text(command, "bold")), soft_wrap=True)
    console.print()


def _bulleted(lines: Iterable[Line]) -> Grid:
    grid = _two_columns(1)
    for line in lines:
        grid.add_row(Text("-", "dim"), _line(line))
    return grid


def _two_columns(gap: int) -> Grid:
    grid = Grid.grid(padding=(0, gap))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    return grid


def _line(line: Line) -> Text:
    label = f"{line.label}: " if line.label else ""
    return Text.assemble((label, f"bold {_STYLES.get(line.tone, '')}"), _text(line.text))


def _tables(summary: Summary, crowded: bool) -> Iterator[Table]:
    """`crowded` leaves the details of the trials to the page, where there is more to show."""
    yield results.rates(summary)
    yield results.unscored(summary)
    if not crowded:
        for group in list(results.by_condition(summary).values())[:1]:
            yield results.tasks(group)
            yield results.failures(group)
        yield results.behaviour(summary)
        yield results.latency(summary)
    yield differences.effects(summary)
    if len(summary.comparisons) == 1:
        yield differences.measures(summary, summary.comparisons[0])
    else:
        yield differences.comparisons(summary)


def _conclusions(
    summary: Summary, topics: list[Section], incomplete: str | None
) -> Iterator[RenderableType]:
    said = set()
    nominal = [found for found in summary.comparisons if found.condition == NOMINAL.name]
    for comparison in (nominal or summary.comparisons)[:_MOST_SENTENCES]:
        lines = [_text(comparison.sentence, "bold")]
        for line in (differences.design(comparison), comparison.attribution):
            if line and line not in said:
                said.add(line)
                lines.append(_text(line))
        yield Group(*lines)
    for technique in summary.techniques:
        yield Group(_text(technique.sentence, "bold"))
    for first, *rest in filter(None, (topic.sentences for topic in topics)):
        yield Group(_text(first, "bold"), *map(_text, rest[: 2 * _MOST_SENTENCES]))
    if summary.findings:
        yield _tagged([(f.severity, f.message) for f in summary.findings])
    if incomplete:
        yield Group(_text(incomplete, "bold yellow"))
    if summary.gates:
        yield Group(
            Text("Gates", "bold"), _tagged([(g.outcome, g.sentence) for g in summary.gates])
        )


def _fitted(table: Table, width: int) -> list[Table]:
    """Split a table that is too wide, since a figure broken over lines is easily misread."""
    columns = zip(table.header, *table.rows, strict=True)
    widths = [min(_width(column), _WIDEST_FIGURE) + _GAP for column in columns]
    room = width + _GAP - min(sum(widths[: table.labels]), _WIDEST_LABELS)
    figures = widths[table.labels :]
    for count in range(len(figures), 1, -1):
        if all(sum(figures[at : at + count]) <= room for at in range(0, len(figures), count)):
            return table.split(count)
    return table.split(1)


def _width(cells: Iterable[Cell]) -> int:
    return max(cell_len(str(cell)) for cell in cells)


def _grid(table: Table) -> RenderableType:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for index, (name, *cells) in enumerate(zip(table.header, *table.rows, strict=True)):
        if index < table.labels or (least := _width(cells)) > _WIDEST_FIGURE:
            grid.add_column(_text(name.text), overflow="fold")
        else:
            width = max(least, min(cell_len(printable(name.text)), _WIDEST_LABELS))
            grid.add_column(_text(name.text), justify="right", overflow="fold", width=width)
    for row in table.rows:
        grid.add_row(*map(_cell, row))
    parts: list[RenderableType] = [
        _text(table.title, "bold cyan"),
        grid,
        _text(table.caption, "dim"),
    ]
    return Group(*filter(None, parts))


def _tagged(lines: list[tuple[str, str]]) -> Grid:
    grid = _two_columns(1)
    for tag, line in lines:
        grid.add_row(Text(tag, f"bold {_STYLES[tag]}"), _text(line))
    return grid


def _cell(cell: Cell) -> Text:
    note = f" {printable(cell.note)}" if cell.note else ""
    return Text.assemble((printable(cell.text), _STYLES.get(cell.tone, "")), (note, "dim"))


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)
