"""The report's section on axes: what each policy depends on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from robotrial.core.summary import AxisLevel, AxisResult, Summary, Sweep
from robotrial.core.trial import NOMINAL
from robotrial.report import differences
from robotrial.report.blocks import Block, Details, Forest, Lineups, Plot, Section, Series
from robotrial.report.results import rate_cell
from robotrial.report.table import Cell, Table, by_policy
from robotrial.report.wording import ABSENT, percent, spaced, span

_MOST_OPEN_PLOTS = 6
_RANKED = (
    "Each start's mean over the levels, less its nominal outcome. One test an axis, with Holm's "
    "correction over the axes; intervals have none."
)
_LEVELS = (
    "Single levels are descriptive. Left out: starts that the expert solved as they were and "
    "failed at that level."
)


def section(summary: Summary) -> Section | None:
    if not summary.axes:
        return None
    sweeps = summary.axes
    names = list(dict.fromkeys(axis.axis for axis in _most_affected(summary)))
    shown = [n for n in names if any(a.verdict == "worse" for a in _of(summary, n).values())]
    shown = (shown or names)[:_MOST_OPEN_PLOTS]
    blocks: list[Block] = [Forest(_ranked(sweep)) for sweep in sweeps]
    blocks += [_curve(summary, name) for name in shown]
    blocks += [Details(name, list(_details(summary, name, name in shown))) for name in names]
    sentences = [" ".join(sweep.sentences[0] for sweep in sweeps if sweep.sentences)]
    sentences += [sentence for sweep in sweeps for sentence in sweep.sentences[1:]]
    return Section("axes", "Axes", list(filter(None, sentences)), blocks)


def swept_conditions(summary: Summary) -> set[str]:
    """The conditions that this section shows, so that no other need list them."""
    return {level.condition for s in summary.axes for axis in s.axes for level in axis.levels}


def _most_affected(summary: Summary) -> list[AxisResult]:
    axes = (axis for sweep in summary.axes for axis in sweep.axes)
    return sorted(axes, key=lambda axis: axis.difference or 0)


def _of(summary: Summary, name: str) -> dict[str, AxisResult]:
    return {s.policy: axis for s in summary.axes for axis in s.axes if axis.axis == name}


def _ranked(sweep: Sweep) -> Table:
    rows = [(f"{axis.axis}: {_levels(axis)}", axis) for axis in sweep.axes]
    title = f"{sweep.policy}: axes by drop from {percent(sweep.nominal_rate)}"
    table = differences.forest(title, "Axis and levels", rows)
    notes = [_note(axis) for axis in sweep.axes]
    if len(table.header) < 3 or not any(note.text for note in notes):
        return table
    return replace(
        table,
        header=(*table.header[:-1], Cell("Remark"), table.header[-1]),
        rows=tuple((*r[:-1], note, r[-1]) for r, note in zip(table.rows, notes, strict=True)),
        caption=_RANKED,
    )


def _note(axis: AxisResult) -> Cell:
    if axis.changed > 2:
        return Cell("not attributable")
    if axis.verdict == "not_comparable":
        return Cell("the expert fails too")
    if axis.could_have_missed is not None:
        return Cell(f"could miss {100 * axis.could_have_missed:.0f} points")
    broken = next((each for each in axis.levels if each.condition == axis.breaks_at), None)
    return Cell(f"halved at {_level(axis, broken)}" if broken else "")


def _level(axis: AxisResult, level: AxisLevel, unit: bool = True) -> str:
    if not isinstance(level.level, int | float):
        return level.level or level.condition
    return f"{level.level:g} {axis.unit}" if unit and axis.unit else f"{level.level:g}"


def _levels(axis: AxisResult) -> str:
    *others, last = axis.levels
    if axis.changed > 1 and others:
        return f"{len(axis.levels)} combinations"
    return ", ".join([*(_level(axis, each, unit=False) for each in others), _level(axis, last)])


def _curve(summary: Summary, name: str) -> Plot:
    axes = _of(summary, name)
    first = next(iter(axes.values()))
    nominal = {r.policy: r for r in summary.results if r.condition == NOMINAL.name}
    numbers = [each.level for each in first.levels if isinstance(each.level, int | float)]
    graded = len(numbers) == len(first.levels) and first.nominal_level is not None
    places = [first.nominal_level or 0, *numbers] if graded else range(len(first.levels) + 1)
    at = dict(zip((each.condition for each in first.levels), places[1:], strict=True))
    series = []
    for policy, axis in axes.items():
        usable = [e for e in axis.levels if e.solvable is not False and e.condition in at]
        rates = [(places[0], nominal[policy]), *((at[each.condition], each) for each in usable)]
        known = sorted((x, rate.rate or 0, rate.interval) for x, rate in rates if rate.interval)
        if known:
            x, y, intervals = zip(*known, strict=True)
            series.append(Series(policy, x, y, intervals, "joined" if numbers else "points"))
    ticks = () if graded else [NOMINAL.name, *(_level(first, each) for each in first.levels)]
    across = f"{name} ({first.unit})" if graded and first.unit else name
    return Plot(f"Success against {name}", across, "Success", series, rates=True, ticks=ticks)


def _details(summary: Summary, name: str, curve_shown: bool) -> Iterator[Block]:
    axes = _of(summary, name)
    first = next(iter(axes.values()))
    conditions = tuple(each.condition for each in first.levels)
    yield _level_table(summary, axes)
    if not curve_shown and any(axis.difference for axis in axes.values()):
        yield _curve(summary, name)
    caption = "Drawn from the plan by seed, before any outcome was known."
    yield Lineups("The same start, nominal and perturbed", conditions, caption)
    yield _failure_shift(summary, axes)
    compared = tuple(each for each in summary.comparisons if each.condition in conditions)
    yield Forest(differences.comparisons(summary.model_copy(update={"comparisons": compared})))


def _level_table(summary: Summary, axes: dict[str, AxisResult]) -> Table:
    nominal = {r.policy: r for r in summary.results if r.condition == NOMINAL.name}
    effects = {(effect.policy, effect.condition): effect for effect in summary.effects}
    columns: dict[str, dict[str, Cell]] = {}
    for policy, axis in axes.items():
        columns[policy] = {NOMINAL.name: rate_cell(nominal[policy], policy)}
        for level in axis.levels:
            cell, effect = rate_cell(level, policy), effects[policy, level.condition]
            notes = [cell.note]
            if effect.difference is not None:
                spread = span(effect.difference_interval, decimals=0, signed=True)
                notes.append(f"{100 * effect.difference:+.0f} points {spread}")
            notes += [f"{level.left_out} left out"] if level.left_out else []
            columns[policy][level.condition] = replace(cell, note="; ".join(notes))
    levels = next(iter(axes.values())).levels
    experts = {each.condition: _expert(each) for each in levels if each.expert}
    table = by_policy("Success at each level", "Level", columns, _LEVELS)
    if not experts:
        return table
    rows = tuple((*row, experts.get(row[0].text, Cell(ABSENT))) for row in table.rows)
    return replace(table, header=(*table.header, Cell("Expert")), rows=rows)


def _expert(level: AxisLevel) -> Cell:
    successes, trials = level.expert or (0, 0)
    return Cell(f"{successes}/{trials}", "not shown solvable" if level.solvable is False else "")


def _failure_shift(summary: Summary, axes: dict[str, AxisResult]) -> Table:
    before = {sweep.policy: sweep.nominal_failures for sweep in summary.axes}
    columns = {
        policy: {
            spaced(kind): Cell(
                f"{percent(before[policy].get(kind, 0))} → {percent(axis.failures.get(kind, 0))}"
            )
            for kind in {**axis.failures, **before[policy]}
        }
        for policy, axis in axes.items()
        if axis.difference is not None
    }
    caption = "The share of trials in each class: nominal, then over all levels."
    return by_policy("How failures shift", "Class", columns, caption, absent="0.0% → 0.0%")
