"""`check` from end to end, and replay, on demonstrations that tabletop's expert gave."""

import json

import numpy as np
import pytest
from checks.planted import PATIENT, PUSHT, alarms, demonstrations, edited
from running import cli

import robotrial
from robotrial.checks.notes import Notes
from robotrial.checks.replay import check_replay
from robotrial.checks.stage import Stage
from robotrial.core.errors import InputError
from robotrial.envs import open_benchmark
from robotrial.transforms import build_mapping

SMALL = {"image_size": 32}


@pytest.fixture(scope="module")
def exported(tmp_path_factory, opengl):
    folder = tmp_path_factory.mktemp("tabletop")
    task = open_benchmark("tabletop", {}).tasks[0].name
    keys = {"env": "tabletop", "env_args": SMALL, "tasks": [task], "workers": 1, "video": "none"}
    robotrial.run(policy="expert", trials=3, out=folder / "run", progress=False, **keys)
    return robotrial.export(folder / "run", folder / "data", format="lerobot")


@pytest.fixture(scope="module")
def stage(opengl):
    opened = Stage("tabletop", SMALL, None)
    yield opened
    opened.close()


def replay(stage, data, mapping=()):
    notes = Notes("tabletop")
    check_replay(notes, stage, data, build_mapping(mapping, stage.spec), PATIENT, harmful=True)
    return notes.checked


def test_an_exported_run_matches_its_environment(exported, tmp_path):
    summary = robotrial.check(
        dataset=exported, policy="expert", env="tabletop", env_args=SMALL, out=tmp_path
    )
    _, expert, env = summary.checks
    assert [check.outcome for check in expert.checks] == ["skipped"]
    assert {check.outcome for check in env.checks} == {"pass"}
    assert env.checks[-1].evidence.startswith("3 of 3 replayed")
    assert summary.layers[0].present
    assert "Data and pipeline" in summary.report.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda e: {"action": np.vstack([e.action[:1], e.action[:-1]])}, "1 step earlier"),
        (lambda e: {"state": np.vstack([e.state[1:], e.state[-1:]])}, "1 step after"),
    ],
)
def test_states_and_actions_out_of_step(exported, stage, edit, said):
    found = alarms(replay(stage, edited(demonstrations(exported), edit)))
    assert said in found["replay_shifted"].message


def test_a_reversed_gripper_in_the_data_and_the_mapping_that_cures_it(exported, stage):
    data = edited(demonstrations(exported), lambda e: {"action": e.action * [1, 1, 1, 1, -1]})
    found = alarms(replay(stage, data))["replay_convention"]
    assert found.severity == "error"
    assert "gripper: {open: 1, closed: -1}" in found.message
    assert not alarms(replay(stage, data, [{"gripper": {"open": 1, "closed": -1}}]))


def test_a_replay_that_nothing_repairs_names_no_cause(exported, stage):
    data = edited(demonstrations(exported), lambda e: {"action": e.action * [0.5, 0.5, 0.5, 1, 1]})
    assert set(alarms(replay(stage, data))) == {"replay_diverges"}


def test_replay_says_what_it_needs(exported, stage):
    [check] = replay(stage, edited(demonstrations(exported), lambda _: {"seed": None})).checks
    assert check.outcome == "skipped"
    assert "restore(episode)" in check.evidence


def test_the_command_exits_1_on_an_error_and_shows_its_picture(data, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def swapped(seen):\n    return seen.state[[1, 0]]\n\nswapped.cameras = ()\n"
    )
    flags = ["--dataset", data / "datasets" / PUSHT, "--policy", "mine.py:swapped", "--quick"]
    done = cli("check", *flags, "--out", "out", "--json", cwd=tmp_path)
    summary = json.loads(done.stdout)
    assert (done.returncode, summary["findings"][0]["code"]) == (1, "action_order")
    of_data, of_policy = summary["checks"]
    assert "--env" in of_data["checks"][-1]["evidence"]
    [picture] = [check["picture"] for check in of_policy["checks"] if check["picture"]]
    assert f'checks/1/{picture}"' in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({}, "--dataset"),
        ({"dataset": "data", "tasks": ["lift"]}, "--env"),
    ],
)
def test_missing_inputs_are_named(keys, said):
    with pytest.raises(InputError, match=said):
        robotrial.check(**keys)
