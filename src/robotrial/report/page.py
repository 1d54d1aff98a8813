"""The HTML report: one page that opens from disk and needs no network."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path
from typing import ClassVar

import polars as pl
from jinja2 import BytecodeCache, Environment, PackageLoader, StrictUndefined
from jinja2.bccache import Bucket
from markupsafe import Markup

from robotrial.analysis import Analysis
from robotrial.core.errors import InputError
from robotrial.report import (
    charts,
    curves,
    differences,
    gallery,
    links,
    provenance,
    results,
    whiskers,
    wording,
)
from robotrial.report.behind import Behind
from robotrial.report.beside import Beside
from robotrial.report.blocks import Block, Exhibits, Lineups, Plot, unfolded
from robotrial.report.files import check_replaceable, write_text
from robotrial.report.media import Media, first_frames
from robotrial.report.sections import sections, without_sweeps
from robotrial.report.sections.overview import first_screen
from robotrial.report.trial_list import trial_list

MOST_DETAILED = 24
"""Comparisons that get a section of their own. The forest plot has them all."""

_OUR_TITLE = " · robotrial</title>"


def write_report(analysis: Analysis, path: Path) -> None:
    """Write the page, with the traces and any copied videos in `<name>_files` beside it.

    Videos are linked where the page lies inside their run folder, and copied otherwise. A failure
    leaves any earlier page as it was.
    """
    check_page(path)
    page, folder = Page(analysis), Beside(path)
    shown = {row for lineup in (*page.sample, *page.lineups) for row in lineup.rows}
    write_text(path, page.render(folder.gather(analysis, shown, page.exhibits)))
    folder.prune()


def check_page(path: Path) -> None:
    """A page takes the place of nothing but an earlier one."""
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"A report is an HTML file, which {path} is not. Use a name.html.")
    check_replaceable(path, lambda text: _OUR_TITLE in text)


class Page:
    """What a page shows, wherever its videos and pictures are kept."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self._summary = without_sweeps(analysis.summary)
        self._topics = sections(analysis.summary)
        blocks = [block for topic in self._topics for block in unfolded(topic.blocks)]
        filmed = analysis.trials.filter(pl.col("video").is_not_null())
        compared = self._summary.comparisons[:MOST_DETAILED]
        self._detailed = [(each, gallery.disagreements(filmed, each)) for each in compared]
        self._varied = {
            each: gallery.beside_nominal(analysis, each)
            for each in blocks
            if isinstance(each, Lineups)
        }
        self._colours = charts.policy_colours(self._summary)
        self._behind = Behind(analysis)
        self._charts: dict[str, Markup] = {}
        self.sample = gallery.random_sample(analysis)
        self.lineups = list(chain(*(found for _, found in self._detailed), *self._varied.values()))
        self.exhibits = [item for b in blocks if isinstance(b, Exhibits) for item in b.items]

    def render(self, media: Media) -> str:
        summary = self._summary
        datasets = [each.dataset for each in summary.checks] + [r.dataset for r in summary.offline]
        environment = _environment()
        environment.globals.update(
            summary=summary,
            colours=self._colours,
            media=media,
            lineups=self._varied,
            address=self._behind.address,
            draw_chart=self._chart,
        )
        return environment.get_template("page.html").render(
            sample=self.sample,
            detailed=self._detailed,
            topics=self._topics,
            first_screen=first_screen(summary),
            incomplete=wording.incompleteness(self.analysis.summary),
            datasets=dict.fromkeys(each.name for each in datasets),
            trials=trial_list(self.analysis, media.films),
            sets=self._behind.sets,
        )

    def _chart(self, plot: Plot) -> Markup:
        """Charts are most of the work, and a single file is rendered once more to be measured."""
        if (key := repr(plot)) not in self._charts:
            self._charts[key] = charts.draw(plot, self._colours, self._behind.address)
        return self._charts[key]


def compile_templates() -> None:
    """Ahead of the page, for a caller that has time to spare while it waits for its trials."""
    environment = _environment()
    for name in environment.list_templates(("html", "css", "js")):
        environment.get_template(name)


class _Compiled(BytecodeCache):
    """Compiling the templates takes longer than rendering them, so a process does it once."""

    _code: ClassVar[dict[str, bytes]] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.bytecode_from_string(self._code.get(bucket.key, b""))

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._code[bucket.key] = bucket.bytecode_to_string()


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("robotrial.report"),
        bytecode_cache=_Compiled(),
        optimized=False,  # folding constants costs more than it saves
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        charts=charts,
        curves=curves,
        runs_of_a_kind=_runs_of_a_kind,
        differences=differences,
        links=links,
        provenance=provenance,
        results=results,
        whiskers=whiskers,
        wording=wording,
        first_frames=first_frames,
    )
    return environment


def _runs_of_a_kind(blocks: Sequence[Block]) -> Iterator[tuple[str, list[Block]]]:
    return ((kind.__name__, list(run)) for kind, run in groupby(blocks, type))
