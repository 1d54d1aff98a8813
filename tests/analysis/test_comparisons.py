import csv
from dataclasses import replace

import polars as pl
import pytest
from analysis.tables import codes, evidence, message, outcomes, pairs, run, sheet
from scipy.stats import binomtest

from robotrial.analysis import analyse
from robotrial.core.errors import InputError
from robotrial.core.records import Finding
from robotrial.core.trial import NOMINAL, Condition

CLEAR = pairs(both=30, baseline_only=2, candidate_only=15, neither=13)
KNOWN = {"a": {"identity": "1"}, "b": {"identity": "2"}}


def compared(*sources, **options):
    summary = analyse(sources, **options).summary
    return summary.comparisons[0], summary


def test_twelve_points_on_a_hundred_separate_trials_is_undecided():
    found, _ = compared(sheet({"a": outcomes(60, 100), "b": outcomes(72, 100)}))
    assert (found.design, found.verdict, found.trials_needed) == ("unpaired", "undecided", 244)
    assert (found.difference, found.relative_lift) == pytest.approx((0.12, 0.2))
    assert found.difference_interval == pytest.approx((-0.011188, 0.245626), abs=1e-6)
    assert found.relative_lift_interval == pytest.approx((-0.017636, 0.479449), abs=1e-6)
    assert found.p_value == pytest.approx(0.0768, abs=1e-4)
    assert "+12 points" in found.sentence
    assert "relative change of +20%" in found.sentence


def test_published_pairs_are_reproduced(data):
    with (data / "reference" / "expected_pairs.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 17
    for row in rows:
        total, solved, wins, losses = (
            int(row[k]) for k in ("pairs", "baseline_successes", "only_candidate", "only_baseline")
        )
        results = pairs(solved - losses, losses, wins, total - solved - wins)
        found, _ = compared(sheet(results, starts=True))
        assert (found.baseline_only, found.candidate_only) == (losses, wins)
        assert found.p_value == pytest.approx(float(row["mcnemar_exact_p"]), rel=1e-5)


def test_shared_starts_are_paired_and_their_disagreements_listed():
    analysis = analyse([run(CLEAR)])
    (found,) = analysis.summary.comparisons
    assert (found.design, found.verdict, analysis.summary.findings) == ("paired", "better", ())
    assert found.p_value == pytest.approx(binomtest(2, 17).pvalue)
    assert [d.winner for d in found.disagreements] == ["a"] * 2 + ["b"] * 15
    for one in found.disagreements:
        rows = analysis.trials[[one.baseline_row, one.candidate_row]]
        assert rows["start"].to_list() == [one.start] * 2
        assert rows.filter("success")["policy"].item() == one.winner


def test_the_baseline_is_the_argument_then_the_studys_then_the_first():
    assert compared(run(CLEAR))[0].baseline == "a"
    assert compared(run(CLEAR, baseline="b"))[0].verdict == "worse"
    assert compared(run(CLEAR, baseline="b"), baseline="a")[0].verdict == "better"
    with pytest.raises(InputError, match="Choices: a, b"):
        analyse([run(CLEAR)], baseline="c")


def test_an_environment_that_ignores_its_seed_is_not_paired():
    def anew(row):
        return {"fingerprint": f"{row['policy']}{row['seed']}"}

    apart = [run({name: CLEAR[name]}, name, edit=anew) for name in CLEAR]
    for sources in ([run(CLEAR, edit=anew)], apart):
        found, summary = compared(*sources)
        assert (found.design, codes(summary)) == ("unpaired", {"seed_ignored"})
    noted = Finding(code="environment_ignores_seed", severity="warning", message="It does.")
    assert compared(run(CLEAR, edit=anew, findings=(noted,)))[1].findings == (noted,)


@pytest.mark.parametrize(
    ("first_seed", "paired", "reason"),
    [
        (0, True, "same 60 starts"),
        (3, True, "leaves out 6"),
        (40, False, "only 20"),
        (60, False, "No"),
    ],
)
def test_two_runs_pair_as_far_as_their_starts_are_shared(first_seed, paired, reason):
    found, summary = compared(run({"a": CLEAR["a"]}), run({"b": CLEAR["b"]}, "new", first_seed))
    assert found.paired == paired
    assert reason in found.design_reason
    assert "seed_ignored" not in codes(summary)


def test_a_row_number_is_no_proof_of_a_shared_start():
    assert not compared(sheet(CLEAR))[0].paired
    assert compared(sheet(CLEAR, starts=True))[0].paired
    declared = sheet({"b": {"push": CLEAR["b"]}}, starts=True)
    assert not compared(run({"a": CLEAR["a"]}), declared)[0].paired


def test_one_lucky_start_repeated_is_not_a_win():
    results = {"a": [i % 5 < 3 for i in range(100)], "b": [i % 5 < 4 for i in range(100)]}
    assert compared(run(results))[0].verdict == "better"
    found, _ = compared(run(results, edit=lambda row: {"fingerprint": str(row["seed"] % 5)}))
    assert (found.design, found.verdict) == ("clustered", "undecided")
    assert found.difference == pytest.approx(0.2)


@pytest.mark.parametrize("status", ["unscored", "pending"])
@pytest.mark.parametrize(("missing", "verdict"), [(1, "better"), (8, "undecided")])
def test_a_verdict_must_survive_the_worst_case(status, missing, verdict):
    found, _ = compared(run({name: CLEAR[name] + [status] * missing for name in CLEAR}))
    assert (found.verdict, found.difference) == (verdict, pytest.approx(13 / 60))
    assert found.p_value == pytest.approx(binomtest(2 + missing, 17 + missing).pvalue)


def test_a_missing_trial_with_no_partner_still_counts_against_a_verdict():
    def unmatched(row):
        return {"fingerprint": f"odd{row['seed']}"} if row["status"] == "unscored" else {}

    results = {"a": CLEAR["a"] + [True] * 10, "b": CLEAR["b"] + ["unscored"] * 10}
    assert compared(run(results, edit=unmatched))[0].verdict == "undecided"


def test_holm_corrects_several_comparisons_and_letters_group_the_policies():
    near = pairs(both=30, baseline_only=2, candidate_only=10, neither=38)
    assert compared(run(near))[0].verdict == "better"
    summary = analyse([run(near | {"c": near["a"], "d": [True] * 80})]).summary
    assert [c.verdict for c in summary.comparisons] == ["undecided", "undecided", "better"]
    assert summary.comparisons[0].p_value == pytest.approx(2 * binomtest(2, 12).pvalue)
    assert "correction" in message(summary, "borderline")
    assert [result.group for result in summary.results] == ["b", "b", "b", "a"]
    assert summary.comparisons[1].trials_needed > 80


def test_letters_never_separate_two_policies_whose_verdict_is_undecided():
    # Verdicts are corrected over both conditions, and letters within each.
    near = pairs(both=30, baseline_only=2, candidate_only=10, neither=38) | {"c": [True] * 80}
    twice = {name: outcomes * 2 for name, outcomes in near.items()}
    source = run(twice, edit=lambda row: {"condition": "dim"} if row["seed"] >= 80 else {})
    summary = analyse([source]).summary
    assert summary.comparisons[0].verdict == "undecided"
    assert [result.group for result in summary.results[:3]] == ["b", "b", "a"]


def test_a_comparison_that_has_not_begun_stays_in_holms_family():
    near = pairs(both=30, baseline_only=2, candidate_only=10, neither=38)
    assert compared(run(near | {"c": ["pending"] * 80}))[0].verdict == "undecided"


def test_an_interval_that_disagrees_with_the_test_is_pointed_out():
    found, summary = compared(run(pairs(both=10, candidate_only=5, neither=5)))
    assert (found.verdict, found.difference_interval[0] > 0) == ("undecided", True)
    assert "follows the test" in message(summary, "borderline")


def test_an_easier_mix_of_tasks_is_exposed():
    a = {"easy": outcomes(18, 20), "hard": outcomes(30, 100)}
    b = {"easy": outcomes(80, 100), "hard": outcomes(4, 20)}
    found, summary = compared(sheet({"a": a, "b": b}), margin=0.02)
    assert (found.difference, found.task_weighted.difference) == pytest.approx((0.3, -0.1))
    assert {"unequal_task_mix", "tasks_disagree"} <= codes(summary)
    assert "other way" in found.sentence
    assert summary.gates[0].outcome == "undecided"
    assert compared(sheet({"a": a, "b": a}))[1].findings == ()


def test_a_task_that_got_worse_is_named():
    a = {"lift": outcomes(10, 100), "push": outcomes(90, 100)}
    b = {"lift": outcomes(90, 100), "push": outcomes(60, 100)}
    found, summary = compared(sheet({"a": a, "b": b}))
    assert [(t.task, t.verdict) for t in found.by_task] == [("lift", "better"), ("push", "worse")]
    assert "b is worse on push" in message(summary, "tasks_disagree")


def test_progress_and_time_can_differ_where_success_does_not():
    def details(row):
        quick = row["policy"] == "b"
        progress = 1 if row["success"] else 0.75 if quick else 0.25
        return {"progress": progress, "max_steps": 100, "success_step": 20 if quick else 60}

    found, _ = compared(run(pairs(both=20, neither=20), edit=details))
    assert found.verdict == "undecided"
    assert (found.progress.verdict, found.progress.difference) == ("better", pytest.approx(0.25))
    time = found.time_to_success
    assert (time.verdict, time.difference) == ("better", pytest.approx(-1))
    assert time.difference_interval[0] < -1 < time.difference_interval[1] < 0


@pytest.mark.parametrize("changes", [("clock",), ("scene",)])
def test_a_condition_is_paired_with_nominal_on_the_same_starts(changes):
    def as_condition(row):
        if row["policy"] == "a":
            return {}
        moved = {"fingerprint": f"moved{row['seed']}"} if "scene" in changes else {}
        return {"policy": "a", "condition": "harder", **moved}

    harder = Condition("harder", "delay", 100.0, "ms", changes)
    results = {"a": CLEAR["b"], "b": CLEAR["a"]}
    summary = analyse([run(results, edit=as_condition, conditions=(NOMINAL, harder))]).summary
    (effect,) = summary.effects
    assert (effect.axis, effect.level, effect.verdict) == ("delay", 100, "worse")
    assert effect.p_value == pytest.approx(binomtest(2, 17).pvalue)
    assert (summary.findings, summary.comparisons) == ((), ())


def test_runs_of_one_policy_are_pooled_and_reruns_count_once():
    first, second = run(CLEAR, policies=KNOWN), run(CLEAR, "more", 40, policies=KNOWN)
    analysis = analyse([first, second])
    result, (found,) = analysis.summary.results[0], analysis.summary.comparisons
    assert (result.policy, result.trials, result.distinct_starts) == ("a", 100, 100)
    assert analysis.trials.filter(status="skipped")["source"].to_list() == [1] * 40
    assert (result.interval_method, found.method[:7]) == ("confidence sequence", "anytime")
    assert "second look" in message(analysis.summary, "pooled_runs")


def test_a_rerun_fills_the_gaps_of_an_interrupted_run():
    broken = run({name: CLEAR[name][:10] + ["pending"] * 50 for name in CLEAR}, policies=KNOWN)
    summary = analyse([broken, run(CLEAR, "again", policies=KNOWN)]).summary
    assert (summary.complete, summary.results[0].trials) == (True, 60)


@pytest.mark.parametrize("identities", [(None, None), ("1", "2")])
def test_policies_that_only_share_a_name_are_kept_apart(identities):
    sources = [
        run({"pi": CLEAR[side]}, name, policies={"pi": {"identity": identity}})
        for side, name, identity in zip("ab", ("old", "new"), identities, strict=True)
    ]
    found, summary = compared(*sources)
    assert (found.baseline, found.candidate, found.paired) == ("pi (old)", "pi (new)", True)
    assert summary.sources[1].policies[0].name == "pi (new)"


def test_the_same_source_twice_is_refused():
    for source in (run(CLEAR), sheet(CLEAR)):
        with pytest.raises(InputError, match="twice"):
            analyse([source, source])
    namesakes = [sheet({"pi": [value]}, "eval_info.json") for value in (True, False)]
    assert compared(*namesakes)[0].candidate == "pi (eval_info.json #2)"


def test_the_order_of_rows_plays_no_part():
    source = run(CLEAR)
    shuffled = replace(source, trials=source.trials.sample(fraction=1, shuffle=True, seed=0))
    assert analyse([shuffled]).summary == analyse([source]).summary


def test_policies_are_compared_under_each_condition_that_both_have():
    rows = pl.DataFrame(
        {"policy": ["a", "b", "a", "b", "b"], "condition": ["dim", "dim", "lit", "lit", "odd"]}
    ).with_columns(success=True)
    summary = analyse([evidence("sheet", rows)], margin=0.1).summary
    assert [c.condition for c in summary.comparisons] == ["dim", "lit"]
    assert [gate.outcome for gate in summary.gates] == ["undecided"] * 3


@pytest.mark.parametrize("staged", [{"push"}, {"push", "reach"}])
def test_progress_on_some_tasks_does_not_pass_for_progress_on_all(staged):
    def edit(row):
        task = ("push", "reach")[row["seed"] % 2]
        return {"task": task, "progress": 0.5 + row["success"] / 2 if task in staged else None}

    found, summary = compared(run(CLEAR, edit=edit))
    partial = len(staged) == 1
    assert (found.progress is None, summary.results[0].progress is None) == (partial, partial)
    assert ("partial_progress" in codes(summary)) == partial
    assert summary.results[0].by_task[0].progress > 0.5


def test_simulated_and_real_trials_are_each_compared_within_their_layer():
    real = sheet({"b": CLEAR["b"], "a": CLEAR["a"]}, "lab", layer="real")
    summary = analyse([run(CLEAR), real], margin=0.1).summary
    pairs_compared = [(each.baseline, each.candidate) for each in summary.comparisons]
    assert pairs_compared == [("a (run)", "b (run)"), ("a (lab)", "b (lab)")]
    assert [gate.policy for gate in summary.gates] == ["b (run)", "b (lab)"]
    assert "not_comparable" not in codes(summary)
