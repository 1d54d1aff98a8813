"""Real-robot trials: what a study says of them, and what they add to a summary."""

from __future__ import annotations

from robotrial.core.records import Record


class RealSetup(Record):
    """The `real` key of a study."""


class RealResult(Record):
    """What one real-robot study adds to the usual results."""

    source: str
