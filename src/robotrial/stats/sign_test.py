"""The exact sequential sign test: early stopping on success."""

from __future__ import annotations

import numpy as np

from robotrial.stats._sequential import SequentialTest

_SPENDING_POWER = 0.75
_NEGLIGIBLE = 1e-20


class Paths:
    """The distribution of the candidate's wins over the runs that have not stopped."""

    def __init__(self, win_chance: float) -> None:
        self._toss = np.array([1 - win_chance, win_chance])
        self._mass = np.ones(1)
        self._fewest = 0

    @property
    def most_wins(self) -> int:
        return self._fewest + self._mass.size - 1

    def toss(self) -> None:
        """Add a pair on which the policies disagreed."""
        if not self._mass.size:
            return
        self._mass = np.convolve(self._mass, self._toss)
        # Dropping the hopeless end keeps the width near the root of the pairs, not the pairs.
        while self._mass.size > 1 and self._mass[0] < _NEGLIGIBLE:
            self._mass = self._mass[1:]
            self._fewest += 1

    def chance_of_at_least(self, wins: int) -> float:
        return float(self._mass[max(0, wins - self._fewest) :].sum())

    def stop_above(self, wins: int) -> float:
        """Remove the runs with more wins than this, and return their chance."""
        if wins >= self.most_wins:
            return 0.0
        chance = self.chance_of_at_least(wins + 1)
        self._mass = self._mass[: max(0, wins + 1 - self._fewest)]
        return chance

    def stop_within(self, allowance: float) -> float:
        """Remove the runs with the most wins while their chance, returned, fits the allowance."""
        chance = 0.0
        while chance + (top := self._mass.item(-1)) <= allowance:
            chance += top
            self._mass = self._mass[:-1]
        return chance


class Boundary:
    """One side's stopping rule. It depends on which pairs were ties, never on who won."""

    def __init__(self, budget: int, alpha: float) -> None:
        self._budget, self._alpha = budget, alpha
        self._pairs = 0
        self.null = Paths(0.5)
        self.spent = 0.0

    def advance(self, tie: bool) -> int:
        """Add a pair, and return the most wins with which the test goes on."""
        self._pairs += 1
        if not tie:
            self.null.toss()
        allowed = self._alpha * (self._pairs / self._budget) ** _SPENDING_POWER
        self.spent += self.null.stop_within(allowed - self.spent)
        return self.null.most_wins


class SequentialSignTest(SequentialTest):
    """Stops a comparison of success once it is decided, spending alpha exactly over the budget.

    Under the null, each pair that only one policy solved is a fair coin. By pair t of N the test
    has spent at most alpha (t / N)^0.75 on false alarms.
    """

    def __init__(self, budget: int, *, alpha: float = 0.05, two_sided: bool = True) -> None:
        super().__init__(budget, alpha, two_sided)
        self._boundary = Boundary(budget, self._alpha_a_side)
        self._wins = self._losses = 0

    @property
    def p_value(self) -> float:
        """The null chance of a decision this early, or of ending the budget this far ahead.

        It is within alpha exactly when the test decided, and 1 while the test is still running.
        """
        if not self.finished:
            return 1.0
        chance = self._boundary.spent
        if self.decision is None:
            chance += self._boundary.null.chance_of_at_least(self._lead())
        return min(1.0, self._sides * chance)

    def _lead(self) -> int:
        return max(self._wins, self._losses) if self._sides == 2 else self._wins

    def _observe(self, difference: float) -> int:
        if difference not in (-1, 0, 1):
            raise ValueError("The sign test takes successes; for progress use BettingTest.")
        self._wins += difference > 0
        self._losses += difference < 0
        if self._lead() <= self._boundary.advance(tie=difference == 0):
            return 0
        return 1 if self._wins == self._lead() else -1
