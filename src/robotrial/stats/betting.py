"""A betting martingale: early stopping on progress."""

from __future__ import annotations

import math

from robotrial.stats._sequential import SequentialTest

# These set the power, never the error rate. They were tuned on simulated and tabletop scores.
_LARGEST_STAKE = 0.95
_PRIOR_SQUARE = 0.25
_TRUST_IN_TREND = 0.75
_HASTE = 1.1


class BettingTest(SequentialTest):
    """Stops a comparison of mean progress once it is decided.

    For each side a gambler stakes a share of its wealth on the next difference. If the policies'
    means are equal the game is fair, so by Ville's inequality the wealth ever grows 1 / alpha
    times with a chance of at most alpha, whatever the stakes and the shape of the scores.
    """

    def __init__(self, budget: int, *, alpha: float = 0.05, two_sided: bool = True) -> None:
        super().__init__(budget, alpha, two_sided)
        self._goal = -math.log(self._alpha_a_side)
        self._log_wealth = dict.fromkeys((1, -1)[: self._sides], 0.0)
        self._peak = 0.0
        self._sum = 0.0
        self._squares = _PRIOR_SQUARE

    @property
    def p_value(self) -> float:
        """From the greatest wealth so far, and so valid at any time."""
        return min(1.0, self._sides * math.exp(-self._peak))

    def _stake(self, side: int) -> float:
        """The stake that grows wealth fastest, or more if that would miss the goal in budget."""
        fastest = _TRUST_IN_TREND * side * self._sum / self._squares
        spread_left = self._squares / (self.pairs + 1) * (self.budget - self.pairs)
        in_time = _HASTE * math.sqrt(2 * (self._goal - self._log_wealth[side]) / spread_left)
        return min(_LARGEST_STAKE, max(fastest, in_time))

    def _observe(self, difference: float) -> int:
        for side in self._log_wealth:
            self._log_wealth[side] += math.log1p(self._stake(side) * side * difference)
            self._peak = max(self._peak, self._log_wealth[side])
            if self._peak >= self._goal:
                return side
        self._sum += difference
        self._squares += difference**2
        return 0
