"""Worked examples and published values."""

import csv
import json

import numpy as np
import pytest

from robotrial import stats


def close(expected):
    return pytest.approx(expected, abs=1e-6)


def test_one_rate():
    assert stats.standard_error(40, 50) == close(0.056569)
    assert stats.wald(40, 50) == close((0.689128, 0.910872))
    assert stats.wilson(40, 50) == close((0.669629, 0.887562))
    assert stats.clopper_pearson(40, 50) == close((0.662817, 0.899698))
    assert stats.wilson(16, 20) == close((0.583983, 0.919342))


def test_twelve_points_on_a_hundred_separate_starts_is_undecided():
    counts = 60, 100, 72, 100
    assert stats.newcombe(*counts) == close((-0.011188, 0.245626))
    lift = stats.unpaired_lift(*counts)
    assert lift.value == close(0.2)
    assert lift.interval == close((-0.017636, 0.479449))
    assert stats.unpaired_test(*counts) == (pytest.approx(0.0768, abs=5e-5), "Boschloo")
    assert stats.trials_for_difference(0.6, 0.72) == 244


def test_pooled_and_task_weighted_rates_differ():
    assert stats.wilson(100, 120) == close((0.756547, 0.889440))
    weighted = stats.task_weighted_rate([90, 10], [100, 20])
    assert weighted.value == close(0.7)
    assert weighted.interval == close((0.575366, 0.816837))


def test_p95_is_a_slow_call_and_not_a_blend():
    calls = [60] * 95 + [180] * 5
    assert stats.quantile(calls, 0.5) == 60
    assert stats.quantile(calls, 0.95) == 180
    assert stats.quantile([180, 60], 0.95, counts=[5, 95]) == 180
    assert np.ceil(stats.quantile(calls, 0.95) / 1000 * 30) == 6


def published_interval(method, counts, **level):
    """The published contrasts are first minus second, so the second is our baseline."""
    if len(counts) == 2:
        single = {"wilson": stats.wilson, "clopper-pearson": stats.clopper_pearson}
        return single[method](*counts, **level)
    both, first_only, second_only, _ = counts
    sides = (*counts[2:], *counts[:2])
    return {
        "newcombe-hybrid diff": lambda: stats.newcombe(*sides, **level),
        "miettinen-nurminen diff": lambda: stats.miettinen_nurminen(*sides, **level),
        "miettinen-nurminen ratio": lambda: ratio(stats.unpaired_lift(*sides, **level)),
        "koopman ratio": lambda: ratio(stats.unpaired_lift(*sides, method="koopman", **level)),
        "tango paired diff": lambda: stats.tango(second_only, first_only, sum(counts), **level),
        "tang paired ratio": lambda: ratio(
            stats.paired_lift(second_only, first_only, both, **level)
        ),
    }[method]()


def ratio(lift):
    return [1 + limit for limit in lift.interval]


def test_every_published_interval_to_its_last_digit(data):
    cases = json.loads((data / "reference/published_intervals.json").read_text())["cases"]
    assert len(cases) >= 20
    for case in cases:
        interval = published_interval(case["method"], case["input"], confidence=case["level"])
        for ours, theirs in zip(interval, case["reference"], strict=True):
            digits = len(str(theirs).partition(".")[2]) or 6
            assert round(ours, digits) == theirs, case


def test_every_real_paired_result(data):
    rows = list(csv.DictReader((data / "reference/expected_pairs.csv").read_text().splitlines()))
    assert len(rows) >= 17
    for row in rows:
        losses, wins, pairs = (
            int(row[key]) for key in ("only_baseline", "only_candidate", "pairs")
        )
        expected = pytest.approx(float(row["mcnemar_exact_p"]), rel=1e-5)
        assert stats.mcnemar(losses, wins) == expected
        differences = np.repeat([-1, 1, 0], [losses, wins, pairs - losses - wins])
        assert stats.paired_mean_difference(differences).p_value == expected
        low, high = stats.tango(losses, wins, pairs)
        assert (
            low < (int(row["candidate_successes"]) - int(row["baseline_successes"])) / pairs < high
        )
