"""Offline results as plots: error by step, actions against recorded ones, and imagined futures."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import polars as pl

from robotrial.core.offline import BASELINES, OfflineResult
from robotrial.report.blocks import Plot, Series
from robotrial.report.breakdowns import stored

_MOST_DIMENSIONS = 8
_MOST_POLICIES = 4
_MOST_POINTS = 600


def by_horizon(results: Sequence[OfflineResult]) -> Iterator[Plot]:
    first = results[0]
    if len(first.by_horizon) < 2:
        return
    series = [
        Series(each.policy, _steps(each.by_horizon), each.by_horizon, link=stored(each, "episodes"))
        for each in results
    ]
    name = "copy_state" if "copy_state" in first.baselines_by_horizon else "mean"
    if bar := first.baselines_by_horizon.get(name):
        series.append(Series(BASELINES[name], _steps(bar), bar, style="reference"))
    caption = "Step 1 is the first action of a chunk. Steps past an episode's end are not scored."
    yield Plot("Error along the chunk", "Step of the chunk", "MSE", series, caption)


def futures(results: Sequence[OfflineResult]) -> Iterator[Plot]:
    """A plot for each model, since latents and frame sizes are its own."""
    for result in results[:_MOST_POLICIES]:
        for name in ("moving_video_mse", "latent_mse"):
            if imagined := result.imagined.get(name):
                known = zip(imagined.offsets, imagined.predicted, imagined.copied, strict=True)
                offsets, ours, theirs = zip(*(p for p in known if p[1] is not None), strict=True)
                series = [
                    Series(result.policy, offsets, ours, link=stored(result, "episodes")),
                    Series("copying the last frame", offsets, theirs, style="reference"),
                ]
                yield Plot(imagined.label, "Steps ahead", "MSE", series)


def actions(results: Sequence[OfflineResult]) -> Iterator[Plot]:
    """One episode, drawn at random before any error was known, in its worst dimensions."""
    tables = {
        each.policy: pl.read_parquet(file, glob=False)
        for each in results[:_MOST_POLICIES]
        if each.folder and (file := each.folder / "actions.parquet").is_file()
    }
    tables = {policy: table for policy, table in tables.items() if len(table)}
    if not tables:
        return
    episode, dimensions = next(iter(tables.values()))["episode"][0], results[0].dimensions
    worst = sorted(range(len(dimensions)), key=lambda at: -(dimensions[at].normalised_mse or 0))
    for index in sorted(worst[:_MOST_DIMENSIONS]):
        traces = {
            policy: trace.gather_every(1 + len(trace) // _MOST_POINTS)
            for policy, table in tables.items()
            if len(trace := table.filter(episode=episode, dimension=index))
        }
        fullest = max(traces.values(), key=len)
        series = [
            Series("recorded", list(fullest["step"]), list(fullest["recorded"]), style="reference"),
            *(
                Series(policy, list(trace["step"]), list(trace["predicted"]), style="line")
                for policy, trace in traces.items()
            ),
        ]
        yield Plot(f"{dimensions[index].name}, in episode {episode}", "Step", "Action", series)


def _steps(values: Sequence[float]) -> range:
    return range(1, len(values) + 1)
