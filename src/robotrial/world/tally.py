"""Running sums for each trial, and means whose intervals resample those trials."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtr, stdtrit

from robotrial import stats
from robotrial.core.probes import MEASURES, Mean, Score
from robotrial.core.spec import Array

FEWEST_TRIALS = 5
_RESAMPLES = 2000
_SUMS = ("model_sum", "model_count", "copying_sum", "copying_count")


class Sample(NamedTuple):
    """One frame, object or event. None where that side has nothing to measure."""

    measure: str
    model: float | None
    copying: float | None = None


class Tally:
    """Four numbers for each measure, horizon and trial, however many frames went into them."""

    def __init__(self) -> None:
        self._sums: dict[tuple[str, int], dict[int, Array]] = defaultdict(dict)

    def add(self, trial: int, horizon: int, samples: Iterable[Sample]) -> None:
        for measure, model, copying in samples:
            sums = self._sums[measure, horizon].setdefault(trial, np.zeros(4))
            sums += (model or 0, model is not None, copying or 0, copying is not None)

    def horizons(self, measure: str) -> list[int]:
        return sorted(horizon for name, horizon in self._sums if name == measure)

    def counts(self, measure: str) -> tuple[int, int]:
        """The trials that have it, and the model's samples in them."""
        rows = self._rows([measure], None)
        return len(rows), int(rows[:, 1].sum())

    def mean(self, *measures: str, share: bool = False) -> Mean | None:
        """Of the model's side, over all these measures and all horizons."""
        return mean_of(self._rows(measures, None)[:, :2], share=share)

    def value(self, measure: str) -> float:
        """The same, without an interval."""
        total, count = self._rows([measure], None)[:, :2].sum(axis=0)
        return float(total / count)

    def score(self, measure: str, horizon: int | None) -> Score:
        rows, kind = self._rows([measure], horizon), MEASURES[measure]
        share = kind.unit == "share"
        return Score(
            measure=measure,
            horizon=horizon,
            model=mean_of(rows[:, :2], share=share),
            copying=mean_of(rows[:, 2:], share=share),
            gain=_gain(rows, 1 if kind.better == "higher" else -1),
            trials=len(rows),
            count=int(rows[:, 1].sum()),
        )

    def table(self) -> pl.DataFrame:
        rows = [
            (measure, horizon, trial, *sums.tolist())
            for (measure, horizon), trials in self._sums.items()
            for trial, sums in trials.items()
        ]
        keys = {"measure": pl.String(), "horizon": pl.Int64(), "trial": pl.Int64()}
        return pl.DataFrame(rows, keys | dict.fromkeys(_SUMS, pl.Float64()), orient="row")

    def _rows(self, measures: Collection[str], horizon: int | None) -> Array:
        by_trial: dict[int, Array] = defaultdict(lambda: np.zeros(4))
        for (measure, steps), trials in self._sums.items():
            if measure in measures and horizon in (None, steps):
                for trial, sums in trials.items():
                    by_trial[trial] += sums
        return np.array(list(by_trial.values())).reshape(-1, 4)


def mean_of(rows: Array, *, share: bool = False) -> Mean | None:
    """From one (sum, count) for each trial."""
    rows = rows[rows[:, 1] > 0]
    if not len(rows):
        return None
    value = float(rows[:, 0].sum() / rows[:, 1].sum())
    if len(rows) < FEWEST_TRIALS:
        return Mean(value=value)
    if share:  # a bootstrap of shares that are all 0, or all 1, would claim certainty
        shares = np.clip(rows[:, 0] / rows[:, 1], 0, 1)
        return Mean(value=value, interval=stats.bounded_mean(shares, weights=rows[:, 1]).interval)
    sums = _resampled(rows)
    return Mean(value=value, interval=_interval(sums[:, 0] / sums[:, 1], len(rows)))


def _gain(rows: Array, sign: int) -> Mean | None:
    def gain(sums: Array) -> Array:
        return np.asarray(sign * (sums[:, 0] / sums[:, 1] - sums[:, 2] / sums[:, 3]))

    trials = int(min((rows[:, 1] > 0).sum(), (rows[:, 3] > 0).sum()))
    if not trials:
        return None
    interval = _interval(gain(_resampled(rows)), trials) if trials >= FEWEST_TRIALS else None
    return Mean(value=float(gain(rows.sum(axis=0, keepdims=True))[0]), interval=interval)


def _resampled(rows: Array) -> Array:
    """The Bayesian bootstrap, in which no trial's weight is 0, and so no denominator."""
    draw, sums = np.random.default_rng(0), np.zeros((_RESAMPLES, rows.shape[1]))
    for row in rows:
        sums += draw.standard_exponential((_RESAMPLES, 1)) * row
    return sums


def _interval(resampled: Array, trials: int) -> tuple[float, float]:
    """Percentiles, widened to the t interval's width: a plain bootstrap of few is too narrow."""
    reach = float(stdtrit(trials - 1, 0.975)) * math.sqrt((trials + 1) / (trials - 1))
    low, middle, high = np.quantile(resampled, (ndtr(-2.0), 0.5, ndtr(2.0)))
    return float(middle - (middle - low) * reach / 2), float(middle + (high - middle) * reach / 2)
