"""Success against time and against delay, as plots."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from robotrial.core.summary import Result, Summary
from robotrial.core.trial import NOMINAL
from robotrial.report.blocks import Plot, Series
from robotrial.report.links import scored
from robotrial.report.wording import under


def time_to_success(results: Sequence[Result]) -> list[Plot]:
    """The share of trials solved by each time under one condition: a plot for each unit."""
    units: dict[str, list[Series]] = {}
    for result in results:
        if (time := result.time_to_success) and time.curve:
            times, shares = zip(*time.curve, strict=True)
            link = scored(result.policy, result.condition)
            units.setdefault(time.unit, []).append(
                Series(result.policy, times, shares, (), "steps", link=link)
            )
    title = under("Trials solved, over time", results[0].condition)
    return [
        Plot(title, f"Time ({unit})", "Solved", each, rates=True) for unit, each in units.items()
    ]


def success_against_delay(summary: Summary) -> Plot | None:
    """Each policy's rate at every given delay, with nominal as no delay."""
    lines = list(_delay_lines(summary))
    caption = (
        "The world moves on while the policy thinks. Bars are 95% intervals, and 0 ms is the "
        "nominal condition. Policies are drawn slightly apart."
    )
    plot = Plot("Success against delay", "Inference delay (ms)", "Success", lines, caption, True)
    return plot if lines else None


def _delay_lines(summary: Summary) -> Iterator[Series]:
    results = {(result.policy, result.condition): result for result in summary.results}
    sweeps: dict[str, list[tuple[float, str]]] = {}
    for effect in summary.effects:
        # A measured delay has no one level to be drawn at.
        if effect.axis == "delay" and isinstance(effect.level, int | float):
            sweep = sweeps.setdefault(effect.policy, [(0.0, NOMINAL.name)])
            sweep.append((effect.level, effect.condition))
    for policy, sweep in sweeps.items():
        points = [
            (level, result.rate, result.interval, scored(policy, condition))
            for level, condition in sorted(sweep)
            if (result := results[policy, condition]).interval
        ]
        if points:
            levels, rates, intervals, links = zip(*points, strict=True)
            yield Series(policy, levels, rates, intervals, links=links)
