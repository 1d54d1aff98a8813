"""The files that a page shows: videos, their traces, pictures and the policies' first frames."""

from __future__ import annotations

import base64
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from robotrial.analysis import Analysis
from robotrial.core.summary import Source
from robotrial.report.blocks import Exhibit
from robotrial.report.traces import trace_script
from robotrial.store import paths, read_steps


@dataclass(frozen=True)
class Film:
    """The addresses of one trial's video and trace."""

    video: str
    trace: str | None


@dataclass
class Media:
    """What one page can show. Films are by trial row."""

    films: dict[int, Film] = field(default_factory=dict)
    exhibits: dict[Exhibit, str] = field(default_factory=dict)
    missing: int = 0
    """Videos that a run lists and its folder lacks."""
    left_out: set[int | Exhibit] = field(default_factory=set)
    """What a limit kept from this page."""
    notice: str = ""
    """Says so in words."""


@dataclass(frozen=True)
class Footage:
    """One filmed trial in its run folder."""

    source: Source
    folder: Path
    trial: int
    name: str

    @property
    def video(self) -> Path | None:
        return _inside(self.folder, self.name)

    @property
    def has_steps(self) -> bool:
        return (self.folder / paths.steps_file(self.trial)).is_file()

    def trace(self) -> str:
        return trace_script(read_steps(self.folder, self.trial), self.source.protocol)


def footage(analysis: Analysis) -> dict[int, Footage]:
    """By trial row, in plan order."""
    filmed = analysis.trials.select("row", "source", "trial", "video").drop_nulls("video")
    return {
        row: Footage(source, source.folder, trial, name)
        for row, index, trial, name in filmed.iter_rows()
        if (source := analysis.summary.sources[index]).folder
    }


def exhibit_file(exhibit: Exhibit) -> Path | None:
    file = _inside(exhibit.folder, exhibit.name)
    return file if file and file.suffix in (".png", ".mp4") else None


def first_frames(source: Source) -> Iterator[tuple[str, str, str]]:
    """(policy, camera, data URL) of each first frame as the policy saw it."""
    for policy in source.policies:
        for camera, name in policy.first_frames.items():
            if source.folder and (image := _inside(source.folder, name)):
                yield policy.name, camera, data_url("image/png", image.read_bytes())


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _inside(folder: Path, name: str) -> Path | None:
    """The named file of a run. A run from elsewhere must not put other files on a page."""
    path = (folder / name).resolve()
    return path if path.is_relative_to(folder.resolve()) and path.is_file() else None
