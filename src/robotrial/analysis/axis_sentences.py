"""What a policy depends on, in plain words."""

from __future__ import annotations

from collections.abc import Iterator

from robotrial.analysis.wording import change, listing, percent, points
from robotrial.core.summary import AxisResult, Sweep

_LOWEST_USEFUL_RATE = 0.2
_SMALL_DROP = 0.1
_MOST_NAMED = 4


def axis_sentence(axis: AxisResult) -> str:
    if axis.verdict == "not_comparable":
        return f"{axis.axis}: the expert fails at every level, so nothing is blamed on the policy."
    if axis.difference is None:
        return f"{axis.axis}: no trial has an outcome yet."
    size = change(axis.difference, axis.difference_interval)
    if axis.verdict == "undecided":
        return f"{axis.axis}: no effect found, {size}. {_missed(axis)}"
    breaks = f" Success is half or less at {axis.breaks_at}." if axis.breaks_at else ""
    blame = " Several things changed, so it is not attributable." if axis.changed > 2 else ""
    return f"{axis.axis}: {size}.{breaks}{blame}"


def _missed(axis: AxisResult) -> str:
    return (
        f"A drop of up to {points(round(axis.could_have_missed or 0, 2))} could have been missed."
    )


def sweep_sentences(sweep: Sweep) -> tuple[str, ...]:
    single = [axis for axis in sweep.axes if axis.changed == 1 and axis.difference is not None]
    varied = [axis for axis in single if not axis.probe]
    first = " ".join(_dependence(sweep, varied))
    rest = (*_probes(sweep, single), *_impossible(sweep), *_together(sweep))
    return tuple(filter(None, (first, *rest)))


def _dependence(sweep: Sweep, axes: list[AxisResult]) -> Iterator[str]:
    def sized(verdict: str) -> list[str]:
        return [f"{a.axis} ({points(a.difference or 0)})" for a in axes if a.verdict == verdict]

    policy = sweep.policy
    if sweep.nominal_rate is not None and sweep.nominal_rate < _LOWEST_USEFUL_RATE:
        yield (
            f"{policy} succeeds in only {percent(sweep.nominal_rate)} of nominal trials, which "
            "leaves little to lose."
        )
    if worse := sized("worse"):
        yield f"{policy} loses success to {listing(worse, _MOST_NAMED + 1)}."
    if better := sized("better"):
        yield f"{policy} gains from {listing(better, _MOST_NAMED)}."
    if quiet := [axis for axis in axes if axis.verdict == "undecided"]:
        names = listing((axis.axis for axis in reversed(quiet)), _MOST_NAMED)
        widest = max(quiet, key=lambda axis: axis.could_have_missed or 0)
        where = f" The widest doubt is {widest.axis}:" if len(quiet) > 1 else ""
        missed = _missed(widest)
        missed = missed[0].lower() + missed[1:] if where else missed
        yield f"No effect on {policy} was found for {names}.{where} {missed}"


def _probes(sweep: Sweep, axes: list[AxisResult]) -> Iterator[str]:
    """Here the bad news is that nothing drops."""
    for axis in (axis for axis in axes if axis.probe):
        levels = listing(level.condition for level in axis.levels)
        size = change(axis.difference or 0, axis.difference_interval)
        weak = (sweep.nominal_rate or 0) < _LOWEST_USEFUL_RATE
        if axis.verdict == "worse":
            yield f"{sweep.policy} uses the instruction: {size} under {levels}."
        elif weak or (axis.difference or 0) < -_SMALL_DROP:
            yield f"It is undecided if {sweep.policy} uses the instruction: {size} under {levels}."
        else:
            missed = f" {_missed(axis)}" if axis.verdict == "undecided" else ""
            yield (
                f"{sweep.policy} shows no sign of using the instruction: it does as well under "
                f"{levels}, {size}.{missed}"
            )


def _impossible(sweep: Sweep) -> Iterator[str]:
    levels = [each for axis in sweep.axes for each in axis.levels]
    if names := [each.condition for each in levels if each.solvable is False]:
        yield f"Not held against {sweep.policy}, as the expert fails too: {listing(names)}."


def _together(sweep: Sweep) -> Iterator[str]:
    yield from (f"{sweep.policy}, {each.sentence}" for each in sweep.interactions)
    for axis in sweep.axes:
        if axis.changed > 2 and axis.difference is not None:
            yield (
                f"{sweep.policy}, {axis.axis}: {change(axis.difference, axis.difference_interval)}."
                f" With {axis.changed} things changed at once, that is not attributable to any."
            )
