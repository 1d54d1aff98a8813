"""What a format's reader gives, before a study's choices are applied to it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from robotrial.core.spec import Array, Image, Layout, Part
from robotrial.datasets.faults import Faults
from robotrial.datasets.folder import Folder

Frames = Callable[[Sequence[int]], Iterator[Image]]


@dataclass(frozen=True, slots=True)
class Listing:
    """An episode that is there."""

    id: str
    splits: tuple[str, ...] = ()


@dataclass(frozen=True)
class Camera:
    name: str
    """As policies and environments call it."""
    size: tuple[int, int]


@dataclass(frozen=True)
class Piece:
    """Some or all of a column's dimensions."""

    column: str
    dims: slice = field(default_factory=lambda: slice(None))
    part: Part | None = None


@dataclass(frozen=True)
class Table:
    """One episode, under the source's own names."""

    file: str
    columns: Mapping[str, Array]
    """Numeric, with rows on the first axis."""
    frames: Mapping[str, Frames] = field(default_factory=dict)
    instruction: str = ""
    timestamps: Array | None = None
    padding: Array | None = None
    task: str | None = None
    seed: int | None = None
    start: int | None = None


class Source(ABC):
    """A reader fills in what its format says. Opening reads metadata alone."""

    format: str

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.faults = Faults()
        self.episodes: list[Listing] = []
        self.absent = 0
        """Episodes that the metadata lists, but whose files are missing or damaged."""
        self.others: list[str] = []
        """Files that are left out, as datasets of another shape."""
        self.cameras: dict[str, Camera] = {}
        self.usual: dict[str, tuple[str, ...]] = {}
        """For "action" and "state": the columns or pieces that make it up by default."""
        self.layouts: dict[str, Layout] = {}
        """Of the usual vectors."""
        self.pieces: dict[str, Piece] = {}
        self.widths: dict[str, int] = {}
        """As declared. They stand in when no episode can be read."""
        self.names: dict[str, tuple[str, ...]] = {}
        self.control_hz: float | None = None
        self.hold: tuple[float, ...] | None = None

    @abstractmethod
    def read(self, index: int) -> Table:
        """The episode at this place in `episodes`. Raises `Unreadable`."""

    def statistics(self) -> Mapping[str, Mapping[str, Array]]:
        """Column, then kind of statistic, as stored."""
        return {}
