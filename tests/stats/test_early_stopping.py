"""Sequential tests and the intervals that follow them."""

import copy
import functools
import itertools

import numpy as np
import pytest

from robotrial import stats

TESTS = [stats.SequentialSignTest, stats.BettingTest]


def feed(test, pairs):
    for baseline, candidate in pairs:
        if test.update(baseline, candidate):
            break
    return test


def endings(test, ties, chance=1.0):
    """Every way that a test can end under the null, with its chance."""
    if test.finished:
        yield test, chance
        return
    outcomes = [(1, 1)] if ties[test.pairs] else [(0, 1), (1, 0)]
    for outcome in outcomes:
        yield from endings(feed(copy.deepcopy(test), [outcome]), ties, chance / len(outcomes))


@pytest.mark.parametrize("kind", TESTS)
@pytest.mark.parametrize("two_sided", [False, True])
@pytest.mark.parametrize("ties", [[0] * 9, [0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 1, 1]])
def test_error_rate_and_p_value_over_every_possible_run(kind, two_sided, ties):
    ends = list(endings(kind(len(ties), alpha=0.1, two_sided=two_sided), ties))
    assert 0 < sum(chance for test, chance in ends if test.decision) <= 0.1
    assert all((test.p_value <= 0.1) == bool(test.decision) for test, _ in ends)
    for level in {test.p_value for test, _ in ends}:
        assert sum(chance for test, chance in ends if test.p_value <= level) <= level + 1e-12


def test_peeking_gives_false_wins_and_the_sequential_test_does_not(measured):
    runs = np.random.default_rng(0).random((1500, 200, 2)) < 0.5
    baseline, candidate = np.moveaxis(runs.cumsum(axis=1), -1, 0)
    n = np.arange(1, 201)
    pooled = (baseline + candidate) / (2 * n)
    significant = candidate - baseline > 1.645 * np.sqrt(2 * n * pooled * (1 - pooled))
    assert significant[:, -1].mean() < 0.065, "one look at the end is sound"
    peeking = measured("peeking from the tenth pair", significant[:, 9:].any(axis=1).mean())
    assert peeking == pytest.approx(0.28, abs=0.04)
    tests = [feed(stats.SequentialSignTest(200, two_sided=False), run) for run in runs.tolist()]
    assert 0.035 < np.mean([test.decision == "better" for test in tests]) < 0.062


def test_the_sign_test_spends_nearly_all_of_alpha_and_no_more(measured):
    size = stats.sequential_performance(0.5, 0.5, 200, two_sided=False).power
    assert 0.048 < measured("size", size) <= 0.05


def test_betting_holds_its_level_when_small_gains_hide_rare_collapses(measured):
    collapses = np.random.default_rng(1).random((1000, 100)) < 0.05
    runs = [[(0.95, 0.0 if lost else 1.0) for lost in run] for run in collapses]
    tests = [feed(stats.BettingTest(100, two_sided=False), run) for run in runs]
    assert measured("size", np.mean([test.decision is not None for test in tests])) <= 0.06


def test_progress_decides_where_no_trial_succeeds():
    generator = np.random.default_rng(2)
    stages = generator.binomial(3, [0.3, 0.6], (50, 200, 2)) / 4
    tests = [feed(stats.BettingTest(200), run) for run in stages.tolist()]
    assert {test.decision for test in tests} == {"better"}
    assert np.mean([test.pairs for test in tests]) < 40


@pytest.mark.parametrize("kind", TESTS)
def test_a_decision_is_mirrored_and_final(kind):
    better, worse = feed(kind(50), [(0, 1)] * 50), feed(kind(50), [(True, False)] * 50)
    assert (better.decision, worse.decision) == ("better", "worse")
    pairs, p_value = better.pairs, better.p_value
    assert (worse.pairs, worse.p_value) == (pairs, p_value)
    assert 6 <= pairs <= 9
    assert better.update(1, 0) == "better"
    assert (better.pairs, better.p_value) == (pairs, p_value)
    assert feed(kind(50, two_sided=False), [(1, 0)] * 50).decision is None


@pytest.mark.parametrize("kind", TESTS)
@pytest.mark.parametrize("budget", [1, 5])
def test_a_used_budget_cannot_be_extended(kind, budget):
    test = feed(kind(budget), [(0, 1)] * budget)
    assert test.finished
    assert test.decision is None
    with pytest.raises(ValueError, match="used up"):
        test.update(0, 1)


def test_the_sign_test_follows_a_long_run():
    even = itertools.islice(itertools.cycle([(0, 1), (1, 0)]), 30_000)
    test = feed(stats.SequentialSignTest(100_000), even)
    assert (test.decision, test.p_value) == (None, 1)
    feed(test, itertools.repeat((0, 1)))
    assert 2.2 < (test.pairs - 30_000) / np.sqrt(test.pairs) < 3


def test_bad_outcomes_are_refused():
    with pytest.raises(ValueError, match="BettingTest"):
        stats.SequentialSignTest(10).update(0.2, 0.5)
    with pytest.raises(ValueError, match="from 0 to 1"):
        stats.BettingTest(10).update(np.nan, 0.5)
    with pytest.raises(ValueError, match="whole number of pairs"):
        stats.BettingTest(0)


@pytest.mark.parametrize("rate", [0.02, 0.5, 0.9])
def test_a_rate_is_covered_at_every_look_at_once(measured, rate):
    def ever_misses(method):
        """The exact chance, for an adversary who stops at the first miss."""
        alive = np.ones(1)
        for n in range(1, 41):
            alive = np.convolve(alive, [1 - rate, rate])
            alive *= [low <= rate <= high for low, high in intervals(method, n)]
        return 1 - alive.sum()

    assert measured("sequence", ever_misses(stats.rate_sequence)) <= 0.05
    assert measured("Wilson", ever_misses(stats.wilson)) > 0.2


@functools.cache
def intervals(method, n):
    return [method(k, n) for k in range(n + 1)]


def test_a_difference_is_covered_after_an_early_stop(measured):
    runs = (np.random.default_rng(3).random((300, 100, 2)) < [0.5, 0.6]).astype(int)
    hits = 0
    for run in runs:
        pairs = feed(stats.SequentialSignTest(100), run.tolist()).pairs
        differences = np.diff(run[:pairs]).ravel()
        low, high = stats.paired_sequence((differences < 0).sum(), (differences > 0).sum(), pairs)
        hits += low <= 0.1 <= high
    assert measured("coverage", hits / 300) >= 0.95


def test_a_mean_is_covered_when_the_run_stops_at_its_luckiest():
    runs = np.random.default_rng(4).beta(0.4, 0.6, (2000, 300)) - 0.4
    n = np.arange(1, 301)
    stops = np.abs(runs.cumsum(axis=1) / np.sqrt(n)).argmax(axis=1) + 1
    seen = [run[:stop] for run, stop in zip(runs, stops, strict=True)]
    assert np.mean([stats.anytime_p_value(run, bounds=(-0.4, 0.6)) <= 0.05 for run in seen]) <= 0.05


@pytest.mark.parametrize("n", [30, 1000, 1_000_000])
def test_the_sequence_agrees_with_its_p_value_and_costs_about_twice_the_width(measured, n):
    values = np.random.default_rng(5).uniform(-0.8, 0.8, n) * 0.7 + 2 / np.sqrt(n)
    low, high = stats.mean_sequence(values, bounds=(-1, 1))
    assert low < values.mean() < high
    fixed = stats.bounded_mean(values, bounds=(-1, 1)).interval
    assert 1 < measured("width ratio", (high - low) / (fixed[1] - fixed[0])) < 2.3
    level = 1 - stats.anytime_p_value(values)
    assert stats.mean_sequence(values, bounds=(-1, 1), confidence=level)[0] == pytest.approx(
        0, abs=1e-6
    )


@pytest.mark.parametrize("n", [1, 5, 1_000_000])
def test_sequences_at_0_and_100_percent(n):
    low, high = stats.rate_sequence(0, n)
    assert low == 0
    assert stats.clopper_pearson(0, n)[1] < high <= min(1, 7 / n)
    assert stats.rate_sequence(n, n) == pytest.approx((1 - high, 1))
    assert stats.mean_sequence(np.zeros(n)) == pytest.approx((0, high))
    assert stats.paired_sequence(0, n, n)[1] == 1
    assert stats.anytime_p_value(np.zeros(n)) == 1
