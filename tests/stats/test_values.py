"""Methods on arrays: bounded means, the sign-flip test, replicates and quantiles."""

import itertools

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from robotrial import stats

SHAPES = {
    "stages": ([0, 0.25, 0.5, 1], [0.1, 0.1, 0.2, 0.6]),
    "rare collapse": ([0.9, 0.92, 0], [0.5, 0.45, 0.05]),
    "rare success": ([0, 0.3, 1], [0.8, 0.17, 0.03]),
}


def share_covering(estimates, truth):
    return np.mean([low <= truth <= high for low, high in (e.interval for e in estimates)])


@pytest.mark.parametrize(("k", "n"), [(0, 1), (1, 1), (0, 5), (5, 5), (40, 50), (3, 1_000_000)])
def test_the_mean_of_successes_has_the_exact_interval(k, n):
    mean = stats.bounded_mean(np.arange(n) < k)
    assert mean.value == k / n
    assert mean.interval == pytest.approx(stats.clopper_pearson(k, n), abs=1e-9)


def test_the_mean_interval_matches_the_resampling_that_it_stands_for():
    generator = np.random.default_rng(0)
    values, weights = generator.beta(4, 1, 25), generator.choice([1, 3], 25)
    draws = generator.exponential(size=(40_000, 26)) * np.append(weights, 3)
    expected = [
        np.quantile(draws @ np.append(values, unseen) / draws.sum(axis=1), level)
        for unseen, level in ((0, 0.025), (1, 0.975))
    ]
    assert stats.bounded_mean(values, weights=weights).interval == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n", [5, 20, 100])
@pytest.mark.parametrize("weighted", [False, True])
def test_mean_coverage(measured, shape, n, weighted):
    levels, chances = SHAPES[shape]
    runs = np.random.default_rng(2).choice(levels, (500, n), p=chances)
    weights = np.where(np.arange(n) < n // 5, 4, 1) if weighted else None
    means = [stats.bounded_mean(run, weights=weights) for run in runs]
    assert measured("coverage", share_covering(means, np.dot(levels, chances))) >= 0.94


def test_the_mean_interval_is_near_the_t_interval_on_enough_starts():
    differences = np.random.default_rng(3).choice([-1, -0.5, 0, 0, 0, 0.5, 1], 200)
    low, high = stats.paired_mean_difference(differences).interval
    assert 1 < (high - low) / (2 * 1.972 * scipy.stats.sem(differences)) < 1.1


def test_weights_make_tasks_count_equally():
    differences = [1] * 2 + [-0.25] * 8
    assert stats.paired_mean_difference(differences).difference == 0
    weighted = stats.paired_mean_difference(differences, weights=[1 / 2] * 2 + [1 / 8] * 8)
    assert weighted.difference == pytest.approx(0.375)


@given(st.lists(st.tuples(st.integers(-5, 5), st.sampled_from([1, 2])), min_size=1, max_size=10))
def test_sign_flip_equals_counting_every_pattern(starts):
    fifths, weights = np.array(starts).T
    terms = fifths * weights
    sums = np.array(list(itertools.product([-1, 1], repeat=len(terms)))) @ terms
    expected = np.mean(np.abs(sums) >= abs(terms.sum()))
    assert stats.sign_flip_test(fifths / 5, weights=weights) == pytest.approx(expected)


@pytest.mark.parametrize("n", [12, 100, 500, 3000])
def test_sign_flip_holds_its_level_and_finds_a_shift(measured, n):
    runs = np.random.default_rng(4).uniform(-0.5, 0.5, (300, n))
    assert (
        0.02
        <= measured("size", np.mean([stats.sign_flip_test(run) <= 0.05 for run in runs]))
        <= 0.075
    )
    assert stats.sign_flip_test(runs[0] + 1.5 / np.sqrt(n)) < 0.01


def test_rounding_noise_is_not_a_difference():
    assert stats.sign_flip_test([0.1 + 0.2 - 0.3] * 50) == 1


def test_unpaired_means_with_unequal_shapes_and_sizes(measured):
    generator = np.random.default_rng(5)
    results = [
        stats.unpaired_mean_difference(generator.random(15) < 0.8, generator.beta(8, 2, 60))
        for _ in range(300)
    ]
    assert measured("coverage", share_covering(results, 0)) >= 0.95
    assert all((r.p_value < 0.05) != (r.interval[0] <= 0 <= r.interval[1]) for r in results)


def test_unpaired_means_near_welch_on_enough_starts():
    baseline, candidate = np.random.default_rng(6).uniform(0, 9, (2, 5000)) + np.array([[0], [0.2]])
    result = stats.unpaired_mean_difference(baseline, candidate, bounds=(0, 10))
    welch = scipy.stats.ttest_ind(candidate, baseline, equal_var=False)
    assert result.interval == pytest.approx(tuple(welch.confidence_interval()), abs=0.003)
    assert np.log(result.p_value) == pytest.approx(np.log(welch.pvalue), rel=0.1)


@pytest.mark.parametrize("n", [1, 5])
@pytest.mark.parametrize("value", [0, 0.5, 1])
def test_equal_values_leave_doubt(n, value):
    for result in (
        stats.paired_mean_difference([0] * n),
        stats.unpaired_mean_difference([value] * n, [value] * n),
    ):
        assert result.p_value == 1
        assert -1 <= result.interval[0] < -0.3 < 0.3 < result.interval[1] <= 1


def test_solving_only_the_easy_starts_is_not_faster():
    picky = stats.restricted_mean_time([10] * 5 + [None] * 15, 100)
    thorough = stats.restricted_mean_time([10] * 5 + [40] * 15, 100)
    assert (picky.value, thorough.value) == (77.5, 32.5)
    assert picky.interval[0] < 77.5 < picky.interval[1] <= 100
    assert stats.restricted_mean_time([np.nan, np.nan, 5], [10, 30, 30]).value == 15


def test_replicates_match_welch():
    baseline, candidate, trials = np.array([40, 55, 70]), np.array([60, 75, 95]), [100] * 3
    welch = scipy.stats.ttest_ind(candidate / 100, baseline / 100, equal_var=False)
    result = stats.replicate_difference(baseline, trials, candidate, trials)
    assert result.p_value == pytest.approx(welch.pvalue)
    assert result.interval == pytest.approx(tuple(welch.confidence_interval()))


@pytest.mark.parametrize("seeds", [(2, 2), (3, 3), (2, 8)])
def test_luck_in_training_is_not_credited_to_the_technique(measured, seeds):
    generator = np.random.default_rng(7)
    ours = pooled = 0
    for _ in range(400):
        first, second = (generator.binomial(500, generator.beta(14, 10, n)) for n in seeds)
        result = stats.replicate_difference(first, [500] * seeds[0], second, [500] * seeds[1])
        ours += result.p_value <= 0.05
        counts = first.sum(), 500 * seeds[0], second.sum(), 500 * seeds[1]
        pooled += stats.unpaired_test(*counts).p_value <= 0.05
    assert measured("replicates", ours / 400) <= 0.06
    assert measured("pooling the seeds", pooled / 400) > 0.5


def test_seeds_that_score_alike_by_chance_decide_nothing():
    assert stats.replicate_difference([4, 4], [5, 5], [5, 5], [5, 5]).p_value > 0.3


@given(st.dictionaries(st.integers(0, 500), st.integers(1, 40), min_size=1), st.floats(0, 1))
def test_quantiles_match_numpy(table, q):
    values, counts = list(table), list(table.values())
    expected = np.quantile(np.repeat(values, counts), q, method="higher")
    assert stats.quantile(values, q, counts=counts) == expected


@pytest.mark.parametrize(("n", "q"), [(72, 0.95), (500, 0.95), (6, 0.5), (101, 0.5)])
def test_quantile_intervals_match_scipy(n, q):
    values = np.random.default_rng(8).lognormal(size=n)
    expected = scipy.stats.quantile_test(values, p=q).confidence_interval()
    assert stats.quantile_interval(values, q) == tuple(expected)


def test_the_p95_interval_needs_72_calls():
    assert stats.quantile_interval([60], 0.95, counts=[71]) is None
    assert stats.quantile_interval([60, 90], 0.95, counts=[10**9, 1]) == (60, 60)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stats.bounded_mean([]), "one number or more"),
        (lambda: stats.bounded_mean([0.5, None]), "leave out the missing"),
        (lambda: stats.bounded_mean([50]), "within the bounds"),
        (lambda: stats.bounded_mean([1, 0], weights=[1]), "one positive weight"),
        (lambda: stats.restricted_mean_time([1, 2], [3, 4, 5]), "time limit"),
        (lambda: stats.replicate_difference([1], [2], [1, 1], [2, 2]), "two training seeds"),
        (lambda: stats.quantile([1], 95), "such as 0.95"),
        (lambda: stats.quantile([1], 0.5, counts=[0]), "not all 0"),
    ],
)
def test_bad_values_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
