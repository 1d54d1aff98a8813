"""Every table of the report as Markdown and LaTeX, and every figure as SVG, in one folder."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from robotrial.analysis import Analysis
from robotrial.core.seeds import digest
from robotrial.core.summary import Summary
from robotrial.report import charts, curves, differences, results, whiskers, wording
from robotrial.report.blocks import Block, Details, Forest, Plot
from robotrial.report.files import check_replaceable, read_text, write_text
from robotrial.report.latex import to_latex
from robotrial.report.markdown import table_markdown
from robotrial.report.page import MOST_DETAILED
from robotrial.report.redaction import redacted
from robotrial.report.sections import sections, without_sweeps
from robotrial.report.table import Table

_DETAILS = "details"
_LONGEST_NAME = 80
_COMMENTS = {".tex": "% {}\n", ".md": "<!-- {} -->\n", ".svg": "<!-- {} -->\n"}

_Entry = tuple[str, bool, Table | Forest | Plot]
"""The words for a file's name, whether the page folds it away, and what it shows."""


def write_paper(analysis: Analysis, folder: Path) -> None:
    """Write `NAME.tex`, `NAME.svg` and `tables.md`, and remove what an earlier call wrote besides.

    What the page folds away goes into `details/`.
    Each file ends in a hash of its name and text. One that is not robotrial's, or has been edited
    or renamed since, is never replaced or removed.
    """
    files = dict(_files(redacted(analysis).summary))
    found = (*folder.glob("*"), *folder.glob(f"{_DETAILS}/*"))
    ours = {p for p in found if p.suffix in _COMMENTS and p.is_file() and _is_sealed(p)}
    for path in {folder / name for name in files} - ours:
        check_replaceable(path, lambda _: False)
    for name, text in files.items():
        write_text(folder / name, text + _seal(Path(name).name, text))
    for path in ours - {folder / name for name in files}:
        path.unlink()


def _files(summary: Summary) -> Iterator[tuple[str, str]]:
    colours, rates = charts.policy_colours(summary), results.rates(without_sweeps(summary))
    taken: set[str] = set()
    markdown = []
    # A table leaves its report behind, so it takes the report's warning along.
    warning = wording.incompleteness(summary) or ""
    for words, folded, block in _blocks(summary):
        table = block.table if isinstance(block, Forest) else block
        if not (table.series if isinstance(table, Plot) else table):
            continue
        label = _name(words, taken)
        name = f"{_DETAILS}/{label}" if folded else label
        if isinstance(table, Plot):
            yield f"{name}.svg", charts.to_file(table, colours)
            continue
        figure = whiskers.forest_file(table) if isinstance(block, Forest) else None
        if figure := figure or (whiskers.rates_file(table, colours) if table == rates else None):
            yield f"{name}.svg", figure
        table = replace(table, caption=f"{table.caption} {warning}".strip())
        yield f"{name}.tex", "% Needs \\usepackage{booktabs,graphicx}\n" + to_latex(table, label)
        markdown.append(table_markdown(table))
    yield "tables.md", "\n\n".join(markdown) + "\n\n"


def _blocks(whole: Summary) -> Iterator[_Entry]:
    summary = without_sweeps(whole)
    groups = list(results.by_condition(summary).values())
    general: list[Block | None] = [results.rates(summary), results.unscored(summary)]
    general.append(Forest(differences.comparisons(summary)))
    for each in summary.comparisons[:MOST_DETAILED]:
        general.append(differences.measures(summary, each))
        general.append(Details(wording.matchup(each), [Forest(differences.by_task(each))]))
    general += [Forest(differences.effects(summary)), curves.success_against_delay(summary)]
    for group in groups:
        general += [results.tasks(group), *results.funnels(group), results.failures(group)]
    general += curves.time_to_success(groups[0]) if groups else []
    general += [results.behaviour(summary), results.latency(summary)]
    yield from _titled(general, "", "")
    for topic in sections(whole):
        yield from _titled(topic.blocks, topic.id, "")


def _titled(blocks: Sequence[Block | None], topic: str, fold: str) -> Iterator[_Entry]:
    """What was folded away under a title takes that title with it."""
    for block in blocks:
        if isinstance(block, Details):
            yield from _titled(block.blocks, topic, block.title)
        elif isinstance(block, Forest):
            table = replace(block.table, title=_joined(fold, block.table.title))
            yield f"{topic} {table.title}", bool(fold), Forest(table)
        elif isinstance(block, Table | Plot):
            title = _joined(fold, block.title)
            yield f"{topic} {title}", bool(fold), replace(block, title=title)


def _joined(*titles: str) -> str:
    return ": ".join(filter(None, titles))


def _name(words: str, taken: set[str]) -> str:
    """Without what is in parentheses, where figures would change the name from run to run."""
    plain = re.findall(r"[a-z0-9]+", re.sub(r"\(.*?\)", "", words.lower()))
    plain = plain[1:] if plain[:1] == plain[1:2] else plain
    stem = "-".join(plain)[:_LONGEST_NAME].rstrip("-") or "table"
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    name = next(name for name in names if name not in taken)
    taken.add(name)
    return name


def _seal(name: str, text: str) -> str:
    return _COMMENTS[Path(name).suffix].format(f"Written by robotrial {digest(name, text)[:12]}")


def _is_sealed(path: Path) -> bool:
    text, size = read_text(path), len(_seal(path.name, ""))
    return text[-size:] == _seal(path.name, text[:-size])
