"""The folder beside a page, which holds traces and any videos that cannot be linked."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path
from urllib.parse import quote

from robotrial.analysis import Analysis
from robotrial.core.words import counted
from robotrial.report.blocks import Exhibit
from robotrial.report.files import replacing
from robotrial.report.media import Film, Footage, Media, exhibit_file, footage

MOST_COPIED = 500
"""Videos copied beside a page that lies outside their run folder."""

_OURS = re.compile(r"[0-9a-f]{20}\.(mp4|js|png)")


class Beside:
    """`<name>_files`, for the page `<name>.html`."""

    def __init__(self, page: Path) -> None:
        self._page = page.parent.resolve() / page.name
        self._folder = self._page.with_name(f"{page.stem}_files")
        self._needed: set[Path] = set()

    def gather(
        self, analysis: Analysis, first: Collection[int], exhibits: Iterable[Exhibit]
    ) -> Media:
        """Make every filmed trial playable. The `first` rows are copied whatever the limit."""
        media, copied = Media(), 0
        for row, filmed in sorted(footage(analysis).items(), key=lambda f: f[0] not in first):
            linked = self._page.is_relative_to(filmed.folder.resolve())
            if not (linked or row in first) and copied >= MOST_COPIED:
                media.left_out.add(row)
            elif video := filmed.video:
                copied += not linked
                address = self._address(video if linked else self._copy(video))
                media.films[row] = Film(address, self._trace(video, filmed))
            else:
                media.missing += 1
        if media.left_out:
            media.notice = (
                f"Not copied beside this page: {counted(len(media.left_out), 'more video')}. "
                "A report written inside the run folder plays them all."
            )
        for exhibit in exhibits:
            if file := exhibit_file(exhibit):
                linked = file.is_relative_to(self._page.parent)
                media.exhibits[exhibit] = self._address(file if linked else self._copy(file))
        return media

    def prune(self) -> None:
        """Delete what only an earlier page of this name needed."""
        for path in self._folder.glob("*"):
            if _OURS.fullmatch(path.name) and path not in self._needed:
                path.unlink(missing_ok=True)

    def _copy(self, file: Path) -> Path:
        path = self._named(file, ".png" if file.suffix == ".png" else ".mp4")
        if not path.exists():
            with replacing(path) as scratch:
                shutil.copyfile(file, scratch)
        return path

    def _trace(self, video: Path, filmed: Footage) -> str | None:
        if not filmed.has_steps:
            return None
        path = self._named(video, ".js")
        if not path.exists():
            with replacing(path) as scratch:
                scratch.write_text(filmed.trace(), encoding="ascii")
        return self._address(path)

    def _named(self, video: Path, suffix: str) -> Path:
        """Named after the video's identity, so a later page reuses it and never mistakes it."""
        status = video.stat()
        key = hashlib.sha256(b"%b %d %d" % (bytes(video), status.st_size, status.st_mtime_ns))
        path = self._folder / f"{key.hexdigest()[:20]}{suffix}"
        self._needed.add(path)
        return path

    def _address(self, path: Path) -> str:
        return quote(Path(os.path.relpath(path, self._page.parent)).as_posix())
