"""What the two early-stopping tests have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Literal

from robotrial.stats._shared import check_probability

Decision = Literal["better", "worse"]


def check_budget(budget: int) -> None:
    if not (budget >= 1 and budget % 1 == 0):
        raise ValueError(f"The budget must be a whole number of pairs, 1 or more, not {budget}.")


class SequentialTest(ABC):
    """A comparison that may be looked at after every pair, within a budget fixed in advance.

    Feed it pairs in plan order, with the tasks interleaved at random. A two-sided test spends
    half of alpha on each side; a one-sided test only ever decides "better".
    """

    def __init__(self, budget: int, alpha: float, two_sided: bool) -> None:
        check_budget(budget)
        check_probability("alpha", alpha)
        self.budget = budget
        self.pairs = 0
        """The pairs counted so far."""
        self.decision: Decision | None = None
        """Of the candidate. None while undecided."""
        self._sides = 2 if two_sided else 1
        self._alpha_a_side = alpha / self._sides

    @property
    def finished(self) -> bool:
        """Whether the test has decided, or used its budget."""
        return self.decision is not None or self.pairs == self.budget

    @property
    @abstractmethod
    def p_value(self) -> float:
        """Valid after stopping, and within alpha exactly when the test has decided."""

    def update(self, baseline: float, candidate: float) -> Decision | None:
        """Count one shared start, from both outcomes (0 to 1), and return the decision so far.

        A decision is final: later pairs, such as those still running at the stop, change nothing.
        Pairs beyond the budget of an undecided test are refused, since that would be peeking.
        """
        if self.decision is not None:
            return self.decision
        if self.finished:
            raise ValueError(f"The budget of {self.budget} pairs is used up; start a new study.")
        if not (0 <= baseline <= 1 and 0 <= candidate <= 1):
            raise ValueError(f"Outcomes must lie from 0 to 1, not {baseline} and {candidate}.")
        direction = self._observe(float(candidate) - float(baseline))
        self.pairs += 1
        if direction:
            self.decision = "better" if direction > 0 else "worse"
        return self.decision

    @abstractmethod
    def _observe(self, difference: float) -> int:
        """Take in a pair. Return 1 or -1 to decide for or against the candidate, or else 0."""
