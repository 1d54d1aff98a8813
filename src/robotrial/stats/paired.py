"""Two policies on shared starts. `baseline_only` counts the starts that one side alone solved."""

from __future__ import annotations

import scipy

from robotrial.stats._score import difference_interval, larger_root, lift_estimate
from robotrial.stats._shared import Estimate, Interval


def check_pairs(baseline_only: int, candidate_only: int, pairs: int) -> None:
    _check_cells(baseline_only, candidate_only)
    if not pairs >= max(1, baseline_only + candidate_only):
        raise ValueError(
            f"pairs counts every shared start, ties included, so it cannot be {pairs} with "
            f"{baseline_only + candidate_only} disagreements."
        )


def _check_cells(*counts: int) -> None:
    if not all(count >= 0 and count % 1 == 0 for count in counts):
        raise ValueError(f"Counts of pairs must be whole numbers, 0 or more, not {counts}.")


def mcnemar(baseline_only: int, candidate_only: int) -> float:
    """The exact two-sided p-value that the two policies have the same success rate."""
    _check_cells(baseline_only, candidate_only)
    fewer, more = sorted((baseline_only, candidate_only))
    return 1.0 if more - fewer <= 1 else 2 * float(scipy.special.betainc(more, fewer + 1, 0.5))


def tango(
    baseline_only: int, candidate_only: int, pairs: int, *, confidence: float = 0.95
) -> Interval:
    """Tango's score interval for the candidate's rate minus the baseline's."""
    check_pairs(baseline_only, candidate_only, pairs)
    losses, wins = baseline_only / pairs, candidate_only / pairs

    def score(difference: float) -> tuple[float, float]:
        fitted_losses = larger_root(
            2,
            (2 - wins + losses) * difference - wins - losses,
            -losses * difference * (1 - difference),
        )
        variance = (2 * fitted_losses + difference * (1 - difference)) / pairs
        return wins - losses - difference, variance

    return difference_interval(score, wins - losses, confidence)


def paired_lift(
    baseline_only: int, candidate_only: int, both: int, *, confidence: float = 0.95
) -> Estimate | None:
    """Relative lift (0.2 is +20%) with Tang's interval. None if the baseline never succeeded.

    `both` counts the starts that both solved; those that neither solved say nothing of a ratio.
    """
    _check_cells(baseline_only, candidate_only, both)
    baseline, candidate = float(both + baseline_only), float(both + candidate_only)
    either = baseline + candidate_only
    if not baseline:
        return None

    def score(ratio: float) -> tuple[float, float]:
        fitted_losses = larger_root(
            1 + ratio,
            baseline * ratio**2 - candidate - 2 * baseline_only,
            baseline_only * (1 - ratio) * either,
        )
        return candidate - ratio * baseline, (1 + ratio) * fitted_losses + either * (ratio - 1)

    return lift_estimate(score, candidate / baseline, confidence)
