"""The report as one HTML file, with its videos, traces and pictures inside."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from robotrial.analysis import Analysis
from robotrial.core.words import counted
from robotrial.report import gallery
from robotrial.report.blocks import Exhibit
from robotrial.report.files import write_text
from robotrial.report.media import Film, Footage, Media, data_url, exhibit_file, footage
from robotrial.report.page import Page, check_page
from robotrial.report.redaction import redacted

LIMIT = 18_000_000
"""Bytes. Encoded for mail, this stays under the usual 25 MB."""

_MARKUP = 400
"""Bytes allowed for what surrounds an address, and for the notice."""


def write_single_file(analysis: Analysis, path: Path) -> None:
    """Figures and the list of trials are never cut. Pictures and videos fill the room left."""
    check_page(path)
    page = Page(redacted(analysis))
    packer = _Packer(page.analysis)
    groups = list(_in_order(page, packer.filmed))
    bare = Media(left_out=set(chain(*groups)))
    room = LIMIT - len(page.render(bare).encode()) - _MARKUP
    media = packer.pack(groups, room)
    write_text(path, page.render(replace(media, notice=_notice(page.analysis, media))))


def _in_order(page: Page, filmed: dict[int, Footage]) -> Iterator[Sequence[int | Exhibit]]:
    """What goes in together or not at all, the most needed first.

    Videos that were chosen for their outcome come after the first screen's random ones.
    """
    pictures = [each for each in page.exhibits if each.name.endswith(".png")]
    yield from ([each] for each in pictures)
    yield from (lineup.rows for lineup in page.sample)
    yield from ([each] for each in page.exhibits if each not in pictures)
    yield from (lineup.rows for lineup in page.lineups)
    yield from gallery.drawn_starts(page.analysis)
    yield from ([row] for row in filmed)


class _Packer:
    def __init__(self, analysis: Analysis) -> None:
        self.filmed = footage(analysis)

    def pack(self, groups: Sequence[Sequence[int | Exhibit]], room: int) -> Media:
        """Stops at the first group that does not fit.

        Going on to smaller ones would select on outcome, since successes make shorter videos.
        """
        files = {item: self._file(item) for item in chain(*groups)}
        media = Media(missing=sum(files[row] is None for row in self.filmed))
        waiting = {item: file for item, file in files.items() if file}
        for group in groups:
            wanted = {item: waiting[item] for item in group if item in waiting}
            if sum(file.stat().st_size for file in wanted.values()) > room:
                break
            encoded = {item: self._encoded(item, file) for item, file in wanted.items()}
            room -= sum(len(f.video) + len(f.trace or "") + _MARKUP for f in encoded.values())
            if room < 0:
                break
            for item, film in encoded.items():
                del waiting[item]
                if isinstance(item, Exhibit):
                    media.exhibits[item] = film.video
                else:
                    media.films[item] = film
        return replace(media, left_out=set(waiting))

    def _file(self, item: int | Exhibit) -> Path | None:
        if isinstance(item, Exhibit):
            return exhibit_file(item)
        return self.filmed[item].video if item in self.filmed else None

    def _encoded(self, item: int | Exhibit, file: Path) -> Film:
        address = data_url("image/png" if file.suffix == ".png" else "video/mp4", file.read_bytes())
        if isinstance(item, Exhibit) or not self.filmed[item].has_steps:
            return Film(address, None)
        return Film(address, data_url("text/javascript", self.filmed[item].trace().encode()))


def _notice(analysis: Analysis, media: Media) -> str:
    if not media.left_out:
        return ""
    videos = sum(isinstance(item, int) for item in media.left_out)
    parts = [f"{videos:,} of {counted(videos + len(media.films), 'trial video')}"] if videos else []
    if others := len(media.left_out) - videos:
        parts.append(counted(others, "other picture"))
    notice = f"To stay under {LIMIT / 1e6:g} MB, this file leaves out {' and '.join(parts)}."
    starts = gallery.drawn_starts(analysis)
    whole = sum(media.left_out.isdisjoint(rows) for rows in starts)
    if whole < len(starts):
        notice += (
            f" Of the random sample it holds {whole:,} of {counted(len(starts), 'start')}, taken "
            "in the plan's order with every policy, whatever the outcome."
        )
    return f"{notice} Every figure still rests on all its trials."
