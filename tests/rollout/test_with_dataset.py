import numpy as np
import pytest
from running import TOYS, study, toy

import robotrial

WALK = {"env": f"{TOYS}:Walk", "trials": 3, "seed": 1, "workers": 1, "video": "none"}


@pytest.fixture(scope="module")
def demos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("walk")
    study(folder / "run", trials=12)
    return robotrial.export(folder / "run", folder / "demos", format="lerobot")


def backwards(observation):
    return np.clip(10 * (observation.state[:2] - observation.state[2:]), -1, 1)


def test_a_study_with_a_dataset_reports_three_layers_and_resumes(demos, tmp_path):
    keys = {"policy": toy("toward"), "out": tmp_path / "run", **WALK}
    robotrial.run(**keys)
    robotrial.run(dataset=demos, **keys)
    summary = robotrial.run(dataset=demos, **keys)
    assert [layer.number for layer in summary.layers if layer.present] == [1, 2, 3]
    assert (summary.results[0].rate, summary.offline[0].mse) == (1, pytest.approx(0, abs=1e-9))
    assert not [finding for finding in summary.findings if finding.severity == "error"]
    assert len(list((tmp_path / "run/offline").iterdir())) == 1


def test_a_reversed_policy_stops_the_run_before_any_trial(demos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keys = {"policy": backwards, "dataset": demos, "out": tmp_path / "run", **WALK}
    with pytest.raises(robotrial.CheckFailed, match=r"(?s)No trial was run.*report\.html"):
        robotrial.run(**keys)
    assert not (tmp_path / "run").exists()
    summary = robotrial.run(despite_checks=True, **keys)
    assert (summary.results[0].rate, summary.findings[0].severity) == (0, "error")


def test_a_datasets_path_starts_from_the_study_file(demos, tmp_path):
    file = demos.parent / "study.yaml"
    file.write_text(f"env: {TOYS}:Walk\npolicy: {TOYS}:toward\ndataset: demos:train\n")
    assert robotrial.check(file, quick=True, out=tmp_path).checks[0].dataset.split == "train"


def test_the_checks_load_policies_elsewhere_and_survive_their_crash(demos, tmp_path):
    (tmp_path / "mine.py").write_text("import os\n\ndef dies(seen):\n    os.abort()\n")
    with pytest.raises(robotrial.InputError, match=r"checks before the run crashed \(Abort"):
        robotrial.run(policy=f"{tmp_path}/mine.py:dies", dataset=demos, **WALK)


def test_trials_are_reported_although_the_dataset_does_not_suit_the_policy(demos, tmp_path):
    narrow = {"dataset": demos, "state": "observation.state[0:3]", "action": "action[0]"}
    summary = robotrial.run(policy=toy("toward"), dataset=narrow, out=tmp_path / "run", **WALK)
    assert summary.results[0].rate == 1
    assert "not_scored_offline" in {finding.code for finding in summary.findings}
