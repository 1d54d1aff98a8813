import csv

import polars as pl
import pytest
from importers.tallies import findings, tally, total

from robotrial.analysis import analyse
from robotrial.core.errors import InputError
from robotrial.importers import read_results

SO101 = {"columns": {"success": "code", "start": "dot+angle"}, "success_values": ["S"]}
PI0 = {"success": "baseline_success+cgvd_success", "start": "run+episode"}


@pytest.fixture
def results(data):
    return data / "results"


@pytest.mark.parametrize(
    ("stamp", "expected"),
    {
        "19_00_46": (2, 3),
        "19_06_56": (5, 5),
        "19_10_52": (4, 5),
        "19_30_00": (3, 4),
        "20_33_26": (1, 2),
    }.items(),
)
def test_openvla_logs(results, stamp, expected):
    (path,) = (results / "openvla_logs").glob(f"*{stamp}*")
    evidence = read_results(path)
    assert tally(evidence) == {path.stem: expected}
    assert evidence.trials["task"].n_unique() == expected[1]
    assert evidence.trials["start"].is_null().all()
    assert evidence.protocol.environment == "libero_spatial"
    assert evidence.findings == ()


@pytest.mark.parametrize("pattern", ["openvla_logs/*20_47_02*", "sheets/battery_blank_*"])
def test_empty_log_and_blank_template_have_no_outcomes(results, pattern):
    (path,) = results.glob(pattern)
    with pytest.raises(InputError, match="no outcomes"):
        read_results(path)


def test_battery_summary_is_one_result_without_its_overall_row(results):
    evidence = read_results(results / "sheets/battery_summary.csv")
    assert list(tally(evidence, "task").values()) == [(45, 50), (45, 50), (40, 50), (42, 50)]
    assert list(findings(evidence)) == ["totals_row"]
    (result,) = analyse([evidence]).summary.results
    assert (result.successes, result.trials) == (172, 200)


def test_so101_codes_need_the_options_that_the_messages_name(results):
    path = results / "sheets/so101_trials.csv"
    with pytest.raises(InputError, match="--column success=NAME"):
        read_results(path)
    with pytest.raises(InputError, match=r"Row 2 has 'S'.*--success-value S"):
        read_results(path, columns={"success": "code"})
    evidence = read_results(path, **SO101)
    assert tally(evidence) == {"ACT": (16, 18), "SmolVLA": (18, 18)}
    assert evidence.trials["failure"].drop_nulls().to_list() == ["A", "G"]


def test_vla_adapter_suites(results):
    trials = read_results(results / "vla_adapter_libero/episodes.csv").trials
    assert trials["task"].n_unique() == 40
    suites = trials.group_by("policy", suite=pl.col("task").str.extract(r"(\w+)/"))
    found = {(s, p): (won, n) for p, s, won, n in suites.agg(pl.sum("success"), pl.len()).rows()}
    published = {
        "Spatial": (489, 498),
        "Object": (496, 498),
        "Goal": (486, 491),
        "Long": (475, 482),
    }
    for suite, (base, pro) in published.items():
        assert (found[suite, "base"], found[suite, "pro"]) == ((base, 500), (pro, 500))


def test_lerobot_output(results):
    evidence = read_results(results / "harnesses/lerobot_071_eval_info.json")
    assert total(evidence) == (0, 5)
    assert evidence.trials["seed"].to_list() == [1000, 1001, 1002, 1003, 1004]
    assert evidence.trials["reward"].mean() == pytest.approx(13.65776)
    assert evidence.trials["start"].is_null().all()
    assert evidence.findings == ()


def test_vla_eval_output(results):
    evidence = read_results(results / "harnesses/vla_eval_080_aggregate.json")
    assert tally(evidence) == {"M": (4, 4)}
    assert evidence.trials["steps"].to_list() == [32] * 4
    assert (evidence.protocol.environment, evidence.protocol.control_hz) == ("B", None)
    assert evidence.findings == ()


def test_rows_of_a_sheet_with_a_column_per_policy_are_not_paired_until_declared(results):
    path = results / "pi0_simpler_paired/spoon_control_n4.csv"
    with pytest.raises(InputError, match=r"--column success=baseline_success\+cgvd_success"):
        read_results(path)
    evidence = read_results(path, columns={"success": PI0["success"]})
    (comparison,) = analyse([evidence]).summary.comparisons
    assert not comparison.paired
    own = evidence.trials.filter(policy="baseline_success")
    assert own["collisions"].to_list() == pl.read_csv(path)["baseline_collisions"].to_list()


def read_pairs(results, source, tmp_path):
    family, name = source.split("/")
    if family == "pi0":
        return read_results(results / f"pi0_simpler_paired/{name}.csv", columns=PI0), None
    if family == "so101":
        return read_results(results / "sheets/so101_trials.csv", **SO101), None
    header, *lines = (results / "vla_adapter_libero/episodes.csv").read_text().splitlines()
    suite = tmp_path / "suite.csv"
    suite.write_text("\n".join([header, *(line for line in lines if line.startswith(name))]))
    return read_results(suite, columns={"start": "episode_in_task"}), "base"


def test_every_reference_pairing_is_reproduced(data, results, tmp_path):
    rows = list(csv.DictReader((data / "reference/expected_pairs.csv").read_text().splitlines()))
    assert len(rows) == 17
    for row in rows:
        evidence, baseline = read_pairs(results, row["source"], tmp_path)
        summary = analyse([evidence], baseline=baseline).summary
        (comparison,) = summary.comparisons
        by_name = {result.policy: result for result in summary.results}
        assert comparison.design == "paired", row
        assert {
            "source": row["source"],
            "pairs": str(by_name[comparison.baseline].trials),
            "baseline_successes": str(by_name[comparison.baseline].successes),
            "candidate_successes": str(by_name[comparison.candidate].successes),
            "only_candidate": str(comparison.candidate_only),
            "only_baseline": str(comparison.baseline_only),
            "mcnemar_exact_p": f"{comparison.p_value:.6g}",
        } == row
