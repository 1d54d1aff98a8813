"""The files that a page shows: videos, their traces and the policies' first frames."""

from __future__ import annotations

import base64
import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

import polars as pl

from robotrial.analysis import Analysis
from robotrial.core.summary import Source
from robotrial.report.files import replacing
from robotrial.report.traces import trace_script
from robotrial.store import paths, read_steps

MOST_COPIED = 500
"""Videos copied beside a page that lies outside their run folder."""

_OURS = re.compile(r"[0-9a-f]{20}\.(mp4|js|png)")


@dataclass(frozen=True)
class Film:
    """The addresses of one trial's video and trace, relative to the page."""

    video: str
    trace: str | None


@dataclass
class Media:
    """The folder beside a page, and the films in it or linked from it, by trial row."""

    page: Path
    films: dict[int, Film] = field(default_factory=dict)
    missing: int = 0
    """Videos that a run lists and its folder lacks."""
    not_copied: int = 0
    _files: set[Path] = field(default_factory=set)

    @property
    def folder(self) -> Path:
        """Where traces and copied videos go."""
        return self.page.with_name(f"{self.page.stem}_files")

    def gather(self, analysis: Analysis, first: list[int]) -> None:
        """Make every filmed trial playable. The `first` rows are copied whatever the limit."""
        filmed = (
            analysis.trials.select("row", "source", "trial", "video")
            .drop_nulls("video")
            .with_columns(pl.col("row").is_in(first).alias("first"))
            .sort("first", descending=True, maintain_order=True)
        )
        copied = 0
        for row, index, trial, name, is_first in filmed.iter_rows():
            source = analysis.summary.sources[index]
            if source.folder is None:
                continue
            linked = self.page.is_relative_to(source.folder.resolve())
            if not (linked or is_first) and copied >= MOST_COPIED:
                self.not_copied += 1
            elif video := _inside(source.folder, name):
                copied += not linked
                address = self._address(video if linked else self._copy(video))
                self.films[row] = Film(address, self._trace(video, source, trial))
            else:
                self.missing += 1

    def exhibit(self, folder: Path, name: str) -> str | None:
        """The address of a picture or video of a stored result, if the file is there."""
        file = _inside(folder, name)
        if file is None or file.suffix not in (".png", ".mp4"):
            return None
        return self._address(file if file.is_relative_to(self.page.parent) else self._copy(file))

    def prune(self) -> None:
        """Delete what only an earlier page of this name needed."""
        for path in self.folder.glob("*"):
            if _OURS.fullmatch(path.name) and path not in self._files:
                path.unlink(missing_ok=True)

    def _copy(self, file: Path) -> Path:
        path = self._beside(file, ".png" if file.suffix == ".png" else ".mp4")
        if not path.exists():
            with replacing(path) as scratch:
                shutil.copyfile(file, scratch)
        return path

    def _trace(self, video: Path, source: Source, trial: int) -> str | None:
        if not (source.folder and (source.folder / paths.steps_file(trial)).is_file()):
            return None
        path = self._beside(video, ".js")
        if not path.exists():
            script = trace_script(read_steps(source.folder, trial), source.protocol)
            with replacing(path) as scratch:
                scratch.write_text(script, encoding="ascii")
        return self._address(path)

    def _beside(self, video: Path, suffix: str) -> Path:
        """Named after the video's identity, so a later page reuses it and never mistakes it."""
        status = video.stat()
        key = hashlib.sha256(b"%b %d %d" % (bytes(video), status.st_size, status.st_mtime_ns))
        path = self.folder / f"{key.hexdigest()[:20]}{suffix}"
        self._files.add(path)
        return path

    def _address(self, path: Path) -> str:
        return quote(Path(os.path.relpath(path, self.page.parent)).as_posix())


def first_frames(source: Source) -> Iterator[tuple[str, str, str]]:
    """(policy, camera, data URL) of each first frame as the policy saw it."""
    for policy in source.policies:
        for camera, name in policy.first_frames.items():
            if source.folder and (image := _inside(source.folder, name)):
                encoded = base64.b64encode(image.read_bytes()).decode()
                yield policy.name, camera, f"data:image/png;base64,{encoded}"


def _inside(folder: Path, name: str) -> Path | None:
    """The named file of a run. A run from elsewhere must not put other files on a page."""
    path = (folder / name).resolve()
    return path if path.is_relative_to(folder.resolve()) and path.is_file() else None
