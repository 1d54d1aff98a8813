"""`check` from end to end, and replay, on demonstrations that tabletop's expert gave."""

import json
from dataclasses import replace

import numpy as np
import pytest
import yaml
from checks.planted import PUSHT, alarms, demonstrations, edited
from running import invoke

import robotrial
from robotrial.checks.live import Sides, check_live
from robotrial.checks.notes import Notes
from robotrial.checks.replay import check_replay
from robotrial.checks.sample import QUICK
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
    check_replay(notes, stage, data, build_mapping(mapping, stage.spec), QUICK, harmful=True)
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
    done = invoke("check", *flags, "--out", "out", "--json", cwd=tmp_path)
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


def test_a_study_needs_only_a_dataset_and_says_where_the_results_go(data, tmp_path):
    file = tmp_path / "study.yaml"
    file.write_text(f"dataset: {data / 'datasets/robosuite_hdf5'}\nout: checked\n")
    summary = robotrial.check(file)
    assert summary.report == tmp_path / "checked/report.html"
    assert [result.dataset.episodes for result in summary.checks] == [5, 1]
    found = alarms(summary)
    assert set(found) == {"other_dataset", "out_of_bounds"}
    assert all("wipe/panda/demo.hdf5" in each.message for each in found.values())


def test_the_robot_of_a_real_study_is_never_opened(data, tmp_path):
    opened = []
    study = {"env": lambda: opened.append(True), "real": {"tasks": {"cup": "Lift the cup"}}}
    keys = {"dataset": data / "datasets" / PUSHT, "policy": lambda seen: seen.state}
    summary = robotrial.check(study, quick=True, out=tmp_path, **keys)
    assert "policy_copies_state" in alarms(summary)
    summary = robotrial.run(study, out=tmp_path / "run", despite_checks=True, **keys)
    assert [layer.number for layer in summary.layers if layer.present] == [1, 2]
    assert not opened


def test_a_policy_that_needs_the_objects_is_told_how_to_get_them(data, tmp_path):
    def sees_block(seen):
        return seen.state[[0, 1]] + 0 * seen.state[4]

    keys = {"policy": sees_block, "quick": True, "out": tmp_path}
    found = alarms(robotrial.check(dataset=data / "datasets" / PUSHT, **keys))
    [advice] = [each.message for each in found.values() if "write in a study" in each.message]
    study = yaml.safe_load(advice.split("`")[-2])
    assert "policy_copies_state" in alarms(robotrial.check(study, **keys))


def test_a_camera_that_has_moved_is_seen_on_the_same_starts(exported, stage):
    data = demonstrations(exported)
    live = stage.look(data, QUICK)

    def judged(shift):
        moved = [
            replace(each, images={"front": np.roll(each.images["front"], shift, axis=1)})
            for each in live.observations
        ]
        notes, plain = Notes("tabletop"), build_mapping((), stage.spec)
        check_live(notes, Sides(replace(live, observations=moved), plain, data, plain), ["front"])
        return set(alarms(notes.checked))

    assert (judged(0), judged(6)) == (set(), {"image_unlike_dataset"})
