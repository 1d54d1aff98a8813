import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

from robotrial.analysis import selection
from robotrial.core.evidence import Evidence, trial_table
from robotrial.core.records import PolicyRecord


def run(success, **columns):
    table = trial_table(pl.DataFrame({"policy": "p", "success": success, **columns}))
    return Evidence("run", table, (PolicyRecord(name="p"),))


def test_the_best_of_ten_equal_checkpoints_scores_as_the_manual_says():
    counts = np.arange(21)
    exact = np.diff(binom.cdf(counts, 20, 0.5) ** 10, prepend=0) @ counts / 20
    outcomes = np.random.default_rng(0).random((25, 10, 20)) < 0.5
    best = [each[selection.best_step(dict(enumerate(map(run, each))))].mean() for each in outcomes]
    assert round(exact, 2) == 0.67
    assert np.mean(best) == pytest.approx(exact, abs=0.04)


def test_a_tie_goes_to_more_progress_and_then_to_the_later_step():
    def half(progress):
        return run([True, False], progress=[1.0, progress])

    assert selection.best_step({1: half(0.5), 2: half(0.5), 3: half(0.2)}) == 2


def test_a_start_that_selection_has_seen_is_left_out_under_every_condition():
    earlier = run([True, True], task=["a", "b"], fingerprint=["x", "y"])
    later = run(
        [True] * 4,
        task="a",
        start=["5", "5", "6", "6"],
        condition=["nominal", "moved"] * 2,
        fingerprint=["x", "x moved", "y", "y moved"],
    )
    assert selection.without_seen_starts(later, [earlier]).trials["start"].to_list() == ["6", "6"]
