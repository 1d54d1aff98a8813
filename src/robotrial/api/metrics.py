"""A summary as flat numbers, for experiment trackers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from robotrial.core.summary import Interval, Rate, Result, Summary
from robotrial.core.trial import NOMINAL

_Named = Iterator[tuple[str, float | None]]


def flat_metrics(summary: Summary, prefix: str, failures: Iterable[str] = ()) -> dict[str, float]:
    """Of a summary of one policy. What is unknown is left out, and never 0.

    Each class in `failures` is counted even where no trial fell into it, or its curve would
    stay at the last value that was logged.
    """
    named = {
        f"{prefix}/{name}": value
        for name, value in _figures(summary, sorted(failures))
        if value is not None and math.isfinite(value)
    }
    return {name: float(value) for name, value in named.items()}


def _figures(summary: Summary, failures: list[str]) -> _Named:
    for result in summary.results:
        if result.condition == NOMINAL.name:
            yield from _nominal(result, failures)
        else:
            yield from _rate(f"condition/{result.condition}/", result)
    for offline in summary.offline:
        for name, figure in offline.figures.items():
            yield from _estimate(f"offline/{name}", figure.value, figure.interval)
        yield "offline/frames", offline.frames


def _nominal(result: Result, failures: list[str]) -> _Named:
    yield from _rate("", result)
    yield from _estimate("progress", result.progress, result.progress_interval)
    if result.trials:
        yield "policy_errors", result.policy_errors
        yield "collisions", result.collisions
        yield "interventions", result.interventions
        for name, count in (dict.fromkeys(failures, 0) | result.failures).items():
            yield f"failures/{name}", count
    if latency := result.latency_ms:
        yield from (("latency_p50_ms", latency.p50), ("latency_p95_ms", latency.p95))
    for task in result.by_task if len(result.by_task) > 1 else ():
        yield from _rate(f"task/{task.task}/", task)


def _rate(group: str, rate: Rate) -> _Named:
    yield from _estimate(f"{group}success_rate", rate.rate, rate.interval)
    for name in ("successes", "trials", "unscored", "worst_case", "best_case"):
        yield f"{group}{name}", getattr(rate, name)


def _estimate(name: str, value: float | None, interval: Interval | None) -> _Named:
    yield name, value
    yield from zip((f"{name}_low", f"{name}_high"), interval or (), strict=False)
