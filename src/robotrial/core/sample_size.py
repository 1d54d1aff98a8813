"""What `plan` returns. Rates are fractions, and trials are for each policy, over all tasks."""

from __future__ import annotations

from robotrial.core.records import Record


class Precision(Record):
    """How well this many trials pin down one rate."""

    trials: int
    width: float
    """From the low to the high end of the interval."""


class Design(Record):
    """One way to compare two policies, and what it can find."""

    trials: int
    """With early stopping, the budget."""
    difference: float | None
    """The true difference planned for. None if the trials can find none with the power asked."""
    power: float | None
    """The chance of finding that difference."""
    expected_trials: float | None = None
    """With early stopping: the mean number used at that difference."""


class SampleSize(Record):
    """The trials that a study needs, or what a given number can show."""

    rate: float
    correlation: float
    confidence: float
    precision: Precision | None = None
    paired: Design | None = None
    """Shared starts, as in a robotrial run."""
    unpaired: Design | None = None
    sequential: Design | None = None
    """Shared starts, stopping as soon as success decides the comparison."""
    sentences: tuple[str, ...]
    """The answer in plain words."""
