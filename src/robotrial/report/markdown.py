"""The summary as GitHub Markdown, for a pull request."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from robotrial.core.summary import Summary
from robotrial.report import differences, results, wording
from robotrial.report.sections import sections, without_sweeps
from robotrial.report.sections.overview import first_screen
from robotrial.report.table import Table

# With these limits an ordinary summary fits in a comment, which holds 65,536 characters.
_MOST_ROWS = 50
_MOST_DETAILED = 6

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&#$]|:(?=//)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= )")
# GitHub finds mentions and issue references after it has undone the escapes.
_REFERENCE = re.compile(r"([@#])(?=\w)")
_WORD_JOINER = "\u2060"


def to_markdown(summary: Summary) -> str:
    """Gates first, then the first screen, verdicts, findings and tables."""
    return "\n\n".join(filter(None, _blocks(summary))) + "\n"


def _blocks(summary: Summary) -> Iterator[str]:
    yield _tagged("Gates", ((gate.outcome, gate.sentence) for gate in summary.gates))
    if incomplete := wording.incompleteness(summary):
        yield f"> **{incomplete}**"
    yield from _first_screen(summary)
    topics, summary = sections(summary), without_sweeps(summary)
    if summary.comparisons or summary.techniques:
        yield "### Verdict"
    for comparison in summary.comparisons[:_MOST_DETAILED]:
        yield f"**{_escape(comparison.sentence)}**"
        yield _escape(f"{differences.design(comparison)} {comparison.attribution}")
    for technique in summary.techniques:
        yield f"**{_escape(technique.sentence)}**"
    yield _tagged("Findings", ((f.severity, f.message) for f in summary.findings))
    yield _section(results.rates(summary))
    yield _section(results.unscored(summary))
    if len(summary.comparisons) > 1:
        yield _section(differences.comparisons(summary))
    for comparison in summary.comparisons[:_MOST_DETAILED]:
        yield _section(differences.measures(summary, comparison))
    yield _section(differences.effects(summary))
    for topic in topics:
        yield f"## {topic.heading}"
        yield from map(_escape, topic.sentences)
        yield from map(_section, topic.tables())
    details = [results.behaviour(summary), results.latency(summary)]
    for group in list(results.by_condition(summary).values())[:1]:
        details = [results.tasks(group), results.failures(group), *details]
    if any(details):
        yield "<details><summary>Details</summary>"
        yield from map(_section, details)
        yield "</details>"


def _first_screen(summary: Summary) -> Iterator[str]:
    for part in first_screen(summary):
        lines = (
            f"**{line.label}:** " * bool(line.label) + _escape(line.text) for line in part.lines
        )
        yield f"### {part.heading}\n\n" + "\n".join(f"- {line}" for line in lines)
        if part.command:  # on one line, which cannot then be the closing fence
            yield f"```sh\n{wording.printable(part.command)}\n```"


def _tagged(title: str, lines: Iterable[tuple[str, str]]) -> str:
    items = "\n".join(f"- **{tag.capitalize()}.** {_escape(line)}" for tag, line in lines)
    return items and f"### {title}\n\n{items}"


def _section(table: Table) -> str:
    return table_markdown(table.head(_MOST_ROWS)) if table else ""


def table_markdown(table: Table) -> str:
    """Under its title, and above its caption."""
    rows = [[_escape(str(cell)) for cell in row] for row in (table.header, *table.rows)]
    rows.insert(1, [":--" if at < table.labels else "--:" for at in range(len(table.header))])
    lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"### {_escape(table.title)}\n\n{lines}\n\n{_escape(table.caption)}".strip()


def _escape(text: str) -> str:
    plain = _REFERENCE.sub(rf"\1{_WORD_JOINER}", wording.printable(text).strip())
    return _MARKUP.sub(r"\\\g<0>", plain)
