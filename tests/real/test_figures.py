"""Agreement and drift, against known values and their own error rates."""

import numpy as np
import polars as pl
import pytest

from robotrial.analysis.real_drift import drift
from robotrial.core.events import Began, Scored, Take
from robotrial.stats.raters import cohen_kappa, kappa_interval


def test_kappa_is_observed_agreement_beyond_chance():
    draw = np.random.default_rng(0)
    for _ in range(50):
        first, second = draw.random((2, 30)) < draw.uniform(0.2, 0.8, (2, 1))
        chance = first.mean() * second.mean() + (~first).mean() * (~second).mean()
        kappa, (low, high) = cohen_kappa(first, second), kappa_interval(first, second)
        assert kappa == pytest.approx(((first == second).mean() - chance) / (1 - chance))
        assert low <= kappa <= high


def test_kappa_is_unknown_without_variation_and_uncertain_with_few_verdicts():
    assert cohen_kappa([True] * 5, [True] * 5) is kappa_interval([True] * 5, [True] * 5) is None
    low, high = kappa_interval([True, False] * 3, [True, False] * 3)
    assert (low < 0.4, high) == (True, 1)


@pytest.mark.parametrize(
    ("trials", "rate", "kappa"), [(20, 0.5, 0.8), (40, 0.7, 0.6), (100, 0.3, 0.9)]
)
def test_the_interval_of_kappa_covers(trials, rate, kappa):
    draw, covered = np.random.default_rng(1), 0
    for _ in range(500):
        first, other = draw.random((2, trials)) < rate
        low, high = kappa_interval(first, np.where(draw.random(trials) < kappa, first, other))
        covered += low <= kappa <= high
    assert covered >= 0.92 * 500


def day_of(successes, tasks=None, days=None):
    """Two trials to a start, a minute apart."""
    count = len(successes)
    table = pl.DataFrame(
        {"trial": range(count), "start": np.arange(count) // 2, "success": successes}
    ).with_columns(task=pl.Series(tasks or ["cup"] * count))
    takes = []
    for trial, success in enumerate(successes):
        at = f"2027-01-0{days[trial] if days else 1}T{9 + trial // 60:02}:{trial % 60:02}:00+01:00"
        about = {"trial": trial, "attempt": 1, "at": at, "by": "first"}
        takes.append(Take(Began(**about), scores=[Scored(**about, completed=success)]))
    return drift(table, takes)


def test_a_rig_that_worsens_over_the_day_is_caught():
    found = day_of([True] * 18 + [False] * 22)
    assert (found.difference, found.p_value < 0.001) == (pytest.approx(-0.9), True)
    assert (found.spells[0].successes, found.spells[-1].successes) == (8, 0)


def test_other_tasks_other_days_and_hard_starts_do_not_pass_for_drift():
    falling = [True] * 20 + [False] * 20
    assert day_of(falling, tasks=["easy"] * 20 + ["hard"] * 20).difference == 0
    assert day_of(falling, days=[1] * 20 + [2] * 20).difference == 0
    draw = np.random.default_rng(2)
    days = [np.repeat(draw.random(20) < 0.5, 2).tolist() for _ in range(40)]
    assert sum(day_of(each).p_value < 0.05 for each in days) <= 4
