"""Tables of what each policy did."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from robotrial.core.summary import Rate, Result, StageRate, Summary
from robotrial.core.trial import NOMINAL
from robotrial.report.links import Link, Trials, scored
from robotrial.report.table import Cell, Table, by_policy, tabulate
from robotrial.report.wording import ABSENT, milliseconds, number, percent, spaced, span, under


def by_condition(summary: Summary) -> dict[str, list[Result]]:
    """The results under each condition, nominal first."""
    groups: dict[str, list[Result]] = {}
    for result in sorted(summary.results, key=lambda result: result.condition != NOMINAL.name):
        groups.setdefault(result.condition, []).append(result)
    return groups


def rates(summary: Summary) -> Table:
    """Each result's count, its pooled and task-weighted rate, and its bounds if incomplete."""
    results = summary.results
    several_tasks = any(len(result.by_task) > 1 for result in results)
    methods = "; ".join(dict.fromkeys(r.interval_method for r in results if r.interval))
    notes = [f"In parentheses: 95% interval ({methods})."] if methods else []
    if several_tasks:
        notes.append("Pooled counts every trial once; task-weighted, every task.")
    if any(result.group for result in results):
        scope = " under one condition" if len(by_condition(summary)) > 1 else ""
        notes.append(f"Policies that share a letter{scope} cannot be told apart.")
    return tabulate(
        "Success",
        results,
        _labels(summary),
        {
            "Successes": lambda r: Cell(
                f"{r.successes:,}/{r.trials:,}", link=_of(r) if r.trials else None
            ),
            "Pooled rate" if several_tasks else "Rate": _pooled,
            "Task-weighted": lambda r: _task_weighted(r) if several_tasks else None,
            "Group": lambda r: Cell(r.group) if r.group else None,
        },
        " ".join(notes),
    )


def unscored(summary: Summary) -> Table:
    """The bounds on each rate that lacks some of its planned trials."""
    return tabulate(
        "Trials without an outcome",
        (result for result in summary.results if result.unscored),
        _labels(summary),
        {
            "Unscored": lambda r: _count(r.unscored, _of(r).where(outcome="no outcome")),
            "Rate if all fail": lambda r: Cell(percent(r.worst_case)),
            "Rate if all succeed": lambda r: Cell(percent(r.best_case)),
        },
    )


def behaviour(summary: Summary) -> Table:
    """What was measured besides success."""
    errors = any(result.policy_errors for result in summary.results)
    timed = any(result.time_to_success for result in summary.results)
    return tabulate(
        "Progress and incidents",
        summary.results,
        _labels(summary),
        {
            "Mean progress": _progress,
            "Time to success": _time_to_success,
            "Collisions": lambda r: _count(r.collisions, _of(r).where(having="collisions")),
            "Interventions": lambda r: _count(
                r.interventions, _of(r).where(having="interventions")
            ),
            "Policy errors": lambda r: _count(
                r.policy_errors if errors else None, _of(r).where(end_reason="policy_error")
            ),
        },
        "Time to success is a mean in which a failure counts as the step limit." if timed else "",
    )


def latency(summary: Summary) -> Table:
    """Inference time a call."""
    timed = [(result, result.latency_ms) for result in summary.results if result.latency_ms]
    loads = {True: "under load", False: "alone", None: "load unknown"}
    caption = "Warm-up calls are not in the percentiles."
    if any(measured.under_load for _, measured in timed):
        caption += (
            " Under load, other workers ran meanwhile: the latency command times a policy alone."
        )
    return tabulate(
        "Latency",
        timed,
        {"Policy": lambda t: Cell(under(t[0].policy, t[0].condition), policy=t[0].policy)},
        {
            "P50": lambda t: Cell(milliseconds(t[1].p50), link=_of(t[0])),
            "P95": lambda t: Cell(milliseconds(t[1].p95), link=_of(t[0])),
            "Calls": lambda t: _count(t[1].calls, _of(t[0])),
            "Warm-up": lambda t: None if t[1].warmup is None else Cell(milliseconds(t[1].warmup)),
            "Timed": lambda t: Cell(loads[t[1].under_load]),
        },
        caption,
    )


def tasks(results: Sequence[Result]) -> Table:
    """Each task's rate under one condition. Empty where there is a single task."""
    columns = {
        result.policy: {
            task.task: rate_cell(task, result.policy, _of(result).where(task=task.task))
            for task in result.by_task
        }
        for result in results
    }
    table = by_policy(under("Success by task", results[0].condition), "Task", columns)
    return table if len(table.rows) > 1 else replace(table, rows=())


def funnels(results: Sequence[Result]) -> list[Table]:
    """How far trials got under one condition: pooled, or by task where the stages differ."""
    stages: dict[str, dict[str, dict[str, Cell]]] = {}
    if all(result.funnel for result in results if result.trials):
        stages["all tasks"] = {r.policy: _funnel(r.funnel, r.policy, _of(r)) for r in results}
    else:
        for result in results:
            for task in result.by_task:
                cells = _funnel(task.funnel, result.policy, _of(result).where(task=task.task))
                stages.setdefault(task.task, {})[result.policy] = cells
    tables = (
        by_policy(under(f"Stages reached: {name}", results[0].condition), "Stage", columns)
        for name, columns in stages.items()
    )
    return [table for table in tables if table]


def _funnel(stages: Sequence[StageRate], policy: str, trials: Trials) -> dict[str, Cell]:
    """Each stage leads to the trials that reached it. The last is success itself."""
    links = [trials.where(reached=f"{number}/{len(stages)}") for number in range(1, len(stages))]
    return {
        stage.stage: rate_cell(stage, policy, link if stage.successes else None)
        for stage, link in zip(stages, [*links, trials.where(outcome="success")], strict=False)
    }


def failures(results: Sequence[Result]) -> Table:
    """How many trials ended in each failure class under one condition, commonest first."""
    classified = [r for r in results if r.failures or r.successes == r.trials > 0]
    names = sorted(
        dict.fromkeys(name for result in classified for name in result.failures),
        key=lambda name: -sum(result.failures.get(name, 0) for result in classified),
    )

    def cell(result: Result, name: str) -> Cell:
        count = result.failures.get(name, 0)
        share = count / result.trials
        link = _of(result).where(outcome="failure", failure=name) if count else None
        of = f"of {result.trials:,}"
        return Cell(f"{count:,}", of, policy=result.policy, share=share, link=link)

    columns = {r.policy: {name: cell(r, name) for name in names} for r in classified}
    table = by_policy(under("Failure classes", results[0].condition), "Class", columns)
    return replace(table, rows=tuple((Cell(spaced(row[0].text)), *row[1:]) for row in table.rows))


def _labels(summary: Summary) -> dict[str, Callable[[Result], Cell | None]]:
    varied = any(result.condition != NOMINAL.name for result in summary.results)
    return {
        "Policy": lambda result: Cell(result.policy, policy=result.policy),
        "Condition": lambda result: Cell(result.condition) if varied else None,
    }


def _of(result: Result) -> Trials:
    return scored(result.policy, result.condition)


def rate_cell(rate: Rate, policy: str, link: Link | None) -> Cell:
    notes = [percent(rate.rate), span(rate.interval)] if rate.trials else []
    if rate.unscored:
        notes.append(f"+{rate.unscored:,} unscored")
    count = f"{rate.successes:,}/{rate.trials:,}" if rate.trials else ABSENT
    return Cell(
        count, " ".join(notes), policy=policy, share=rate.rate, interval=rate.interval, link=link
    )


def _pooled(result: Result) -> Cell:
    cell = rate_cell(result, result.policy, _of(result))
    return replace(cell, text=percent(result.rate), note=span(result.interval))


def _task_weighted(result: Result) -> Cell | None:
    weighted = result.task_weighted
    return (
        Cell(percent(weighted.rate), span(weighted.interval), link=_of(result))
        if weighted
        else None
    )


def _progress(result: Result) -> Cell | None:
    if result.progress is None:
        return None
    return Cell(percent(result.progress), span(result.progress_interval), link=_of(result))


def _time_to_success(result: Result) -> Cell | None:
    time = result.time_to_success
    if time is None:
        return None
    return Cell(f"{number(time.mean)} {time.unit}", span(time.interval, 1), link=_of(result))


def _count(count: int | None, link: Link) -> Cell | None:
    return None if count is None else Cell(f"{count:,}", link=link if count else None)
