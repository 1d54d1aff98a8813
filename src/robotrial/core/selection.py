"""Choosing among checkpoints: the pick, and its score on starts that played no part in that."""

from __future__ import annotations

from pathlib import Path

from robotrial.core.records import Record
from robotrial.core.summary import Interval

SELECTION_STARTS = "selection_starts"
"""The code of the finding that marks a run whose starts serve to pick a checkpoint."""


class Score(Record):
    """One checkpoint's nominal successes on one set of starts."""

    step: int
    trials: int
    successes: int
    rate: float
    interval: Interval
    folder: Path


class Pick(Score):
    """The best on the selection starts. As the best of several, its rate is optimistic."""

    among: int
    checkpoint: Path | None
    """Where it was saved, if `evaluate` was told."""
    sentence: str


class Confirmation(Score):
    """The pick on fresh starts. This is the rate to publish."""

    selection: Pick
    left_out: int
    """Trials whose start turned out to be one of the selection's. They are not counted."""
    metrics: dict[str, float]
    sentence: str
