"""The curves of one world action model: by horizon, against latency, and by depth."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from robotrial.core.probes import MEASURES, Score, Setting, WorldResult
from robotrial.report.blocks import Plot, Series
from robotrial.report.breakdowns import stored, succeeded

_BY_HORIZON = ("moved_error", "state_moved_error", "moving_psnr", "state_error", "latent_error")
_MOST_OF_A_KIND = 2
_SWEEPS = {"future": "Action-only", "video_steps": "Video steps", "action_steps": "Action steps"}


def plots(result: WorldResult) -> list[Plot]:
    by_horizon = [_leading(plot, result, "quality") for plot in _by_horizon(result)]
    drift = [_leading(plot, result, "drift") for plot in _drift(result)]
    return [*by_horizon[:_MOST_OF_A_KIND], *drift[:_MOST_OF_A_KIND], *_against_latency(result)]


def _leading(plot: Plot, result: WorldResult, table: str) -> Plot:
    return replace(plot, series=[replace(each, link=stored(result, table)) for each in plot.series])


def _curve(name: str, scores: Sequence[Score], side: Literal["model", "copying"]) -> list[Series]:
    points = [(score.horizon or 0, mean) for score in scores if (mean := getattr(score, side))]
    # Depths that few trials reach have no interval, and would pass for the surest.
    points = [(steps, mean) for steps, mean in points if mean.interval] or points
    if not points:
        return []
    x, y = [steps for steps, _ in points], [mean.value for _, mean in points]
    if side == "copying":
        return [Series(name, x, y, style="reference" if len(x) > 1 else "points")]
    return [Series(name, x, y, [mean.interval for _, mean in points if mean.interval])]


def _plot(title: str, measure: str, series: Sequence[Series], caption: str) -> Plot:
    label, unit, better = MEASURES[measure]
    up = label if unit in ("share", "") else f"{label} ({unit})"
    caption = f"{better.capitalize()} is better. {caption}"
    return Plot(title, "Control steps ahead", up, series, caption, rates=unit == "share")


def _by_horizon(result: WorldResult) -> Iterator[Plot]:
    for measure in _BY_HORIZON:
        scores = [s for s in result.quality.scores if s.measure == measure and s.horizon]
        if len(scores) > 1:
            series = _curve(result.policy, scores, "model") + _curve("Copying", scores, "copying")
            caption = "Only as far as the predicted actions were executed."
            yield _plot(f"{MEASURES[measure].label}, by horizon", measure, series, caption)


def _drift(result: WorldResult) -> Iterator[Plot]:
    for curve in result.drift.curves:
        series = [
            *_curve("Fed its own predictions", curve.own_fed, "model"),
            *_curve("Fed real observations", curve.real_fed, "model"),
            *_curve("Copying the first frame", curve.real_fed, "copying"),
        ]
        caption = "All are scored on what changed since the first frame."
        yield _plot(f"Drift of {result.policy}", curve.measure, series, caption)


def _against_latency(result: WorldResult) -> Iterator[Plot]:
    def series(name: str, settings: Sequence[Setting]) -> Series:
        points = [
            (each.p50_ms, won.successes / won.trials, won.interval, succeeded(result, won))
            for each in sorted(settings, key=lambda each: each.p50_ms)
            if (won := each.success) and won.interval
        ]
        latencies, rates, intervals, links = zip(*points, strict=True) if points else [()] * 4
        return Series(name, latencies, rates, intervals, links=links)

    if len(settings := result.efficiency.settings) < 2:
        return
    lines = []
    for axis, name in _SWEEPS.items():
        if swept := [each for each in settings if each.axis == axis]:
            levels = ", ".join(str(each.level) for each in swept if each.level)
            through = swept if axis == "future" else [settings[0], *swept]
            lines.append(series(f"{name} {levels} and default" if levels else name, through))
    lines.append(series("Default", settings[:1]))
    caption = "Median latency of a call; bars are 95% intervals of success."
    title = f"Success of {result.policy} against latency"
    yield Plot(title, "Latency (ms)", "Success", [s for s in lines if s.x], caption, rates=True)
