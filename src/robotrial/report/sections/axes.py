"""The report's section on axes: what each policy depends on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from robotrial.core.axes import label
from robotrial.core.summary import AxisLevel, AxisResult, Difference, Effect, Summary, Sweep
from robotrial.core.trial import NOMINAL
from robotrial.core.words import counted
from robotrial.report import differences
from robotrial.report.blocks import Block, Details, Forest, Lineups, Plot, Section, Series
from robotrial.report.links import Axis, Level, Link, Trials, scored
from robotrial.report.results import rate_cell
from robotrial.report.table import Cell, Table, by_policy, tabulate
from robotrial.report.wording import ABSENT, number, percent, spaced, span

_MOST_OPEN_PLOTS = 6
_APART = 0.06
"""How far policies are drawn from each other at a named level, so that none hides another."""
_POINTS = "Points (interval)"
_RANKED = (
    "Each start's mean over the levels, less its nominal outcome. One test an axis, with Holm's "
    'correction in the verdicts. "Could miss" is the largest drop that the 95% interval allows.'
)
_LEVELS = "Single levels are descriptive. Each is held against nominal on its own starts."
_LEFT_OUT = " Left out: starts that the expert solved as they were and failed at that level."
_INTERACTIONS = (
    "Both changes together, less the sum of their single effects. Below 0, they cost more "
    "together. Drops that add up to more than there was to lose put it above 0."
)


def section(summary: Summary) -> Section | None:
    if not (sweeps := summary.axes):
        return None
    ranked = sorted((a for s in sweeps for a in s.axes), key=lambda axis: axis.difference or 0)
    names = list(dict.fromkeys(axis.axis for axis in ranked))
    harmful = dict.fromkeys(a.axis for a in ranked if a.verdict == "worse" and a.changed == 1)
    shown = list(harmful or names)[:_MOST_OPEN_PLOTS]
    telling = [s for s in sweeps if s.nominal_rate or any(axis.difference for axis in s.axes)]
    blocks: list[Block] = [Forest(_ranked(s, explained=s is telling[-1])) for s in telling]
    blocks.append(_interactions(telling))
    blocks += [_curve(summary, name) for name in shown]
    blocks += [Details(name, list(_details(summary, name, name in shown))) for name in names]
    sentences = [" ".join(sweep.sentences[0] for sweep in sweeps if sweep.sentences)]
    sentences += [" ".join(sweep.sentences[1:]) for sweep in sweeps]
    return Section("axes", "Axes", list(filter(None, sentences)), blocks)


def swept_conditions(summary: Summary) -> set[str]:
    """The conditions that this section shows, so that no other need list them."""
    return {level.condition for s in summary.axes for axis in s.axes for level in axis.levels[1:]}


def _of(summary: Summary, name: str) -> dict[str, AxisResult]:
    return {s.policy: axis for s in summary.axes for axis in s.axes if axis.axis == name}


def _ranked(sweep: Sweep, explained: bool) -> Table:
    """Narrow enough for 80 columns, so the p-values are among each axis's details."""
    most = max(axis.starts for axis in sweep.axes)

    def named(axis: AxisResult) -> Cell:
        fewer = f" ({counted(axis.starts, 'start')})" if 0 < axis.starts < most else ""
        return Cell(f"{axis.axis}: {_levels(axis)}{fewer}")

    def points(axis: AxisResult) -> Cell:
        return replace(_points(axis), link=Trials(Axis(sweep.policy, axis.axis)))

    title = f"{sweep.policy}: axes by drop (nominal success {percent(sweep.nominal_rate)})"
    figures = {_POINTS: points, "Verdict": _verdict}
    caption = _RANKED if explained else ""
    return tabulate(title, sweep.axes, {"Axis and levels": named}, figures, caption)


def _points(tested: Difference) -> Cell:
    if tested.difference is None:
        return Cell(ABSENT)
    return Cell(
        number(100 * tested.difference, 0, signed=True),
        span(tested.difference_interval, decimals=0, signed=True),
        share=tested.difference,
        interval=tested.difference_interval,
    )


def _verdict(axis: AxisResult) -> Cell:
    if axis.verdict == "not_comparable":
        return Cell("the expert fails too", tone=axis.verdict)
    if axis.probe and axis.changed == 1 and axis.verdict == "worse":
        return Cell("drops, as it should")
    remark = _remark(axis)
    return Cell(axis.verdict, remark and f"({remark})", tone=axis.verdict)


def _remark(axis: AxisResult) -> str:
    nominal, *levels = axis.levels
    if axis.could_have_missed is not None:
        missed = f"could miss {100 * axis.could_have_missed:.0f}"
        return missed if nominal.successes else "none to lose"
    if axis.changed > 2:
        return "not attributable"
    if axis.direction_only:
        return "direction only"
    broken = next((each for each in levels if each.condition == axis.breaks_at), None)
    if broken and len(levels) > 1 and axis.changed == 1:
        return f"halved at {_level(broken, axis.unit if len(axis.unit or '') < 4 else None)}"
    return ""


def _interactions(sweeps: list[Sweep]) -> Table:
    columns = {
        sweep.policy: {
            each.axis: replace(
                _points(each),
                share=None,
                interval=None,
                link=Trials(Axis(sweep.policy, each.axis, "interaction")),
            )
            for each in sweep.interactions
        }
        for sweep in sweeps
    }
    return by_policy("Interactions, in points (95% interval)", "Pair", columns, _INTERACTIONS)


def _level(level: AxisLevel, unit: str | None = None) -> str:
    return level.condition if level.level is None else label(level.level, unit)


def _levels(axis: AxisResult) -> str:
    _, *others, last = axis.levels
    if axis.changed > 1 and others:
        return f"{len(others) + 1} combinations"
    return ", ".join([*map(_level, others), _level(last, axis.unit)])


def _curve(summary: Summary, name: str) -> Plot:
    axes = _of(summary, name)
    first = next(iter(axes.values()))
    levels = {each.condition: each for axis in axes.values() for each in axis.levels}
    numbers = [each.level for each in levels.values() if isinstance(each.level, int | float)]
    graded = len(numbers) == len(levels)
    at = dict(zip(levels, numbers if graded else range(len(levels)), strict=True))
    series = []
    for rank, (policy, axis) in enumerate(axes.items()):
        usable = [each for each in axis.levels if each.solvable is not False and each.interval]
        usable.sort(key=lambda each: at[each.condition])
        apart = 0 if numbers else _APART * (rank - (len(axes) - 1) / 2)
        x = [at[each.condition] + apart for each in usable]
        y, bars = [each.rate or 0 for each in usable], [e.interval for e in usable if e.interval]
        if usable:
            links = [_trials(policy, axis, each) for each in usable]
            series.append(Series(policy, x, y, bars, "joined" if numbers else "points", links))
        controls = [_control_rate(summary, policy, each) for each in usable]
        if len(set(controls)) > 1:
            series.append(
                Series(f"{policy}, nominal on those starts", x, controls, (), "reference")
            )
    ticks = () if graded else [_level(each, first.unit) for each in levels.values()]
    unit = f" ({first.unit})" if first.unit else ""
    across = f"{name}{unit}, with nominal at {numbers[0]:g}" if graded else name
    return Plot(f"Success against {name}", across, "Success", series, rates=True, ticks=ticks)


def _trials(policy: str, axis: AxisResult, level: AxisLevel) -> Link:
    if level.condition == NOMINAL.name:
        return Trials(Axis(policy, axis.axis, "control"))
    return Trials(Level(policy, level.condition))


def _control_rate(summary: Summary, policy: str, level: AxisLevel) -> float:
    """Nominal success on a level's own starts, which need not be those of the other levels."""
    effect = _effect(summary, policy, level)
    return round((level.rate or 0) - ((effect and effect.difference) or 0), 6)


def _effect(summary: Summary, policy: str, level: AxisLevel) -> Effect | None:
    own = (e for e in summary.effects if e.condition == level.condition and e.policy == policy)
    return next(own, None)


def _details(summary: Summary, name: str, curve_shown: bool) -> Iterator[Block]:
    axes = _of(summary, name)
    conditions = tuple(each.condition for each in next(iter(axes.values())).levels[1:])
    tests = [(policy, axis, Trials(Axis(policy, name))) for policy, axis in axes.items()]
    yield Forest(differences.forest("All levels against nominal", "Policy", tests))
    yield _level_table(summary, axes)
    if not curve_shown and any(axis.difference for axis in axes.values()):
        yield _curve(summary, name)
    caption = "Drawn from the plan by seed, before any outcome was known."
    yield Lineups("The same start, nominal and perturbed", conditions, caption)
    yield _failure_shift(summary, axes)
    compared = tuple(each for each in summary.comparisons if each.condition in conditions)
    yield Forest(differences.comparisons(summary.model_copy(update={"comparisons": compared})))


def _level_table(summary: Summary, axes: dict[str, AxisResult]) -> Table:
    def cell(policy: str, level: AxisLevel) -> Cell:
        rate = rate_cell(level, policy, _trials(policy, axes[policy], level))
        effect = _effect(summary, policy, level)
        notes = [rate.note]
        if effect and effect.difference is not None:
            notes.append(f"{(points := _points(effect)).text} points {points.note}")
        notes += [f"{level.left_out} left out"] if level.left_out else []
        return replace(rate, note="; ".join(notes))

    columns = {p: {e.condition: cell(p, e) for e in axis.levels} for p, axis in axes.items()}
    levels = next(iter(axes.values())).levels
    caption = _LEVELS + _LEFT_OUT * any(each.left_out for each in levels)
    table = by_policy("Success at each level", "Level", columns, caption)
    expert = _expert_of(summary, next(iter(axes)))
    if not (experts := {each.condition: _expert(each, expert) for each in levels if each.expert}):
        return table
    rows = tuple((*row, experts.get(row[0].text, Cell(""))) for row in table.rows)
    return replace(table, header=(*table.header, Cell("Expert")), rows=rows)


def _expert_of(summary: Summary, policy: str) -> str:
    rivals = (s.policies for s in summary.sources if any(p.name == policy for p in s.policies))
    return next((each.name for records in rivals for each in records if each.control), "")


def _expert(level: AxisLevel, expert: str) -> Cell:
    successes, trials = level.expert or (0, 0)
    note = "not shown solvable" if level.solvable is False else ""
    return Cell(f"{successes}/{trials}", note, link=scored(expert, level.condition))


def _failure_shift(summary: Summary, axes: dict[str, AxisResult]) -> Table:
    columns = {}
    for policy, axis in axes.items():
        if axis.difference is not None:
            before, after = _nominal_failures(summary, policy, axis), axis.failures
            columns[policy] = {
                spaced(kind): Cell(
                    f"{percent(before.get(kind, 0))} → {percent(after.get(kind, 0))}",
                    link=Trials(Axis(policy, axis.axis)).where(failure=kind)
                    if kind in after
                    else None,
                )
                for kind in after | before
            }
    caption = "The share of trials in each class: nominal on the same tasks, then over all levels."
    return by_policy("How failures shift", "Class", columns, caption, absent="none")


def _nominal_failures(summary: Summary, policy: str, axis: AxisResult) -> dict[str, float]:
    """On the tasks where the axis was tested."""
    by_task = {each.condition: each.by_task for each in summary.results if each.policy == policy}
    tested = [each.condition for each in axis.levels[1:] if each.solvable is not False]
    names = {each.task for condition in tested for each in by_task[condition]}
    tasks = [each for each in by_task[NOMINAL.name] if each.task in names]
    counts = sum((Counter(each.failures) for each in tasks), Counter[str]())
    return {kind: count / sum(each.trials for each in tasks) for kind, count in counts.items()}
