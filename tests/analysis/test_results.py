from dataclasses import replace

import numpy as np
import pytest
from analysis.tables import PROTOCOL, codes, evidence, message, outcomes, pairs, run, sheet
from scipy.stats import binomtest

from robotrial.analysis import analyse
from robotrial.core.errors import InputError
from robotrial.core.evidence import TRIAL_COLUMNS
from robotrial.core.records import Finding, Provenance
from robotrial.core.summary import Summary


def only_result(source):
    (result,) = analyse([source]).summary.results
    return result


@pytest.mark.parametrize(
    ("successes", "trials", "interval"),
    [(40, 50, (0.669629, 0.887562)), (16, 20, (0.583983, 0.919342))],
)
def test_a_rate_has_its_count_and_wilson_interval(successes, trials, interval):
    result = only_result(sheet({"a": outcomes(successes, trials)}))
    assert (result.successes, result.trials, result.rate) == (successes, trials, 0.8)
    assert result.interval == pytest.approx(interval, abs=1e-6)


def test_pooled_and_task_weighted_rates_are_kept_apart():
    result = only_result(sheet({"a": {"easy": outcomes(90, 100), "hard": outcomes(10, 20)}}))
    assert (result.rate, *result.interval) == pytest.approx(
        (100 / 120, 0.756547, 0.88944), abs=1e-6
    )
    weighted = result.task_weighted
    assert (weighted.rate, *weighted.interval) == pytest.approx((0.7, 0.575366, 0.816837), abs=1e-6)
    assert [(task.task, task.rate) for task in result.by_task] == [("easy", 0.9), ("hard", 0.5)]


def test_latency_is_pooled_over_calls_and_keeps_its_slow_tail():
    tallies = [([60.0], [90], [900.0]), ([60.0, 180.0], [5, 5], []), ([], [], None)]
    rows = [
        {"policy": "a", "success": True, "latency_ms": ms, "latency_counts": n, "warmup_ms": warm}
        for ms, n, warm in tallies
    ]
    latency = only_result(evidence("run", rows, provenance=Provenance(workers=2))).latency_ms
    assert (latency.p50, latency.p95, latency.calls) == (60, 180, 100)
    assert (latency.warmup, latency.under_load) == (900, True)


def test_what_was_not_measured_is_none_and_not_zero():
    result = only_result(sheet({"a": outcomes(3, 5)}))
    unmeasured = "progress collisions interventions time_to_success latency_ms distinct_starts"
    assert {getattr(result, name) for name in unmeasured.split()} == {None}


def test_progress_funnel_failures_and_time():
    def details(row):
        i = row["seed"]
        return {
            "progress": [1, 1, 2 / 3, 1 / 3, None][i],
            "success_step": [20, 40, None, None, None][i],
            "failure": [None, None, "dropped", "dropped", "policy_error"][i],
            "end_reason": "policy_error" if i == 4 else "timeout",
            "max_steps": 100,
            "collisions": i,
        }

    source = run({"a": outcomes(2, 5)}, edit=details)
    result = only_result(source)
    assert result.progress == pytest.approx(3 / 5)
    assert [(s.stage, s.successes) for s in result.funnel] == [
        ("reach", 4),
        ("touch", 3),
        ("done", 2),
    ]
    assert (result.failures, result.collisions) == ({"dropped": 2, "policy_error": 1}, 10)
    assert result.by_task[0].funnel == result.funnel
    time = result.time_to_success
    assert (time.mean, time.unit) == (pytest.approx((20 + 40 + 300) / 5 / 20), "s")
    assert time.curve == ((0, 0), (1, 0.2), (2, 0.4), (5, 0.4))
    no_rate = replace(source, protocol=PROTOCOL.model_copy(update={"control_hz": None}))
    time = only_result(no_rate).time_to_success
    assert (time.mean, time.unit) == (pytest.approx(72), "steps")


def test_repeated_starts_widen_the_interval_and_are_named():
    results = {"a": [i % 5 < 4 for i in range(100)]}
    honest = analyse([run(results)]).summary
    assert honest.findings == ()
    assert honest.results[0].interval == pytest.approx(
        binomtest(80, 100).proportion_ci(method="wilson")
    )
    repeated = analyse([run(results, edit=lambda r: {"fingerprint": str(r["seed"] % 5)})]).summary
    assert "100 trials from 5 distinct starts" in message(repeated, "repeated_starts")
    assert repeated.results[0].distinct_starts == 5
    assert repeated.results[0].interval == pytest.approx(
        binomtest(4, 5).proportion_ci(method="wilson")
    )


def test_policy_errors_stay_in_the_denominator():
    def crash(row):
        error = "NaN action" if row["seed"] > 6 else "hung"
        return {} if row["success"] else {"end_reason": "policy_error", "error": error}

    summary = analyse([run({"a": outcomes(6, 10)}, edit=crash)]).summary
    assert (summary.complete, summary.results[0].rate) == (True, 0.6)
    assert summary.results[0].policy_errors == 4
    assert "NaN action" in message(summary, "policy_errors")


@pytest.mark.parametrize("status", ["unscored", "pending"])
def test_a_dead_rig_is_not_a_policy_failure(status):
    summary = analyse([run({"a": outcomes(6, 8) + [status] * 2})]).summary
    result = summary.results[0]
    assert (summary.complete, codes(summary)) == (False, {f"{status}_trials"})
    assert (result.trials, result.unscored, result.rate) == (8, 2, 0.75)
    assert (result.worst_case, result.best_case) == (0.6, 0.8)


def test_skipped_trials_are_simply_not_counted():
    summary = analyse([run({"a": outcomes(6, 8) + ["skipped"] * 2})]).summary
    result = summary.results[0]
    assert (summary.complete, summary.findings) == (True, ())
    assert (result.trials, result.unscored, result.worst_case) == (8, 0, None)


@pytest.mark.parametrize(("solved", "severity"), [(0, None), (2, "warning"), (10, "error")])
def test_success_at_reset_is_reported(solved, severity):
    source = run({"a": outcomes(10, 10)}, edit=lambda r: {"solved_at_start": r["seed"] < solved})
    summary = analyse([source], min_rate=0.5).summary
    assert [finding.severity for finding in summary.findings] == [severity] * bool(solved)
    assert ("8/8" in message(summary, "solved_at_start")) == (severity == "warning")
    assert summary.gates[0].outcome == ("undecided" if severity == "error" else "pass")


def test_privileged_policies_and_the_sources_own_findings_are_shown():
    own = Finding(code="totals_row", severity="warning", message="A totals row was left out.")
    source = run({"a": [True]}, policies={"a": {"privileged": True}}, findings=(own,))
    assert [f.code for f in analyse([source]).summary.findings] == [own.code, "privileged_policy"]


@pytest.mark.parametrize(("layer", "present"), [("simulation", [3]), ("real", [4]), (None, [])])
def test_only_a_known_layer_is_claimed(layer, present):
    layers = analyse([sheet({"a": [True]}, layer=layer)]).summary.layers
    assert [one.number for one in layers] == [1, 2, 3, 4]
    assert [one.number for one in layers if one.present] == present


def test_a_blank_sheet_has_no_outcomes():
    with pytest.raises(InputError, match="no outcomes"):
        analyse([sheet({"a": [None, None]})])


def test_a_run_that_has_not_begun_is_incomplete():
    source = run({"a": ["pending"] * 3, "b": ["pending"] * 3})
    summary = analyse([source], min_rate=0.5, margin=0.1).summary
    assert [result.rate for result in summary.results] == [None, None]
    assert {summary.comparisons[0].verdict, *(g.outcome for g in summary.gates)} == {"undecided"}


def test_progress_in_percent_is_refused():
    with pytest.raises(InputError, match="fraction"):
        analyse([run({"a": [False]}, edit=lambda _: {"progress": 50.0})])


def test_the_table_and_the_summary_can_be_stored():
    analysis = analyse([run(pairs(3, 1, 2)), sheet({"a": [True, False]})])
    trials = analysis.trials
    assert set(trials.columns) == {*TRIAL_COLUMNS, "row", "source"}
    assert np.array_equal(trials["row"], np.arange(14))
    assert trials.select("policy", "source").row(-1) == ("a (sheet)", 1)
    assert Summary.model_validate_json(analysis.summary.model_dump_json()) == analysis.summary
