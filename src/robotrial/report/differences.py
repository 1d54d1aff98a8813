"""Tables and sentences of differences. Points and relative lift always carry their unit."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from robotrial.core.summary import Comparison, Difference, Summary
from robotrial.report import wording
from robotrial.report.links import Level, Link, Trials, compared
from robotrial.report.table import Cell, Table, tabulate
from robotrial.report.wording import ABSENT, number, p_value, spaced, span

Labelled = tuple[str, Difference, Link]

_DIFFERENCE = "Difference (95% interval)"
_HOLM = "p-values and verdicts carry Holm's correction for several tests; intervals do not."
_DIRECTION_ONLY = (
    "Direction only: the test has decided, but the interval is more cautious and still holds 0."
)


def comparisons(summary: Summary) -> Table:
    """Every comparison on the pooled rate."""
    rows = [(wording.matchup(each), each, compared(each)) for each in summary.comparisons]
    return forest("Comparisons", "Candidate vs baseline", rows)


def effects(summary: Summary) -> Table:
    """Every condition against nominal."""
    rows = [
        (
            wording.under(e.policy, e.condition),
            e,
            Trials(Level(e.policy, e.condition, with_control=True)),
        )
        for e in summary.effects
    ]
    return forest("Conditions against nominal", "Policy and condition", rows)


def by_task(comparison: Comparison) -> Table:
    """One comparison on each task. Empty where there is a single task."""
    rows = [(t.task, t, compared(comparison).where(task=t.task)) for t in comparison.by_task]
    return forest("Difference by task", "Task", rows if len(rows) > 1 else [])


def measures(summary: Summary, comparison: Comparison) -> Table:
    """One comparison on every measure that both sides have."""
    rows = [_row("Success, pooled", comparison, _difference(comparison))]
    if comparison.relative_lift is not None:
        lift = f"{number(100 * comparison.relative_lift, signed=True)}%"
        interval = span(comparison.relative_lift_interval, signed=True)
        rows.append((Cell("Relative lift, pooled"), Cell(lift, interval), Cell(""), Cell("")))
    if (weighted := comparison.task_weighted) and len(comparison.by_task) > 1:
        rows.append(_row("Success, task-weighted", weighted, _difference(weighted)))
    if progress := comparison.progress:
        rows.append(_row("Progress", progress, _difference(progress)))
    if time := comparison.time_to_success:
        unit = next(
            result.time_to_success.unit
            for result in summary.results
            if result.policy == comparison.baseline and result.time_to_success
        )
        rows.append(_row("Time to success", time, _difference(time, unit, 1, 2)))
    header = tuple(map(Cell, ("Measure", _DIFFERENCE, "p", "Verdict")))
    known = tuple(
        (name, replace(cell, link=compared(comparison)), *rest)
        for name, cell, *rest in rows
        if cell.text != ABSENT
    )
    caption = _explained((comparison, weighted, progress, time))
    return Table(wording.matchup(comparison), header, known, caption)


def design(comparison: Comparison) -> str:
    """How the comparison was made, and why. Empty where none was."""
    if comparison.verdict == "not_comparable":
        return ""
    sentences = [f"{comparison.design.capitalize()}.", comparison.design_reason]
    if comparison.p_value is not None:
        sentences.append(f"Method: {comparison.method.rstrip('.')}.")
    return " ".join(sentences)


def _explained(shown: Iterable[Difference | None]) -> str:
    return _DIRECTION_ONLY if any(tested and tested.direction_only for tested in shown) else ""


def forest(title: str, label: str, rows: Sequence[Labelled]) -> Table:
    """Differences in success rate, each with its interval, p-value and verdict."""
    tests = sum(tested.p_value is not None for _, tested, _ in rows)
    figures: dict[str, Callable[[Labelled], Cell | None]] = {
        _DIFFERENCE: lambda row: (
            None if row[1].difference is None else replace(_difference(row[1]), link=row[2])
        ),
        "p": lambda row: Cell(p_value(row[1].p_value)) if tests else None,
        "Verdict": lambda row: _verdict(row[1]),
    }
    caption = f"{_HOLM if tests > 1 else ''} {_explained(row[1] for row in rows)}".strip()
    return tabulate(title, rows, {label: lambda row: Cell(row[0])}, figures, caption)


def _row(name: str, tested: Difference, cell: Cell) -> tuple[Cell, ...]:
    figure = replace(cell, share=None, interval=None)
    return Cell(name), figure, Cell(p_value(tested.p_value)), _verdict(tested)


def _difference(
    tested: Difference, unit: str = "points", scale: float = 100, decimals: int = 1
) -> Cell:
    if tested.difference is None:
        return Cell(ABSENT)
    return Cell(
        f"{number(scale * tested.difference, decimals, signed=True)} {unit}",
        span(tested.difference_interval, scale, decimals, signed=True),
        share=tested.difference,
        interval=tested.difference_interval,
    )


def _verdict(tested: Difference) -> Cell:
    note = "(direction only)" if tested.direction_only else ""
    return Cell(spaced(tested.verdict), note, tone=tested.verdict)
