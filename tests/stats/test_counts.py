"""Methods on counts: against SciPy, at the edges, and by summing over every possible result."""

import itertools
import math
import subprocess
import sys

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, multinomial

from robotrial import stats

RATES = np.linspace(0, 1, 201)


def covered(intervals, truth):
    low, high = np.moveaxis(np.asarray(intervals), -1, 0)
    return (low <= truth + 1e-12) & (truth - 1e-12 <= high)


def chances(n, rate):
    return binom.pmf(np.arange(n + 1), n, rate)


def coverage(method, n, rates=RATES):
    intervals = [method(k, n) for k in range(n + 1)]
    return np.array([chances(n, rate) @ covered(intervals, rate) for rate in rates])


@st.composite
def counts(draw):
    n = draw(st.sampled_from([1, 2, 5, 20, 333, 1_000_000]))
    return draw(st.sampled_from([0, n]) | st.integers(0, n)), n


@given(counts())
def test_single_rates_match_scipy(count):
    result = scipy.stats.binomtest(*count)
    assert stats.wilson(*count) == pytest.approx(tuple(result.proportion_ci(method="wilson")))
    assert stats.clopper_pearson(*count) == pytest.approx(tuple(result.proportion_ci()), abs=1e-9)


@pytest.mark.parametrize("n", [1, 5, 20, 100])
def test_single_rate_coverage(measured, n):
    assert measured("Clopper-Pearson, worst", coverage(stats.clopper_pearson, n).min()) >= 0.95
    assert measured("Wilson, mean", coverage(stats.wilson, n).mean()) >= 0.945
    assert measured("Wilson, worst", coverage(stats.wilson, n).min()) >= 0.79


def test_wald_covers_a_tenth_of_the_time_near_100_percent():
    assert coverage(stats.wald, 20, [0.995])[0] == pytest.approx(0.095, abs=0.005)


def test_a_gate_on_the_one_sided_limit_passes_a_borderline_policy_rarely():
    level = stats.one_sided(0.95)
    lows = np.array([stats.clopper_pearson(k, 50, confidence=level)[0] for k in range(51)])
    assert 0.04 < max(chances(50, rate) @ (lows > rate) for rate in RATES) <= 0.05
    assert lows[-1] == pytest.approx(0.05 ** (1 / 50))


@pytest.mark.parametrize("trials", [(5, 20), (1, 30), (40, 10)])
def test_task_weighted_coverage(measured, trials):
    grid = itertools.product(*(range(n + 1) for n in trials))
    intervals = [stats.task_weighted_rate(k, trials).interval for k in grid]
    found = []
    for rates in itertools.product([0, 0.03, 0.2, 0.5, 0.9, 0.99, 1], repeat=2):
        mass = np.outer(*map(chances, trials, rates)).ravel()
        found.append(mass @ covered(intervals, np.mean(rates)))
    assert measured("worst", min(found)) >= 0.95


def test_equal_tasks_give_the_pooled_interval():
    assert stats.task_weighted_rate([20, 3, 10], [20] * 3).interval == stats.wilson(33, 60)


@pytest.mark.parametrize(
    ("starts", "repeats", "rates", "likeness"),
    [
        (10, 5, [0.5], 0.3),
        (10, 50, [0.95], 0.3),
        (30, 5, [0.8], 0.8),
        (5, 10, [0.2, 0.6, 0.99], 0.5),
    ],
)
def test_repeated_starts_keep_coverage_where_ignoring_them_does_not(
    measured, starts, repeats, rates, likeness
):
    generator = np.random.default_rng(1)
    means, size = np.repeat(rates, starts), 1 / likeness - 1
    runs = generator.binomial(
        repeats, generator.beta(means * size, (1 - means) * size, (800, means.size))
    )
    trials = [repeats] * means.size
    ours = [stats.clustered_interval(k, trials, tasks=means) for k in runs]
    naive = [stats.wilson(k.sum(), sum(trials)) for k in runs]
    assert measured("clustered", covered(ours, means.mean()).mean()) >= 0.94
    assert measured("ignoring repeats", covered(naive, means.mean()).mean()) < 0.88


def test_clusters_at_the_edges():
    assert stats.effective_counts([30], [50]) == pytest.approx((0.6, 1))
    assert stats.clustered_interval([50] * 4, [50] * 4) == stats.wilson(4, 4)
    assert stats.clustered_interval([0] * 4, [50] * 4) == stats.wilson(0, 4)
    assert stats.clustered_interval([1, 0, 1, 1], [1] * 4) == stats.wilson(3, 4)
    assert stats.effective_counts([3, 9], [10, 10], tasks=["a", "b"])[1] == 2


def test_differences_between_tasks_are_not_taken_for_dependence():
    successes, trials = [1, 2, 3] * 10 + [7, 8, 9] * 10, [10] * 60
    within = stats.effective_counts(successes, trials, tasks=["hard"] * 30 + ["easy"] * 30)[1]
    assert within > 3 * stats.effective_counts(successes, trials)[1]


@pytest.mark.parametrize("table", [(0, 5, 5, 5), (3, 20, 9, 12), (19, 20, 1, 3), (0, 1, 1, 1)])
def test_boschloo_matches_scipy(table):
    k0, n0, k1, n1 = table
    expected = scipy.stats.boschloo_exact([[k0, k1], [n0 - k0, n1 - k1]], n=64).pvalue
    assert stats.unpaired_test(*table).p_value == pytest.approx(expected, rel=1e-3)


def test_large_tables_use_the_score_test_unless_a_cell_is_sparse():
    expected = scipy.stats.chi2_contingency([[600, 400], [650, 350]], correction=False).pvalue
    assert stats.unpaired_test(600, 1000, 650, 1000) == (pytest.approx(expected), "score")
    # One failure in five against 99% would be p = 0.00002 by the score test.
    exact = scipy.stats.fisher_exact([[4, 1], [990_000, 10_000]], alternative="less").pvalue
    assert stats.unpaired_test(990_000, 10**6, 4, 5) == (pytest.approx(2 * exact), "Fisher")


@pytest.mark.parametrize(("n0", "n1"), [(5, 5), (20, 20), (5, 30)])
def test_unpaired_error_rate_and_coverage(measured, n0, n1):
    tables = [(k0, n0, k1, n1) for k0 in range(n0 + 1) for k1 in range(n1 + 1)]
    rejects = np.array([stats.unpaired_test(*table).p_value <= 0.05 for table in tables])

    def mass(p0, p1):
        return np.outer(chances(n0, p0), chances(n1, p1)).ravel()

    assert 0.02 < measured("size", max(mass(p, p) @ rejects for p in RATES[::5])) <= 0.05
    truths = list(itertools.product([0.05, 0.25, 0.5, 0.7, 0.9, 1], repeat=2))
    for method in stats.newcombe, stats.miettinen_nurminen:
        intervals = [method(*table) for table in tables]
        rates = [mass(p0, p1) @ covered(intervals, p1 - p0) for p0, p1 in truths]
        assert measured(f"{method.__name__}, mean", np.mean(rates)) >= 0.945
        assert measured(f"{method.__name__}, worst", min(rates)) >= 0.9
    lifts = [lift_interval(stats.unpaired_lift(*table)) for table in tables]
    rates = [mass(p0, p1) @ covered(lifts, p1 / p0 - 1) for p0, p1 in truths]
    assert measured("lift, mean", np.mean(rates)) >= 0.945


def lift_interval(lift):
    return lift.interval if lift else (-1, math.inf)


@pytest.mark.parametrize("n", [5, 20])
def test_paired_error_rate_and_coverage(measured, n):
    cells = [(*c, n - sum(c)) for c in itertools.product(range(n + 1), repeat=3) if sum(c) <= n]
    rejects = np.array([stats.mcnemar(*cell[:2]) <= 0.05 for cell in cells])
    for share in 0.05, 0.25, 0.5:
        assert multinomial.pmf(cells, n, [share, share, 1 - 2 * share, 0]) @ rejects <= 0.05
    differences = [stats.tango(*cell[:2], n) for cell in cells]
    lifts = [lift_interval(stats.paired_lift(*cell[:3])) for cell in cells]
    for truth in [0.1, 0.2, 0.5, 0.2], [0, 0.1, 0.9, 0], [0.25] * 4, [0.02, 0.5, 0.2, 0.28]:
        loss, win, both, _ = truth
        mass = multinomial.pmf(cells, n, truth)
        assert measured("Tango", mass @ covered(differences, win - loss)) >= 0.91
        assert measured("Tang", mass @ covered(lifts, (both + win) / (both + loss) - 1)) >= 0.91


@given(counts(), counts())
def test_unpaired_results_hold_the_estimate_and_mirror(first, second):
    difference = second[0] / second[1] - first[0] / first[1]
    for method in stats.newcombe, stats.miettinen_nurminen:
        low, high = method(*first, *second)
        assert -1 <= low <= difference <= high <= 1
        assert low < high
        assert method(*second, *first) == pytest.approx((-high, -low), abs=1e-7)
    p_value = stats.unpaired_test(*first, *second).p_value
    assert 0 <= p_value <= 1
    assert stats.unpaired_test(*second, *first).p_value == pytest.approx(p_value)
    lift = stats.unpaired_lift(*first, *second)
    assert (lift is None) == (first[0] == 0)
    assert lift is None or -1 <= lift.interval[0] <= lift.value < lift.interval[1] < math.inf


@given(*[st.sampled_from([0, 1, 5, 1_000_000])] * 3)
def test_paired_results_hold_the_estimate_and_mirror(losses, wins, both):
    pairs = max(1, losses + wins + both)
    low, high = stats.tango(losses, wins, pairs)
    assert -1 <= low <= wins / pairs - losses / pairs <= high <= 1
    assert stats.tango(wins, losses, pairs) == pytest.approx((-high, -low), abs=1e-9)
    lift = stats.paired_lift(losses, wins, both)
    assert (lift is None) == (losses + both == 0)
    assert lift is None or -1 <= lift.interval[0] <= lift.value < lift.interval[1] < math.inf


def test_policies_that_never_disagree_may_still_differ():
    high = stats.wilson(0, 20)[1]
    assert stats.tango(0, 0, 20) == pytest.approx((-high, high))
    assert stats.mcnemar(0, 0) == 1


def test_counts_may_be_a_data_frame_s_unsigned_integers():
    counts = 610_000, 1_000_000, 600_000, 1_000_000
    for method in stats.miettinen_nurminen, stats.unpaired_lift, stats.unpaired_test:
        assert method(*np.uint32(counts)) == method(*counts)
    for method in stats.tango, stats.paired_lift, stats.paired_sequence:
        assert method(*np.uint32([9, 3, 30])) == method(9, 3, 30)


def test_holm():
    assert stats.holm([0.04, 0.005, 0.03, 0.01]) == pytest.approx([0.06, 0.02, 0.06, 0.03])
    assert stats.holm([0.9, 0.6]) == [1, 1]
    assert stats.holm([]) == []
    nulls = np.random.default_rng(0).random((3000, 10))
    assert np.mean([min(stats.holm(row)) <= 0.05 for row in nulls]) < 0.06


@given(st.sets(st.sampled_from(list(itertools.combinations("PQRSTU", 2)))))
def test_two_policies_share_a_letter_unless_they_differ(different):
    letters = stats.letter_groups(list("PQRSTU"), different)
    assert letters["P"].startswith("a")
    assert all(letters.values())
    for first, second in itertools.combinations("PQRSTU", 2):
        assert set(letters[first]).isdisjoint(letters[second]) == ((first, second) in different)


def test_more_groups_than_letters():
    names = [str(index) for index in range(60)]
    assert len(set(stats.letter_groups(names, itertools.combinations(names, 2)).values())) == 60


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stats.wilson(0, 0), "at least one trial"),
        (lambda: stats.wilson(6, 5), "between 0 and the 5 trials"),
        (lambda: stats.wilson(math.nan, 5), "between 0 and the 5 trials"),
        (lambda: stats.wilson(1, 5, confidence=95), "confidence must be a fraction"),
        (lambda: stats.one_sided(0.05), "between 0.5 and 1"),
        (lambda: stats.tango(4, 4, 5), "ties included"),
        (lambda: stats.mcnemar(-1, 4), "whole numbers"),
        (lambda: stats.task_weighted_rate([1], [2, 2]), "1 counts of successes but 2"),
        (lambda: stats.clustered_interval([1, 1], [2, 2], tasks=["a"]), "one task for each"),
        (lambda: stats.holm([0.1, math.nan]), "from 0 to 1"),
        (lambda: stats.letter_groups(["a"], [("a", "b")]), "not a pair"),
    ],
)
def test_bad_counts_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_slow_parts_of_scipy_are_not_imported():
    code = "import sys, robotrial.stats; print({'scipy.stats', 'scipy.optimize'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
