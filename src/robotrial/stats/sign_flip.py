"""The sign-flip permutation test, with no random draws."""

from __future__ import annotations

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from robotrial.stats._shared import as_values, as_weights
from robotrial.stats.paired import mcnemar

# Each has many divisors, so halves, thirds and quarters of the largest difference stay exact.
_GRIDS = (25_200, 2520, 120, 12)
_MOST_ADDITIONS = 4_000_000
_NOISE = 1e-12


def sign_flip_test(differences: ArrayLike, *, weights: ArrayLike | None = None) -> float:
    """The two-sided p-value that each start's difference was as likely to have the other sign.

    The differences' sizes are put on a grid and all sign patterns are counted. Sizes say nothing
    of signs under the null, so the rounding leaves the test exact. From about 800 non-zero
    differences of unequal size it uses the normal limit.
    """
    values = as_values("differences", differences)
    terms = (values * as_weights(weights, values.size))[np.abs(values) > _NOISE]
    if not terms.size:
        return 1.0
    positive, sizes = terms > 0, np.abs(terms) / np.abs(terms).max()
    if sizes.min() > 1 - 1e-9:
        return mcnemar(int((~positive).sum()), int(positive.sum()))
    for grid in _GRIDS:
        steps = np.maximum(1, np.rint(sizes * grid)).astype(np.int64)
        steps //= np.gcd.reduce(steps)
        if steps.size * int(steps.sum()) <= _MOST_ADDITIONS:
            smaller_side = int(min(steps[positive].sum(), steps[~positive].sum()))
            return min(1.0, 2 * _chance_of_at_most(smaller_side, steps))
    # Less one step of the lattice that the sum may lie on: the continuity correction.
    excess = abs(sizes[positive].sum() - sizes[~positive].sum()) - sizes.min()
    return min(1.0, 2 * float(scipy.special.ndtr(-excess / np.linalg.norm(sizes))))


def _chance_of_at_most(total: int, steps: NDArray[np.int64]) -> float:
    """That a sum is `total` or less, if each step joins it on the toss of a coin."""
    mass = np.zeros(total + 1)
    mass[0] = 1.0
    for step in steps.tolist():
        mass[step:] += mass[:-step]
        mass /= 2
    return float(mass.sum())
