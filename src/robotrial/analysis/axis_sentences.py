"""What a policy depends on, in plain words."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from robotrial.analysis.wording import change, listing, percent, points
from robotrial.core.summary import AxisResult, Sweep

_LOWEST_USEFUL_RATE = 0.2
_SMALL_DROP = 0.1
_MOST_NAMED = 5


def axis_sentence(axis: AxisResult) -> str:
    if axis.verdict == "not_comparable":
        return f"{axis.axis}: the expert fails at every level, so nothing is blamed on the policy."
    if axis.difference is None:
        return f"{axis.axis}: no trial has an outcome yet."
    if axis.verdict == "undecided":
        return f"{axis.axis}: no effect found, {_size(axis)}.{_missed(axis)}"
    breaks = f" Success is half or less at {axis.breaks_at}." if axis.breaks_at else ""
    blame = " Several things changed, so it is not attributable." if axis.changed > 2 else ""
    return f"{axis.axis}: {_size(axis)}.{breaks}{blame}"


def sweep_sentences(sweep: Sweep, unmoved: Collection[str]) -> tuple[str, ...]:
    """The main finding first.

    `unmoved` names the probes under which every trial ended exactly as its nominal one did.
    """
    single = [axis for axis in sweep.axes if axis.changed == 1 and axis.difference is not None]
    varied = [axis for axis in single if not axis.probe]
    return (
        *_dependence(sweep, varied),
        *(_probe(sweep, axis, axis.axis in unmoved) for axis in single if axis.probe),
        *_impossible(sweep),
        *_together(sweep),
    )


def _size(axis: AxisResult) -> str:
    return change(axis.difference or 0, axis.difference_interval)


def _doubt(axis: AxisResult) -> str:
    return f"up to {points(round(axis.could_have_missed or 0, 2))}"


def _missed(axis: AxisResult) -> str:
    return f" A drop of {_doubt(axis)} could have been missed." if axis.could_have_missed else ""


def _dependence(sweep: Sweep, axes: list[AxisResult]) -> Iterator[str]:
    def sized(verdict: str) -> str:
        found = (f"{a.axis} ({points(a.difference or 0)})" for a in axes if a.verdict == verdict)
        return listing(found, _MOST_NAMED)

    policy, rate = sweep.policy, sweep.nominal_rate
    if worse := sized("worse"):
        yield f"{policy} loses success to {worse}."
    if better := sized("better"):
        yield f"{policy} gains from {better}."
    if rate == 0:
        yield f"{policy} succeeds in no nominal trial, so no drop can show."
    elif axes and rate is not None and rate < _LOWEST_USEFUL_RATE:
        yield f"{policy} has little to lose: it succeeds in {percent(rate)} of nominal trials."
    if quiet := [a for a in axes if a.verdict == "undecided" and a.levels[0].successes]:
        names = listing((axis.axis for axis in reversed(quiet)), _MOST_NAMED)
        widest = max(quiet, key=lambda axis: axis.could_have_missed or 0)
        alike = len({_doubt(axis) for axis in quiet}) == 1
        where = "" if alike else f" The doubt is widest for {widest.axis}."
        yield f"No effect on {policy} was found for {names}.{_missed(widest)}{where}"


def _probe(sweep: Sweep, axis: AxisResult, unmoved: bool) -> str:
    """Here the bad news is that nothing drops."""
    policy, (nominal, *levels) = sweep.policy, axis.levels
    names, before = listing(level.condition for level in levels), nominal.rate or 0
    blind = f"{policy} shows no sign of using the instruction"
    if unmoved:
        return f"{blind}: under {names}, every trial ends as the nominal one, at the same step."
    if axis.verdict == "worse":
        kept = [each.condition for each in levels if (each.rate or 0) >= before - _SMALL_DROP]
        if not kept:
            return f"{policy} uses the instruction: {_size(axis)} under {names}."
        return (
            f"{policy} reacts to the instruction, {_size(axis)}, but may not follow it: it does "
            f"about as well under {listing(kept)}."
        )
    if before < _LOWEST_USEFUL_RATE or (axis.difference or 0) < -_SMALL_DROP:
        return f"It is undecided if {policy} uses the instruction: {_size(axis)} under {names}."
    return f"{blind}: it does as well under {names}, {_size(axis)}.{_missed(axis)}"


def _impossible(sweep: Sweep) -> Iterator[str]:
    levels = [each for axis in sweep.axes for each in axis.levels]
    if names := [each.condition for each in levels if each.solvable is False]:
        yield f"Not held against {sweep.policy}, as the expert fails too: {listing(names)}."


def _together(sweep: Sweep) -> Iterator[str]:
    found = [each for each in sweep.interactions if each.verdict != "undecided"]
    yield from (f"{sweep.policy}, {each.sentence}" for each in found)
    for axis in sweep.axes:
        if axis.changed > 2 and axis.difference is not None:
            yield (
                f"{sweep.policy}, {axis.axis}: {_size(axis)}. With {axis.changed} things changed "
                "at once, that is not attributable to any."
            )
