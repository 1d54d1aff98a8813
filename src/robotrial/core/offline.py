"""The results of layer 2: a policy's actions against recorded ones."""

from __future__ import annotations

from typing import ClassVar, Literal

from robotrial.core.dataset import DatasetRecord
from robotrial.core.layers import LayerResult
from robotrial.core.records import PolicyRecord, Record


class Figure(Record):
    """One number that sums up a policy's fit, and might be used to pick a checkpoint."""

    label: str
    value: float
    interval: tuple[float, float] | None = None
    better: Literal["lower", "higher"] = "lower"


class OfflineResult(LayerResult):
    """One policy on one dataset. Errors are in the dataset's units."""

    kind: ClassVar[str] = "offline"

    policy: str
    record: PolicyRecord
    dataset: DatasetRecord
    horizon: int
    mse: float
    by_dimension: tuple[float, ...]
    by_horizon: tuple[float, ...]
    baselines: dict[str, float]
    figures: dict[str, Figure]
    """Every summary figure, "mse" among them, under names that are the same for each policy."""
