"""How well a cheaper layer of evidence predicts a dearer one, across policies."""

from __future__ import annotations

from typing import Literal

from robotrial.core.records import Record


class Point(Record):
    """One policy on both measures."""

    policy: str
    predicted: float
    actual: float
    actual_interval: tuple[float, float] | None = None


class Agreement(Record):
    """One predictor of a success rate. Correlations are above 0 where it points the right way."""

    predictor: str
    """The name of an offline figure, or "simulation"."""
    label: str
    target: Literal["simulation", "real"]
    scope: str | None = None
    """The task or dataset, where there are several."""
    points: tuple[Point, ...]
    verdict: Literal["predicts", "misleads", "unclear", "too_few"]
    """From the interval of the rank correlation."""
    pearson: float | None
    pearson_interval: tuple[float, float] | None
    spearman: float | None
    spearman_interval: tuple[float, float] | None
    mmrv: float
    picked: str
    """The policy that looks best by the predictor."""
    best: str
    given_up: float
    """The best rate seen less the picked policy's. The best of many is flattered by luck."""
    given_up_shown: bool | None = None
    """Whether a test over all pairs tells those two apart. None without trials."""
    sentence: str


class Checkpoint(Record):
    """One point of a training run."""

    policy: str
    training_steps: float
    rate: float | None = None
    interval: tuple[float, float] | None = None
    mse: float | None = None
    mse_interval: tuple[float, float] | None = None


class Training(Record):
    """Checkpoints whose factors differ only in `training_steps`, in that order."""

    name: str
    checkpoints: tuple[Checkpoint, ...]
    unstable: tuple[str, ...] = ()
    """In words: where success fell, or error rose, by more than chance."""
