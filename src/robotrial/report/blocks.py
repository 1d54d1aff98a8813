"""What a section of the report is made of. The terminal, Markdown and the page each draw these."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from robotrial.core.summary import Interval
from robotrial.report.links import Link
from robotrial.report.table import Table


@dataclass(frozen=True)
class Series:
    """One curve of a plot."""

    name: str
    """Shown in the legend. A policy's name gets that policy's colour."""
    x: Sequence[float]
    y: Sequence[float]
    intervals: Sequence[Interval] = ()
    style: Literal["line", "points", "joined", "steps", "reference"] = "joined"
    """Joined is points with a line through them; a reference is grey and dashed."""
    links: Sequence[Link | None] = ()
    """Where each point leads."""
    link: Link | None = None
    """Where its name in the legend leads."""


@dataclass(frozen=True)
class Plot:
    """A chart, which the terminal and Markdown leave out."""

    title: str
    across: str
    up: str
    series: Sequence[Series]
    caption: str = ""
    rates: bool = False
    """Whether y runs from 0% to 100%."""
    log_x: bool = False
    ticks: Sequence[str] = ()
    """Names for x = 0, 1, 2, …, where x is no quantity."""


@dataclass(frozen=True)
class Forest:
    """A table whose second column holds differences, which the page draws as whiskers."""

    table: Table


@dataclass(frozen=True)
class Exhibit:
    """A PNG or MP4 file of a stored result."""

    folder: Path
    name: str
    caption: str = ""


@dataclass(frozen=True)
class Exhibits:
    """Pictures or videos side by side, which only the page shows."""

    title: str
    items: Sequence[Exhibit]
    caption: str = ""


@dataclass(frozen=True)
class Lineups:
    """Videos of one sampled start, nominal beside these conditions. Only the page shows them."""

    title: str
    conditions: tuple[str, ...]
    caption: str = ""


@dataclass(frozen=True)
class Details:
    """Blocks that the page folds away under a title, and the terminal leaves out."""

    title: str
    blocks: Sequence[Block]


Block = Table | Forest | Plot | Exhibits | Lineups | Details


@dataclass(frozen=True)
class Section:
    """One layer or topic. Plots that follow each other are drawn side by side."""

    id: str
    heading: str
    sentences: Sequence[str] = ()
    """What was found, in plain words. The first also opens a report that has no trials."""
    blocks: Sequence[Block] = ()

    def tables(self) -> list[Table]:
        """Those that are not folded away, for output that is only text."""
        found = (block.table if isinstance(block, Forest) else block for block in self.blocks)
        return [table for table in found if isinstance(table, Table) and table]


def unfolded(blocks: Sequence[Block]) -> Iterator[Block]:
    """Every block, with those inside `Details`."""
    for block in blocks:
        yield from unfolded(block.blocks) if isinstance(block, Details) else (block,)
