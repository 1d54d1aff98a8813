import numpy as np
import pytest
from analysis.tables import codes, run

from robotrial.analysis import StopMonitor, analyse
from robotrial.core.environment import Start
from robotrial.core.records import Stopping
from robotrial.core.trial import NOMINAL, Trial


def stopped_at(progress, on="success", starts=None):
    """The starts that a runner would use, or None. Progress 1 is success, and None is unscored."""
    budget = len(progress["a"])
    monitor = StopMonitor(Stopping(on=on, baseline="a", budget=budget), list(progress))
    for index in range(budget):
        for policy, values in progress.items():
            trial = Trial(0, policy, "push", NOMINAL, Start(index, index))
            value = values[index]
            success = None if value is None else bool(value == 1)
            if monitor.add(trial, success, value, str(index % (starts or budget))):
                assert policy == list(progress)[-1]
                return index + 1
    return None


def stopped_run(progress, on="success", **options):
    budget = len(progress["a"])
    used = stopped_at(progress, on) or budget
    results = {
        policy: ["unscored" if v is None else v == 1 for v in values[:used]]
        + ["skipped"] * (budget - used)
        for policy, values in progress.items()
    }

    def edit(row):
        scored = row["status"] == "scored"
        return {"progress": float(progress[row["policy"]][row["seed"]]) if scored else None}

    source = run(results, edit=edit, stopping=Stopping(on=on, baseline="a", budget=budget))
    return analyse([source], **options).summary, used


def draw(seed, trials, **rates):
    generator = np.random.default_rng(seed)
    return {name: (generator.random(trials) < rate).tolist() for name, rate in rates.items()}


@pytest.mark.parametrize("seed", range(6))
def test_the_analysis_reaches_the_verdict_that_stopped_the_run(seed):
    summary, used = stopped_run(draw(seed, 150, a=0.5, b=0.85, c=0.1))
    assert [found.verdict for found in summary.comparisons] == ["better", "worse"]
    assert max(found.stopped_after for found in summary.comparisons) == used < 150
    assert all(found.p_value <= 0.05 for found in summary.comparisons)
    assert summary.complete


def test_another_baseline_turns_the_verdict_round():
    summary, used = stopped_run(draw(0, 100, a=0.3, b=0.9), baseline="b")
    assert (summary.comparisons[0].verdict, summary.comparisons[0].stopped_after) == ("worse", used)


def test_intervals_are_sequences_even_if_the_run_never_stopped():
    results = draw(1, 80, a=0.5, b=0.5)
    summary, used = stopped_run(results)
    fixed = analyse([run(results)]).summary
    assert (used, summary.comparisons[0].stopped_after) == (80, None)

    def intervals(s):
        result, found = s.results[0], s.comparisons[0]
        yield from (result.interval, result.by_task[0].interval, result.task_weighted.interval)
        yield from (found.difference_interval, found.relative_lift_interval)

    for (low, high), (fixed_low, fixed_high) in zip(
        intervals(summary), intervals(fixed), strict=True
    ):
        assert low < fixed_low < fixed_high < high


def test_progress_decides_where_nobody_succeeds():
    progress = {"a": [0.25] * 60, "b": [0.75] * 60}
    assert stopped_at(progress) is None
    summary, used = stopped_run(progress, on="progress")
    (found,) = summary.comparisons
    assert (found.progress.verdict, found.verdict) == ("better", "undecided")
    assert found.stopped_after == used < 20
    assert found.sentence.startswith("On progress, b is better than a")


def test_stopping_on_progress_that_is_not_measured_is_reported():
    stopping = Stopping(on="progress", baseline="a", budget=5)
    summary = analyse([run({"a": [False] * 5, "b": [True] * 5}, stopping=stopping)]).summary
    assert "no_progress" in codes(summary)


def test_more_candidates_need_more_evidence():
    two = {"a": [0] * 100, "b": [1] * 100}
    assert stopped_at(two) < stopped_at(two | {name: [1] * 100 for name in "cdef"})


def test_unscored_trials_help_neither_side():
    assert stopped_at({"a": [1] * 60, "b": [0] * 60})
    assert stopped_at({"a": [1] * 60, "b": [None] * 60}) is None
    assert stopped_at({"a": [None] * 60, "b": [1] * 60}) is None
    assert stopped_at({"a": [0, 1] * 30, "b": [1, None] * 30}) is None


def test_repeated_starts_do_not_stop_a_run():
    assert stopped_at({"a": [0] * 60, "b": [1] * 60}, starts=3) is None


def test_results_beyond_a_gap_or_the_budget_are_not_counted():
    stopping = Stopping(on="success", baseline="a", budget=30)
    for lead in (["pending"], [True] * 30):
        results = {"a": lead + [False] * 29, "b": lead + [True] * 29}
        (found,) = analyse([run(results, stopping=stopping)]).summary.comparisons
        assert found.verdict == "undecided"


def test_looking_after_every_trial_does_not_make_false_wins():
    from robotrial.stats import mcnemar

    naive = stopped = 0
    for seed in range(400):
        results = draw(seed, 150, a=0.5, b=0.5)
        gaps = np.subtract(results["b"], results["a"], dtype=int)
        looks = zip((gaps < 0).cumsum().tolist(), (gaps > 0).cumsum().tolist(), strict=True)
        naive += any(mcnemar(*look) < 0.05 for look in looks)
        stopped += stopped_at(results) is not None
    assert naive / 400 > 0.1
    assert stopped / 400 < 0.07
