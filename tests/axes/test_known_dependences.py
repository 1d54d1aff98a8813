"""One real sweep of the reference policies, whose dependences are known from how they were made."""

import pytest
from running import study

import robotrial
from robotrial.analysis import analyse
from robotrial.api.sources import ImportOptions, read_sources
from robotrial.envs.tabletop import benchmark as tabletop

POLICIES = ("reference:camera", "reference:state", "reference:shortcut")


@pytest.fixture(scope="module")
def run(tmp_path_factory, opengl):
    # Seven starts are the fewest that can decide three axes. The policies need under 45 steps.
    keys = {"env_args": {"image_size": 96, "state": "objects"}, "trials": 7, "max_steps": 48}
    axes = ["lighting=0.15", "camera_position=10", "instruction=swapped"]
    out = tmp_path_factory.mktemp("sweep")
    return study(out, *POLICIES, env=tabletop, tasks=["pick-place"], axes=axes, **keys)


def found(run, policy):
    sweep = next(each for each in run.summary.axes if each.policy == f"reference:{policy}")
    return {axis.axis: (axis.verdict, axis.difference) for axis in sweep.axes}, sweep.sentences


def test_light_and_camera_harm_the_camera_policy_and_not_the_state_policy(run):
    camera, state = found(run, "camera")[0], found(run, "state")[0]
    for axis in ("lighting", "camera_position"):
        assert (camera[axis][0], state[axis]) == ("worse", ("undecided", 0))


def test_the_policy_that_is_blind_to_language_is_exposed(run):
    assert "reference:shortcut shows no sign of using the" in found(run, "shortcut")[1][-1]
    assert "reference:camera uses the instruction" in found(run, "camera")[1][-1]


def test_an_exported_sweep_reads_back_the_same(run, tmp_path):
    robotrial.export(run.folder, tmp_path / "trials.csv")
    sources = read_sources([tmp_path / "trials.csv"], ImportOptions())
    assert analyse(sources).summary.axes == run.summary.axes
