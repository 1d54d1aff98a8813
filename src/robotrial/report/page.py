"""The HTML report: one page that opens from disk and needs no network."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from robotrial.analysis import Analysis
from robotrial.core.errors import InputError
from robotrial.report import charts, curves, differences, gallery, provenance, results, wording
from robotrial.report.blocks import Block, Lineups, unfolded
from robotrial.report.files import replacing
from robotrial.report.media import Media, first_frames
from robotrial.report.sections import sections, without_sweeps
from robotrial.report.table import Table
from robotrial.report.trial_list import trial_list

_MOST_DETAILED = 24
"""Comparisons that get a section of their own. The forest plot has them all."""


def write_report(analysis: Analysis, path: Path) -> None:
    """Write the page, with the traces and any copied videos in `<name>_files` beside it.

    Videos are linked where the page lies inside their run folder, and copied otherwise. A failure
    leaves any earlier page as it was.
    """
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"A report is an HTML file, which {path} is not. Use a name.html.")
    summary = without_sweeps(analysis.summary)
    sample = gallery.random_sample(analysis)
    filmed = analysis.trials.filter(pl.col("video").is_not_null())
    detailed = [(c, gallery.disagreements(filmed, c)) for c in summary.comparisons[:_MOST_DETAILED]]
    topics = sections(analysis.summary)
    blocks = [block for topic in topics for block in unfolded(topic.blocks)]
    varied = {b: gallery.beside_nominal(analysis, b) for b in blocks if isinstance(b, Lineups)}
    shown = chain(sample, *(lineups for _, lineups in detailed), *varied.values())
    media = Media(path.parent.resolve() / path.name)
    media.gather(analysis, [clip.row for lineup in shown for clip in lineup.clips])
    policies = dict.fromkeys(
        [r.policy for r in summary.results] + [r.policy for r in summary.offline]
    )
    datasets = [each.dataset for each in summary.checks] + [r.dataset for r in summary.offline]
    colours = {policy: index for index, policy in enumerate(policies)}
    environment = _environment()
    environment.globals.update(summary=summary, colours=colours, media=media, lineups=varied)
    page = environment.get_template("page.html").stream(
        sample=sample,
        detailed=detailed,
        topics=topics,
        incomplete=wording.incompleteness(analysis.summary),
        datasets=dict.fromkeys(each.name for each in datasets),
        trials=trial_list(analysis, media.films),
    )
    with replacing(path) as scratch:
        page.dump(str(scratch), encoding="utf-8")
    media.prune()


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("robotrial.report"),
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
        provenance=provenance,
        results=results,
        wording=wording,
        first_frames=first_frames,
        reach=_reach,
    )
    return environment


def _runs_of_a_kind(blocks: Sequence[Block]) -> Iterator[tuple[str, list[Block]]]:
    return ((kind.__name__, list(run)) for kind, run in groupby(blocks, type))


def _reach(table: Table) -> int | None:
    """The round number of points that a forest plot spans either side of zero, if it has any."""
    drawn = [row[1] for row in table.rows if row[1].share is not None]
    ends = [100 * abs(end) for cell in drawn for end in (cell.share or 0, *(cell.interval or ()))]
    if not ends:
        return None
    return next((points for points in (1, 2, 4, 10, 20, 40, 60, 80) if points >= max(ends)), 100)
