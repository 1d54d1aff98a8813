"""The report's section on how well one layer predicts the next, and on training curves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from robotrial.core.agreement import Agreement, Point, Training
from robotrial.core.summary import Interval, Summary
from robotrial.core.words import counted
from robotrial.report.blocks import Block, Details, Plot, Section, Series
from robotrial.report.links import Alias, Place, Trials, place
from robotrial.report.table import Cell, Table, by_policy, tabulate
from robotrial.report.wording import ABSENT, number, percent, spaced, span

_HEADLINES = ("simulation", "mse")
_MOST_PLOTS = 8
_WIDE_RANGE = 30
_TONES = {"predicts": "pass", "misleads": "fail", "unclear": "undecided", "too_few": "undecided"}
_TARGETS = {"simulation": "Success in simulation", "real": "Real success"}
_CAPTION = (
    "Correlations, with 95% intervals, are above 0 where the predictor points the right way. MMRV "
    "is the mean of each policy's worst misordering, in success. Given up is the best rate seen "
    "less that of the predictor's pick. Checkpoints of one training run are not independent, so "
    "this says little about other runs."
)


def section(summary: Summary) -> Section | None:
    if not (summary.agreement or summary.training):
        return None
    headlines = [each for each in summary.agreement if each.predictor in _HEADLINES]
    sentences = [each.sentence for each in headlines]
    # With too few policies, every other figure's row would say the same.
    others = [e for e in summary.agreement if e not in headlines and e.verdict != "too_few"]
    others.sort(key=lambda each: -(each.spearman or 0))
    sentences += _best_of(others)
    blocks: list[Block] = list(_tables(headlines))
    if summary.results and all(each.verdict == "too_few" for each in headlines):
        blocks = [Details("The figures, from too few policies", blocks)] if headlines else []
    blocks += _training_curves(summary.training)
    blocks += [_scatter(each) for each in headlines if each.verdict != "too_few"][:_MOST_PLOTS]
    blocks.append(Details("Every other offline figure, the best first", list(_tables(others))))
    blocks.append(Details("Each policy's figures", list(_points(headlines + others))))
    heading = "Across checkpoints" if summary.training else "Agreement between layers"
    return Section("agreement", heading, sentences, blocks)


def _best_of(others: Sequence[Agreement]) -> Iterator[str]:
    if others and others[0].verdict == "predicts":
        yield (
            f"The best of {counted(len(others), 'other figure')}, and flattered by that choice: "
            f"{others[0].sentence}"
        )


def _tables(found: Sequence[Agreement]) -> Iterator[Table]:
    for target, name in _TARGETS.items():
        yield tabulate(
            f"What predicts {name[0].lower()}{name[1:]}",
            (each for each in found if each.target == target),
            {"Predictor": lambda each: Cell(_short(each))},
            {
                "Spearman": lambda each: _correlation(each, each.spearman, each.spearman_interval),
                "Pearson": lambda each: _correlation(each, each.pearson, each.pearson_interval),
                "MMRV": lambda each: Cell(f"{each.mmrv:.3f}", link=_place(each)),
                "Given up": lambda each: Cell(
                    f"{number(100 * each.given_up)} points", link=_place(each)
                ),
                "Verdict": lambda each: Cell(spaced(each.verdict), tone=_TONES[each.verdict]),
            },
            _CAPTION,
        )


def _label(found: Agreement) -> str:
    return f"{found.label} ({found.scope})" if found.scope else found.label


def _short(found: Agreement) -> str:
    return (found.scope or "Simulation") if found.predictor == "simulation" else _label(found)


def _correlation(found: Agreement, value: float | None, interval: Interval | None) -> Cell | None:
    if interval is None:
        return None
    note = "({:.2f} to {:.2f})".format(*interval)
    return Cell(ABSENT if value is None else f"{value:.2f}", note, link=_place(found))


def _place(found: Agreement) -> Place:
    return place("points", found.target, found.scope, [(p.policy, p.actual) for p in found.points])


def _trials(found: Agreement, point: Point) -> Trials:
    return Trials(Alias(point.policy, point.actual, layer=found.target))


def _points(found: Sequence[Agreement]) -> Iterator[Table]:
    """What the correlations are taken over. Predictors of the same rates share a table."""
    for where in dict.fromkeys(map(_place, found)):
        first, *_ = alike = [each for each in found if _place(each) == where]
        target = _TARGETS[first.target]
        columns = {target: {p.policy: _actual(first, p) for p in first.points}}
        columns |= {e.label: {p.policy: _predicted(e, p) for p in e.points} for e in alike}
        title = f"{target} and its predictors" + (f" ({first.scope})" if first.scope else "")
        header = tuple(map(Cell, ("Policy", *columns)))
        yield replace(by_policy(title, "Policy", columns), header=header, place=where)


def _actual(found: Agreement, point: Point) -> Cell:
    return Cell(percent(point.actual), span(point.actual_interval), link=_trials(found, point))


def _predicted(found: Agreement, point: Point) -> Cell:
    if found.predictor != "simulation":
        return Cell(f"{point.predicted:.3g}")
    link = Trials(Alias(point.policy, point.predicted, layer="simulation"))
    return Cell(percent(point.predicted), link=link)


def _scatter(found: Agreement) -> Plot:
    x, y = zip(*((point.predicted, point.actual) for point in found.points), strict=True)
    intervals = [point.actual_interval or (point.actual, point.actual) for point in found.points]
    target = _TARGETS[found.target]
    return Plot(
        f"{target} against {_label(found)}",
        found.label,
        target,
        [Series("", x, y, intervals, "points", [_trials(found, p) for p in found.points])],
        "One point a policy. Bars are 95% intervals.",
        rates=True,
        log_x=found.predictor == "mse" and _spans_decades(x),
    )


def _training_curves(runs: Sequence[Training]) -> Iterator[Plot]:
    steps = [each.training_steps for run in runs for each in run.checkpoints]
    for up, value, interval in (("Success", "rate", "interval"), ("MSE", "mse", "mse_interval")):
        series = []
        for run in runs:
            known = [each for each in run.checkpoints if getattr(each, value) is not None]
            y = [getattr(each, value) for each in known]
            bars = [getattr(e, interval) or (at, at) for e, at in zip(known, y, strict=True)]
            name = run.name if len(runs) > 1 else ""
            links = [Trials(Alias(each.policy, each.rate)) for each in known if value == "rate"]
            x = [each.training_steps for each in known]
            series += [Series(name, x, y, bars, links=links)] if y else []
        if series:
            title, log = f"{up} over training", _spans_decades(steps)
            yield Plot(title, "Training steps", up, series, rates=up == "Success", log_x=log)


def _spans_decades(values: Sequence[float]) -> bool:
    return 0 < _WIDE_RANGE * min(values) < max(values)
