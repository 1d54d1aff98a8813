import json

import numpy as np
import pytest
from running import invoke

import robotrial
from robotrial.envs import open_benchmark
from robotrial.store import read_evidence

SMALL = {"image_size": 33}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demonstrations") / "run"
    keys = {"env": "tabletop:open-drawer", "env_args": SMALL, "trials": 2, "max_steps": 70}
    robotrial.run(policies=["expert", "idle"], workers=1, video="none", out=folder, **keys)
    return folder


def test_an_exported_run_holds_what_the_simulator_showed_and_did(stored, tmp_path, opengl):
    invoke("export", stored, tmp_path / "data", "--format", "lerobot", "--policy", "expert")
    dataset = robotrial.open_dataset(tmp_path / "data")
    trials = read_evidence(stored).trials.filter(policy="expert")
    assert [episode.length for episode in dataset] == trials["steps"].to_list()
    assert dataset.spec == read_evidence(stored).protocol.spec
    episode = dataset[1]
    env = open_benchmark("tabletop", SMALL).build(episode.task)
    assert (
        env.reset(robotrial.Start(episode.start, episode.seed)).instruction == episode.instruction
    )
    errors = []
    for state, action, frame in zip(
        episode.state, episode.action, episode.frames("wrist", range(episode.length)), strict=True
    ):
        assert np.array_equal(env.state(), state)
        errors.append(np.abs(frame.astype(float) - env.render("wrist")).mean())
        env.step(action)
    assert max(errors) < 3
    stats = json.loads((tmp_path / "data/meta/stats.json").read_text())
    actions = np.concatenate([each.action for each in dataset])
    assert stats["action"]["q99"] == pytest.approx(np.quantile(actions, 0.99, axis=0))


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({}, "several policies: expert, idle"),
        ({"policy": "idle", "successes": True}, "idle has no successful trial"),
        ({"policy": "idle", "condition": "dark"}, "Unknown condition 'dark'"),
        ({"policy": "idle", "format": "table"}, "needs --format lerobot"),
    ],
)
def test_an_unclear_choice_of_trials_is_refused_and_leaves_nothing(stored, tmp_path, choice, cause):
    with pytest.raises(robotrial.InputError, match=cause):
        robotrial.export(stored, tmp_path / "data", **{"format": "lerobot"} | choice)
    assert not list(tmp_path.iterdir())


def test_a_dataset_is_never_written_over_other_files(stored):
    with pytest.raises(robotrial.InputError, match="already exists"):
        robotrial.export(stored, stored, format="lerobot", policy="idle")
