"""The report's section on layer 1: the data and the pipeline."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from robotrial.analysis.layer_sentences import checks_sentence
from robotrial.core.checks import Check, CheckResult
from robotrial.core.summary import Summary
from robotrial.core.words import counted
from robotrial.report.blocks import Block, Details, Exhibit, Exhibits, Section
from robotrial.report.links import Place, place
from robotrial.report.table import Cell, Table, tabulate

_MOST_UNFOLDED = 3
_ALARMS = ("error", "warning")
_COLUMNS = {
    "Errors": "error",
    "Warnings": "warning",
    "Notes": "note",
    "Passed": "pass",
    "Skipped": "skipped",
}


def section(summary: Summary) -> Section | None:
    """Beside trials, or with several policies, only counts and pictures of faults are unfolded."""
    if not (results := summary.checks):
        return None
    alone = len(results) <= _MOST_UNFOLDED and not (summary.results or summary.offline)
    blocks: list[Block] = [
        _counts(results),
        _pictures("What was found", results, alarms=True),
        *(map(_brief, results) if alone else ()),
        Details("Every check, with its evidence", [_whole(result) for result in results]),
        Details("Live frames beside the dataset's", [_pictures("", results, alarms=False)]),
    ]
    return Section("checks", "Data and pipeline", [checks_sentence(results)], blocks)


def _counts(results: Sequence[CheckResult]) -> Table:
    def count(result: CheckResult, outcome: str) -> Cell:
        number = sum(finding.severity == outcome for finding in result.findings)
        if outcome in ("pass", "skipped"):
            number = sum(check.outcome == outcome for check in result.checks)
        tone = outcome if number and outcome in _ALARMS else ""
        return Cell(str(number), tone=tone, link=_place(result) if number else None)

    header = (Cell("Subject"), *map(Cell, _COLUMNS))
    rows = ((Cell(r.subject), *(count(r, each) for each in _COLUMNS.values())) for r in results)
    return Table("Checks", header, tuple(rows))


def _brief(result: CheckResult) -> Table:
    """Without what the findings say, and without the many passes of a dataset."""
    of_data = result.policy is None and result.environment is None
    shown = ("skipped",) if of_data else ("pass", "skipped")
    return _table(result.subject, [check for check in result.checks if check.outcome in shown])


def _whole(result: CheckResult) -> Table:
    data = result.dataset
    about = f"{data.format}, {counted(data.episodes, 'episode')}, revision {data.revision[:12]}."
    table = _table(result.subject, result.checks, about if result.subject == data.name else "")
    return replace(table, place=_place(result))


def _place(result: CheckResult) -> Place:
    return place("checks", result.subject, result.folder)


def _table(title: str, checks: Sequence[Check], caption: str = "") -> Table:
    labels = {"Check": lambda check: Cell(check.name), "Outcome": _outcome}
    return tabulate(title, checks, labels, {"Evidence": lambda c: Cell(c.evidence)}, caption)


def _outcome(check: Check) -> Cell:
    return Cell(check.outcome, tone="note" if check.outcome == "skipped" else check.outcome)


def _pictures(title: str, results: Sequence[CheckResult], alarms: bool) -> Exhibits:
    def items() -> Iterator[Exhibit]:
        for result in results:
            for check in result.checks:
                if check.picture and result.folder and (check.outcome in _ALARMS) == alarms:
                    caption = f"{result.subject}: {check.caption or check.name}"
                    yield Exhibit(result.folder, check.picture, caption)

    return Exhibits(title, list(items()))
