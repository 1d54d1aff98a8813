import numpy as np
import pytest
from scipy import stats

from robotrial.stats.resampling import ratio_interval


@pytest.mark.parametrize(("episodes", "least"), [(5, 0.92), (10, 0.92), (40, 0.93)])
def test_intervals_cover_the_truth_when_episodes_differ_and_errors_are_skewed(episodes, least):
    random, covered = np.random.default_rng(episodes), []
    for _ in range(500):
        lengths = random.integers(50, 250, episodes)
        low, high = ratio_interval(lengths * random.lognormal(0, 0.7, episodes), lengths)
        covered.append(low <= np.exp(0.7**2 / 2) <= high)
    assert least <= np.mean(covered) <= 0.99


def test_with_many_equal_episodes_it_is_students_interval():
    values = np.random.default_rng(0).normal(3, 1, 200)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert ratio_interval(7 * values, np.full(200, 7)) == pytest.approx(expected, abs=0.01)


def test_too_few_episodes_give_no_interval():
    assert ratio_interval([1, 2, 3, 4, 0], [1, 1, 1, 1, 0]) is None
