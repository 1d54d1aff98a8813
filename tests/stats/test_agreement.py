import numpy as np
import pytest
import scipy.stats

from robotrial import stats


@pytest.mark.parametrize("seed", range(5))
def test_correlations_equal_scipys(seed):
    rng = np.random.default_rng(seed)
    one = rng.integers(0, 6, 12)
    other = one + rng.integers(0, 6, 12)
    expected = scipy.stats.pearsonr(one, other)
    assert stats.pearson(one, other).value == pytest.approx(expected.statistic)
    assert stats.pearson(one, other).interval == pytest.approx(expected.confidence_interval())
    assert stats.spearman(one, other).value == pytest.approx(scipy.stats.spearmanr(one, other)[0])


@pytest.mark.parametrize(("size", "rho"), [(5, 0), (6, 0), (8, 0), (8, 0.9), (20, 0.6)])
def test_the_rank_correlations_interval_covers(size, rho):
    rng = np.random.default_rng(size)
    truth = 6 / np.pi * np.arcsin(rho / 2)
    samples = rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], (1000, size))
    intervals = [stats.spearman(*sample.T).interval for sample in samples]
    assert np.mean([low <= truth <= high for low, high in intervals]) >= 0.935


def test_a_constant_has_no_correlation_and_four_pairs_no_interval():
    assert stats.pearson([1, 1, 1], [1, 2, 3]) is None
    assert stats.spearman([1, 2, 3, 4], [1, 2, 4, 3]).interval is None


def test_a_misordered_pair_costs_its_gap_in_the_actual_rates():
    assert stats.mmrv([0.9, 0.1], [0.50, 0.51]) == pytest.approx(0.8)
    assert stats.mmrv([0.9, 0.1], [0.51, 0.50]) == 0
