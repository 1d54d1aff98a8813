"""Plans, against the tests that they plan for."""

import csv

import numpy as np
import pytest
from scipy.stats import binom, multinomial

from robotrial import stats


@pytest.mark.parametrize("rate", [0, 0.5, 0.8, 1])
def test_the_trials_for_a_width_are_the_fewest(rate):
    n = stats.trials_for_width(rate, 0.1)
    widths = [np.ptp(stats.wilson(rate * trials, trials)) for trials in (n, n - 1)]
    assert widths[0] <= 0.1 < widths[1]


def test_unpaired_power_is_that_of_the_test():
    k = np.arange(16)
    wins = [[b < c and stats.unpaired_test(b, 15, c, 15).p_value <= 0.05 for c in k] for b in k]
    expected = binom.pmf(k, 15, 0.3) @ wins @ binom.pmf(k, 15, 0.8)
    assert stats.fixed_power(0.3, 0.8, 15) == pytest.approx(expected)
    assert stats.fixed_power(0.8, 0.3, 15) == pytest.approx(expected)


def test_paired_power_is_that_of_the_test():
    both = 0.5 * 0.8 + 0.25 * np.sqrt(0.25 * 0.16)
    cells = [(b, c, 40 - b - c) for c in range(41) for b in range(min(c, 41 - c))]
    found = [stats.mcnemar(b, c) <= 0.05 for b, c, _ in cells]
    expected = multinomial.pmf(cells, 40, [0.5 - both, 0.8 - both, 2 * both - 0.3]) @ found
    assert stats.fixed_power(0.5, 0.8, 40, correlation=0.25) == pytest.approx(expected)


@pytest.mark.parametrize(("trials", "correlation", "gain"), [(60, None, 0.24), (4000, 0, 0.03)])
def test_the_normal_limit_takes_over_smoothly(trials, correlation, gain):
    exact, limit = (
        stats.fixed_power(0.5, 0.5 + gain, n, correlation=correlation) for n in (trials, trials + 1)
    )
    assert limit == pytest.approx(exact, abs=0.025)


def test_opposite_policies_need_the_trials_that_make_a_sweep_significant():
    assert stats.trials_for_difference(0, 1, correlation=0) == 6  # 2 / 2^6 < 0.05
    assert stats.trials_for_difference(0, 1) == 3  # 2 / 4^3 < 0.05
    assert stats.sequential_plan(1, 0) == (6, 6, 1)
    assert stats.detectable_difference(0, 5, correlation=0) is None
    assert stats.detectable_difference(1, 1000) is None
    assert stats.sequential_detectable_difference(0.5, 1) is None


@pytest.mark.parametrize("correlation", [None, 0, 0.4])
def test_what_a_budget_detects_is_the_inverse_of_what_a_difference_needs(correlation):
    trials = stats.trials_for_difference(0.6, 0.72, correlation=correlation)
    gain = stats.detectable_difference(0.6, trials, correlation=correlation)
    assert gain == pytest.approx(0.12, abs=0.001)


@pytest.mark.parametrize(("candidate", "runs"), [(0.8, 1000), (0.59, 250)])
def test_a_sequential_plan_comes_true(candidate, runs):
    plan = stats.sequential_plan(0.5, candidate)
    generator, tests = np.random.default_rng(0), []
    for _ in range(runs):
        tests.append(test := stats.SequentialSignTest(plan.budget))
        for pair in (generator.random((plan.budget, 2)) < [0.5, candidate]).tolist():
            if test.update(*pair):
                break
    error = 1 / np.sqrt(runs)
    assert 0.8 <= plan.power < 0.83
    assert np.mean([t.decision == "better" for t in tests]) == pytest.approx(plan.power, abs=error)
    assert np.mean([t.pairs for t in tests]) == pytest.approx(plan.expected_trials, rel=1.5 * error)
    assert plan.expected_trials < stats.trials_for_difference(0.5, candidate, correlation=0)


@pytest.mark.parametrize(("rho", "target"), [(0, 1.02), (0.3, 0.82), (0.6, 0.55)])
def test_trials_against_the_best_published_peer(data, rho, target):
    rows = csv.reader((data / "reference/step_trials.csv").read_text().splitlines()[1:])
    ratios = [
        stats.sequential_performance(p0, p1, 200, correlation=r, two_sided=False)[1] / step
        for budget, p0, p1, r, step, _ in (map(float, row) for row in rows)
        if (budget, r) == (200, rho)
    ]
    assert np.mean(ratios) <= target
