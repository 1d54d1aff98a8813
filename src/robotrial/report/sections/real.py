"""The report's section on how real trials were run: help, safety, timing, voids and drift."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise

from robotrial import stats
from robotrial.core.events import ON_TIME_MS
from robotrial.core.real import Conduct, Drift, RealResult
from robotrial.core.summary import Summary
from robotrial.core.words import counted
from robotrial.report.blocks import Block, Plot, Section, Series
from robotrial.report.links import Attempts, Numbered, Reviewed, Spell, Trials
from robotrial.report.table import Cell, Table, by_policy, tabulate
from robotrial.report.wording import milliseconds, number, p_value, percent, spaced, span

_MOST_ROWS = 200
_MODES = {
    "driven": "robotrial drove the robot, and a person scored each trial.",
    "manual": "The lab's own software drove the robot, and a person scored each trial.",
    "rehearsal": "This was a rehearsal of the console in simulation, and is no part of layer 4.",
}


def section(summary: Summary) -> Section | None:
    if not summary.real:
        return None
    sentences: list[str] = []
    blocks: list[Block] = []
    for result in summary.real:
        name = f" ({result.source})" if len(summary.real) > 1 else ""
        sentences.append(f"{_MODES[result.mode]} {_blinding(result)}{name}")
        blocks += _blocks(result, name)
    rehearsed = all(result.mode == "rehearsal" for result in summary.real)
    return Section("real", "Rehearsal" if rehearsed else "Real robot", sentences, blocks)


def _blinding(result: RealResult) -> str:
    if (opened := result.unblinded) is None:
        return "The study is still blind."
    why = f" The reason given: {opened.reason}" if opened.reason else ""
    return f"It was blind until {opened.by} unblinded it on {_when(opened.at)}.{why}"


def _when(at: str) -> str:
    return at[:16].replace("T", " at ")


def _blocks(result: RealResult, name: str) -> Iterator[Block]:
    tables = (_safety(result, name), _loop(result, name), _amendments(result, name))
    yield from filter(None, (*tables, _agreement(result, name)))
    if result.drift:
        yield _drift(result.drift, result.source, name)


def _columns(
    result: RealResult, rows: Callable[[Conduct], dict[str, Cell | None]]
) -> dict[str, dict[str, Cell]]:
    """A figure that names no trials of its own rests on all that were attempted."""
    return {
        each.policy: {
            name: cell
            if cell.link
            else replace(cell, link=Trials(Attempts(result.source, each.policy)))
            for name, cell in rows(each).items()
            if cell
        }
        for each in result.conduct
    }


def _count(count: int, attempts: Attempts) -> Cell:
    return Cell(f"{count:,}", link=Trials(attempts))


def _safety(result: RealResult, name: str) -> Table:
    causes = sorted({cause for each in result.conduct for cause in each.holds})

    def rows(each: Conduct) -> dict[str, Cell | None]:
        hourly, interval = each.interventions_per_hour, each.interventions_per_hour_interval
        such = partial(Attempts, result.source, each.policy)
        return {
            "Attempts": Cell(f"{each.attempts:,}", f"({60 * each.hours:,.1f} min)"),
            "Voided": _count(each.voids, such("void")),
            "Corrections": _count(each.corrections, such("correction")),
            "Interventions": _count(each.interventions, such("intervention")),
            "Interventions an hour": None
            if hourly is None
            else Cell(f"{hourly:,.1f}", span(interval, 1)),
            "Done only with help": _count(each.assisted, such("help")),
            "Collisions": _count(each.collisions, such("collision")),
            **{
                f"Ended by: {spaced(cause)}": _count(each.holds.get(cause, 0), such(ended_by=cause))
                for cause in causes
            },
            "Actions clipped": _share(each.clipped_share),
        }

    caption = (
        "Over all attempts, voided ones too. A trial that was done only with help is a failure."
    )
    return by_policy(f"Help, safety and voids{name}", "", _columns(result, rows), caption)


def _loop(result: RealResult, name: str) -> Table:
    def rows(each: Conduct) -> dict[str, Cell | None]:
        tail, hz = each.latency_ms, each.control_hz
        keys = {"P50": "p50", "P95": "p95", "P99": "p99", "at worst": "worst"} if tail else {}
        return {
            "Control rate": Cell(f"{hz:.1f} Hz", f"of {result.planned_hz:g}") if hz else None,
            f"Ticks within {ON_TIME_MS} ms": _share(each.on_time_share),
            "Steps held for a late answer": _share(each.waiting_share),
            **{f"Latency {k}": Cell(milliseconds(getattr(tail, v))) for k, v in keys.items()},
            "Calls": Cell(f"{tail.calls:,}") if tail else None,
        }

    caption = "Latency is the whole round trip, and is sealed while the study is blind."
    return by_policy(f"The control loop{name}", "", _columns(result, rows), caption)


def _share(share: float | None) -> Cell | None:
    return None if share is None else Cell(percent(share))


def _amendments(result: RealResult, name: str) -> Table:
    return tabulate(
        f"Voids and corrections{name}",
        result.amendments,
        {
            "Trial": lambda each: Cell(
                str(each.trial),
                f"attempt {each.attempt}",
                link=Trials(Numbered(result.source, (each.trial,))),
            ),
            "Policy": lambda each: Cell(each.policy, policy=each.policy),
            "What": lambda each: Cell(
                each.kind, f"({each.change}{', after unblinding' * each.after_unblinding})"
            ),
            "Reason": lambda each: Cell(each.reason),
        },
        {"By": lambda each: Cell(each.by)},
    ).head(_MOST_ROWS)


def _agreement(result: RealResult, name: str) -> Table:
    return tabulate(
        f"Second scoring, from the videos{name}",
        result.agreement,
        {"Scorer": lambda each: Cell(each.scorer)},
        {
            "Agreed": lambda each: Cell(
                f"{each.agreed:,}/{each.trials:,}",
                link=Trials(Reviewed(result.source, each.scorer)),
            ),
            "Cohen's kappa": lambda each: (
                Cell("n/a", "(one verdict throughout)")
                if each.kappa is None
                else Cell(f"{each.kappa:.2f}", _kappa_span(each.kappa_interval))
            ),
            "Disputed trials": lambda each: Cell(
                ", ".join(map(str, sorted(each.disputed))) or "none",
                link=Trials(Numbered(result.source, each.disputed)),
            ),
        },
        "A second scorer sees neither the policy nor the first verdict, which still counts.",
    )


def _kappa_span(interval: tuple[float, float] | None) -> str:
    return f"({interval[0]:.2f} to {interval[1]:.2f})" if interval else ""


def _drift(drift: Drift, source: str, name: str) -> Plot:
    spells = drift.spells
    one_day = len({spell.began[:10] for spell in spells}) == 1
    caption = f"All policies pooled, over {counted(sum(s.trials for s in spells), 'trial')}."
    if drift.difference is not None:
        caption += (
            f" The later half of each day against the earlier: "
            f"{number(100 * drift.difference, signed=True)} points (p = {p_value(drift.p_value)})."
        )
    bounds = pairwise(accumulate((spell.trials for spell in spells), initial=0))
    series = Series(
        "success",
        range(len(spells)),
        [spell.successes / spell.trials for spell in spells],
        [stats.wilson(spell.successes, spell.trials) for spell in spells],
        links=[Trials(Spell(source, *each)) for each in bounds],
    )
    ticks = [spell.began[11 if one_day else 5 : 16].replace("T", "\n") for spell in spells]
    return Plot(
        f"Drift{name}", "Starts from", "Success", [series], caption, rates=True, ticks=ticks
    )
