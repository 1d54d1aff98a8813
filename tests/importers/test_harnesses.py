import copy
import json
import os

import pytest
from importers.tallies import findings, tally, total

from robotrial.core.errors import InputError
from robotrial.importers import is_sheet, read_results

BY_TASK = {
    "per_task": [
        {
            "task_group": "libero_goal",
            "task_id": task,
            "metrics": {"successes": [True, task == 0], "sum_rewards": [1.0, float("nan")]},
        }
        for task in (0, 1)
    ],
    "overall": {"pc_success": 75.0, "n_episodes": 4, "avg_sum_reward": float("nan")},
}
BY_EPISODE = {
    "per_episode": [{"success": True, "seed": 7}, {"success": False, "seed": None}],
    "aggregated": {"pc_success": 50.0},
}
LOG = """Task suite: libero_goal
Task: open the drawer
Starting episode 1...
Success: True
# episodes completed so far: 1
# successes: 1 (100.0%)
Task: open the drawer
Starting episode 2...
Success: False
# episodes completed so far: 2
# successes: 1 (50.0%)
"""


def test_lerobot_by_task_with_bare_nan(read):
    evidence = read(BY_TASK, "act_100k/eval_info.json")
    assert tally(evidence) == {"act_100k": (3, 4)}
    assert tally(evidence, "task") == {"libero_goal/0": (2, 2), "libero_goal/1": (1, 2)}
    assert evidence.trials["reward"].to_list() == [1.0, None, 1.0, None]
    assert evidence.protocol.success_rule == "any_step"
    assert evidence.findings == ()


def test_lerobot_by_episode_and_under_run_names(read):
    assert read(BY_EPISODE, "old.json").trials["seed"].to_list() == [7, None]
    nested = read({"a": BY_TASK, "b": BY_EPISODE, "note": 1}, "both.json")
    assert tally(nested) == {"a": (3, 4), "b": (1, 2)}


def test_lerobot_total_that_contradicts_its_episodes_is_a_warning(read):
    evidence = read(BY_EPISODE | {"aggregated": {"pc_success": 90}}, "old.json")
    assert "1/2" in findings(evidence)["total_mismatch"].message


def test_output_folder_is_read_if_it_holds_one_result(read, tmp_path):
    read(BY_TASK, "one/eval_info.json")
    assert not is_sheet(tmp_path / "one")
    assert tally(read_results(tmp_path / "one")) == tally(read_results(tmp_path)) == {"one": (3, 4)}
    read(BY_TASK, "two/eval_info.json")
    with pytest.raises(InputError, match="several results"):
        read_results(tmp_path)


@pytest.fixture
def aggregate(data):
    return json.loads((data / "results/harnesses/vla_eval_080_aggregate.json").read_text())


def test_vla_eval_slow_server_is_unscored_and_not_a_failure(read, aggregate):
    aggregate["tasks"][0]["episodes"][1] |= {
        "metrics": {"success": False},
        "failure_reason": "timeout",
        "failure_detail": "act took 30 s",
    }
    evidence = read(aggregate | {"mean_success": 0.75}, "B_aggregate.json")
    assert total(evidence) == (3, 3)
    assert evidence.trials.select("status", "error").row(1) == (
        "unscored",
        "timeout: act took 30 s",
    )
    assert list(findings(evidence)) == ["harness_errors"]


def test_vla_eval_partial_run_keeps_its_missing_episodes(read, aggregate):
    aggregate["config"]["episodes_per_task"] = 6
    evidence = read(aggregate | {"partial": True}, "B_aggregate.json")
    assert evidence.trials["status"].to_list() == ["scored"] * 4 + ["pending"] * 2
    assert list(findings(evidence)) == ["partial_results"]


def test_vla_eval_without_a_success_metric_is_not_zero_percent(read, aggregate):
    aggregate["tasks"][0]["episodes"][0]["metrics"] = {"completed_subtasks": 3}
    with pytest.raises(InputError, match="no `success` metric"):
        read(aggregate, "B_aggregate.json")


def inspect_log(epochs, **scene):
    return {
        "version": 1,
        "status": "success",
        "eval": {
            "task": "reach",
            "policy": "scripted",
            "embodiment": "arm",
            "embodiment_info": {"control_hz": 10.0, "is_simulated": False},
            "max_steps": 40,
            "policy_checkpoint": "step-9",
        },
        "samples": [{"scene_id": "s0", "status": "success", "epochs": epochs, **scene}],
    }


def test_inspect_robots_status_success_is_not_task_success(read):
    epochs = [{"success_at_end": 0.0, "episode_length": 40.0}, {"success_at_end": 1.0}]
    evidence = read(inspect_log(epochs, termination_reasons=["max_steps", "success"]), "a.json")
    assert tally(evidence) == {"scripted": (1, 2)}
    assert evidence.trials.select("steps", "end_reason", "max_steps").row(0) == (40, "timeout", 40)
    assert (evidence.layer, evidence.policies[0].checkpoint) == ("real", "step-9")
    assert evidence.findings == ()


def test_inspect_robots_errored_and_unjudged_trials_stay_in_the_table(read):
    log = inspect_log(
        [{"operator": 1.0}, {}, {"operator": 0.0}, {"operator": 0.0}],
        error="PolicyError: out of memory",
        operator_judgements=["yes", None, None, "no"],
    )
    evidence = read(log, "a.json")
    assert evidence.trials["status"].to_list() == ["scored", "unscored", "unscored", "scored"]
    assert evidence.trials["error"][1] == "PolicyError: out of memory"


@pytest.mark.parametrize(
    "text",
    [
        LOG,
        LOG.replace("\n", "\r\n"),
        LOG.replace("\n", "\nINFO:root:"),
        LOG.replace("\n", "\n2026-01-02 10:00:00,123 [INFO] "),
        LOG.replace("Success", "\x1b[32mSuccess"),
    ],
)
def test_openvla_log_as_forks_write_it(read, text):
    evidence = read(text, "run.log")
    assert tally(evidence, "task") == {"open the drawer": (1, 2)}
    assert evidence.findings == ()


@pytest.mark.parametrize("label", ["Caught exception", "Episode error"])
def test_openvla_exception_is_unscored_even_with_a_stale_success(read, label):
    evidence = read(LOG.replace("Success: True", f"{label}: no memory\nSuccess: True"), "run.txt")
    assert total(evidence) == (0, 1)
    assert evidence.trials.select("status", "error").row(0) == ("unscored", "no memory")


def test_openvla_log_cut_off_or_missing_episodes(read):
    cut = read(LOG + "Task: open the drawer\nStarting episode 3...\n", "run.txt")
    assert cut.trials["status"].to_list() == ["scored", "scored", "unscored"]
    tail = read(LOG[LOG.rindex("Task:") :], "run.txt")
    assert list(findings(tail)) == ["total_mismatch"]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ('{"per_task": [', "a.json", "not readable JSON"),
        ("[" * 100_000, "a.json", "recursion limit"),
        ({"name": "package"}, "a.json", "not LeRobot's"),
        ([1, 2], "a.json", "not LeRobot's"),
        ({"per_task": []}, "a.json", "no outcomes"),
        ({"per_episode": [{"success": 0.5}]}, "a.json", "per_episode.0.success"),
        (inspect_log([{"distance": 1.0}]), "a.json", "which scorer tells success: distance"),
        (inspect_log([{"success": 0.5}]), "a.json", "0 or 1"),
        (inspect_log([{}]), "a.json", "no outcomes"),
        (inspect_log([]) | {"version": 2}, "a.json", "at version"),
        ("Dear diary", "a.txt", "no outcomes"),
        ("Success: maybe", "a.txt", "'maybe'"),
        (b"\x89PNG\xff", "a.png", "not a kind of results file"),
        (b"\x89PNG\xff", "a.xlsx", "not a readable xlsx"),
        (b"\x89PNG\xff", "a.parquet", "not a readable Parquet"),
    ],
)
def test_unrelated_or_broken_file_gives_one_clear_error(read, content, name, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read(content, name)


def test_missing_oversized_and_wrongly_optioned_files(read, tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_results(tmp_path / "gone.csv")
    with pytest.raises(InputError, match=r"holds no eval_info\.json"):
        read_results(tmp_path)
    with pytest.raises(InputError, match="only to sheets"):
        read(BY_TASK, "a.json", success_values=["S"])
    os.truncate(tmp_path / "a.json", 251_000_000)
    with pytest.raises(InputError, match="the limit is 250 MB"):
        read_results(tmp_path / "a.json")


def places(node):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


def test_no_wrong_value_anywhere_in_a_log_gives_a_traceback(read, aggregate):
    for original in (BY_TASK, aggregate, inspect_log([{"success": 1, "episode_length": 3}])):
        document, refused = copy.deepcopy(original), 0
        for parent, key in list(places(document)):
            right = parent[key]
            for parent[key] in (None, "x", 10**400, float("nan"), [{}]):
                try:
                    read(document, "a.json")
                except InputError:
                    refused += 1
            parent[key] = right
        assert refused
