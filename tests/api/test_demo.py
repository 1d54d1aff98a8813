"""The demo's parts. CI runs the whole of it from the built wheel."""

from importlib import import_module
from pathlib import Path

import pytest

import robotrial
from robotrial.api.study_file import assemble_study
from robotrial.rollout.plan import make_plan

demo = import_module("robotrial.api.demo")
STUDIES = Path(demo.__file__).with_name("demo_studies")


def seeds(study):
    return set(make_plan(study, ["pick-place"])["seed"])


def test_the_studies_share_the_recordings_scene_and_none_of_their_starts():
    trials, world = (assemble_study(STUDIES / name) for name in ("study.yaml", "world.yaml"))
    first, second = (
        assemble_study(demo._SCENE | keys, policy="expert") for keys in demo._RECORDINGS.values()
    )
    for study in (world, first):
        assert (study.env, study.env_args) == (trials.env, trials.env_args)
    assert seeds(world) == seeds(trials)
    assert len(seeds(trials) | seeds(first) | seeds(second)) == sum(
        study.starts for study in (trials, first, second)
    )
    named = [trials.dataset.dataset, trials.test_dataset.dataset]
    assert named == [f"data/{name}" for name in demo._RECORDINGS]


def test_installing_opengl_replaces_the_study_and_keeps_the_trials_apart(tmp_path):
    folders = set()
    for template in ("no-opengl.yaml", "study.yaml"):
        demo._write_studies(tmp_path, {"study.yaml": template})
        folders.add(assemble_study(tmp_path / "study.yaml").out)
    assert len(folders) == 2


@pytest.mark.parametrize(
    ("name", "message"), [("study.yaml", "has been edited"), ("notes.txt", "holds other files")]
)
def test_the_demo_leaves_a_users_files_alone(tmp_path, name, message):
    (tmp_path / name).write_text("env: pusht")
    with pytest.raises(robotrial.InputError, match=message):
        robotrial.demo(tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["env: pusht"]
