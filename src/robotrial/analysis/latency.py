"""Latency over all of an arm's calls, pooled from each trial's tally."""

from __future__ import annotations

import numpy as np
import polars as pl

from robotrial import stats
from robotrial.analysis.arms import Arm
from robotrial.core.summary import Latency

_TRIALS_AT_ONCE = 20_000  # keeps memory flat, however many calls there were


def pooled_latency(arm: Arm, trials: pl.DataFrame) -> Latency | None:
    rows = np.sort(arm.success.scored.rows)
    if not len(rows) or not trials["latency_ms"].count():
        return None
    timings = trials.select("latency_ms", "latency_counts", "warmup_ms")
    tallies, warmups = [], []
    for begin in range(0, len(rows), _TRIALS_AT_ONCE):
        part = timings[rows[begin : begin + _TRIALS_AT_ONCE]]
        tallies.append(_tally(part))
        warmups.append(part["warmup_ms"].list.max())
    tally = pl.concat(tallies)
    if tally.is_empty():
        return None
    values, counts = tally["latency_ms"].to_numpy(), tally["latency_counts"].to_numpy()
    workers = [source.provenance.workers for source in arm.entrant.sources]
    return Latency(
        p50=stats.quantile(values, 0.5, counts=counts),
        p95=stats.quantile(values, 0.95, counts=counts),
        calls=int(counts.sum()),
        warmup=pl.concat(warmups).to_frame().max().item(),
        under_load=None if None in workers else set(workers) != {1},
    )


def _tally(timings: pl.DataFrame) -> pl.DataFrame:
    timed = timings.filter(pl.col("latency_ms").list.len() > 0).drop("warmup_ms")
    calls = timed.explode("latency_ms", "latency_counts")
    return calls.group_by("latency_ms").agg(pl.col("latency_counts").sum())
