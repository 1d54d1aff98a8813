"""A table of finished text, which the terminal, Markdown and the page each draw in their way."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from robotrial.core.summary import Interval
from robotrial.core.words import counted
from robotrial.report.links import Link, Place
from robotrial.report.wording import ABSENT

Item = TypeVar("Item")


@dataclass(frozen=True)
class Cell:
    """A figure with its qualifier. Only the page draws `share`, `interval` and `link`."""

    text: str
    note: str = ""
    tone: str = ""
    """A verdict or a gate's outcome, which picks the colour."""
    policy: str | None = None
    """The policy whose colour marks this cell."""
    share: float | None = None
    interval: Interval | None = None
    link: Link | None = None

    def __str__(self) -> str:
        return f"{self.text} {self.note}".strip()


@dataclass(frozen=True)
class Table:
    """Rows under a header. The first `labels` columns name a row, and the rest hold figures."""

    title: str
    header: tuple[Cell, ...]
    rows: tuple[tuple[Cell, ...], ...]
    caption: str = ""
    labels: int = 1
    place: Place | None = None
    """Lets other figures lead here."""

    def __bool__(self) -> bool:
        return bool(self.rows) and len(self.header) > self.labels

    def leading_to(self, link: Link | None) -> Table:
        """With this link on every figure that has none."""

        def linked(cell: Cell) -> Cell:
            is_figure = any(map(str.isdigit, cell.text))
            return replace(cell, link=link) if is_figure and not cell.link else cell

        rows = ((*row[: self.labels], *map(linked, row[self.labels :])) for row in self.rows)
        return replace(self, rows=tuple(rows))

    def head(self, most: int) -> Table:
        """The first rows, with a caption that counts the rest."""
        if len(self.rows) <= most:
            return self
        rest = f"{counted(len(self.rows) - most, 'more row')} left out; --json has them all."
        return replace(self, rows=self.rows[:most], caption=f"{self.caption} {rest}".strip())

    def split(self, figures: int) -> list[Table]:
        """Tables of at most so many figure columns, each with the labels of the rows it knows."""

        def part(row: tuple[Cell, ...], begin: int) -> tuple[Cell, ...]:
            return row[: self.labels] + row[begin : begin + figures]

        def known(row: tuple[Cell, ...]) -> bool:
            return any(str(cell) != ABSENT for cell in row[self.labels :])

        return [
            replace(
                self,
                title=self.title if begin == self.labels else "",
                header=part(self.header, begin),
                rows=tuple(filter(known, (part(row, begin) for row in self.rows))),
                caption=self.caption if begin + figures >= len(self.header) else "",
            )
            for begin in range(self.labels, len(self.header), figures)
        ]


def tabulate(
    title: str,
    items: Iterable[Item],
    labels: Mapping[str, Callable[[Item], Cell | None]],
    figures: Mapping[str, Callable[[Item], Cell | None]],
    caption: str = "",
) -> Table:
    """A row for each item. A column in which nothing is known is left out."""
    rows = list(items)
    columns = {name: [cell(row) for row in rows] for name, cell in {**labels, **figures}.items()}
    known = {name: cells for name, cells in columns.items() if any(cells)}
    return Table(
        title,
        header=tuple(Cell(name) for name in known),
        rows=tuple(
            tuple(cell or Cell(ABSENT) for cell in row) for row in zip(*known.values(), strict=True)
        ),
        caption=caption,
        labels=len(labels.keys() & known.keys()),
    )


def by_policy(
    title: str,
    label: str,
    columns: Mapping[str, Mapping[str, Cell]],
    caption: str = "",
    absent: str = ABSENT,
) -> Table:
    """A column for each policy, and a row for each name that any of them has."""
    names = dict.fromkeys(name for column in columns.values() for name in column)
    return Table(
        title,
        header=(Cell(label), *(Cell(policy, policy=policy) for policy in columns)),
        rows=tuple(
            (Cell(name), *(column.get(name, Cell(absent)) for column in columns.values()))
            for name in names
        ),
        caption=caption,
    )
