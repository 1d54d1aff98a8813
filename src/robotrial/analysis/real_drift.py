"""Whether success changes as a day goes on: light, warm motors, a tiring operator."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from robotrial.core.events import Take
from robotrial.core.real import Drift, Spell

_FEWEST_STARTS = 4
_MOST_SPELLS = 6
_SHUFFLES = 4999


def drift(trials: pl.DataFrame, takes: Sequence[Take]) -> Drift | None:
    """The unit is a start that every policy has had, so the mix of policies cannot pass for drift.

    Halves are taken within each day and task, for the same reason.
    """
    starts = timed_starts(trials, takes)
    if len(starts) < _FEWEST_STARTS:
        return None
    count = min(_MOST_SPELLS, len(starts) // 2)
    spells = (
        starts.group_by(spell=pl.int_range(pl.len()) * count // pl.len(), maintain_order=True)
        .agg(began=pl.col("at").first(), trials=pl.sum("len"), successes=pl.sum("success"))
        .drop("spell")
    )
    series = [part["rate"].to_numpy() for part in starts.partition_by("day", "task")]
    difference, p_value = _later_minus_earlier([each for each in series if len(each) > 1])
    return Drift(
        difference=difference,
        p_value=p_value,
        spells=tuple(Spell(**row) for row in spells.iter_rows(named=True)),
    )


def timed_starts(trials: pl.DataFrame, takes: Sequence[Take]) -> pl.DataFrame:
    """The starts that every policy has had, the earliest first."""
    began = {take.began.trial: take.began.at for take in takes if take.success is not None}
    times = pl.Series([began.get(trial) for trial in trials["trial"]], dtype=pl.String)
    return (
        trials.with_columns(at=times)
        .group_by("task", "start", maintain_order=True)
        .agg(
            pl.col("at").min(),
            pl.len(),
            pl.col("success").sum(),
            scored=pl.col("success").count(),
            numbers=pl.col("trial"),
        )
        .filter(pl.col("scored") == pl.col("len"))
        .sort("at", maintain_order=True)
        .with_columns(day=pl.col("at").str.head(10), rate=pl.col("success") / pl.col("len"))
    )


def _later_minus_earlier(series: Sequence[np.ndarray]) -> tuple[float | None, float | None]:
    """With a two-sided permutation test. The middle of an odd series is in neither half."""
    if not series:
        return None, None
    draw, seen, shuffled = np.random.default_rng(0), 0.0, np.zeros(_SHUFFLES)
    for rates in series:
        sides = np.sign(np.arange(len(rates)) - (len(rates) - 1) / 2)
        seen += float(rates @ sides)
        shuffled += draw.permuted(np.tile(rates, (_SHUFFLES, 1)), axis=1) @ sides
    as_large = int((np.abs(shuffled) >= abs(seen) - 1e-9).sum())
    return seen / sum(len(rates) // 2 for rates in series), (as_large + 1) / (_SHUFFLES + 1)
