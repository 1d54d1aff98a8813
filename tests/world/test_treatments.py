"""Treatments of the future as conditions of an ordinary run."""

import numpy as np
import pytest
from running import study
from world import wams

import robotrial
from robotrial import InputError

LEVELS = "future=action-only,own,donor,masked,shuffled,true"


def named(name):
    return {"policy": f"{wams.__file__}:{name}", "name": name}


def run_on(out, *policies, **keys):
    return study(out, *policies, env=wams.Carry, **{"trials": 2, **keys})


def actions(run, policy, condition):
    trials = run.trials.filter(policy=policy, condition=condition)["trial"]
    return np.concatenate([run.steps(trial).executed for trial in trials])


@pytest.fixture(scope="module")
def treated(tmp_path_factory):
    """In the worker, in the caller's process, and with memory and a history."""
    policies = named("Planner"), {"policy": wams.Planner(), "name": "live"}, named("Watcher")
    out = tmp_path_factory.mktemp("treated") / "run"
    return run_on(out, *policies, axes=[LEVELS, "video_steps=1"], max_steps=24)


@pytest.mark.parametrize("policy", ["Planner", "live", "Watcher"])
def test_a_models_own_future_reproduces_the_nominal_trials_exactly(treated, policy):
    nominal = actions(treated, policy, "nominal")
    np.testing.assert_array_equal(actions(treated, policy, "future own"), nominal)
    assert treated.trials["error"].null_count() == len(treated.trials)


def test_every_treatment_is_the_same_wherever_the_model_lives(treated):
    for condition in treated.trials["condition"].unique():
        for other in ("live", "Watcher"):
            expected = actions(treated, "Planner", condition)
            np.testing.assert_array_equal(actions(treated, other, condition), expected)


def test_each_treatment_does_what_its_name_says(treated):
    def first(condition):
        return actions(treated, "Planner", condition)[: wams.CHUNK]

    nominal, shuffled = first("nominal"), first("future shuffled")
    assert not first("future action-only").any()
    assert not first("future masked").any()
    assert sorted(map(tuple, shuffled)) == sorted(map(tuple, nominal))
    assert (shuffled != nominal).any(axis=1).all()
    assert np.abs(first("video_steps 1")).mean() < np.abs(nominal).mean() / 2
    # The latent is the hand's moves, so the true future gives back the model's own actions…
    true, whole = (actions(treated, "Planner", name) for name in ("future true", "nominal"))
    np.testing.assert_allclose(true, whole, atol=1e-9)
    # …and a donor's gives real, purposeful moves of another episode.
    assert np.abs(first("future donor") - nominal).max() > 0.2
    assert np.linalg.norm(first("future donor"), axis=1).mean() > 0.5


def test_a_shared_copy_in_its_own_process_is_treated_alike(tmp_path, treated):
    keys = {"axes": ["future=donor,true"], "workers": 2, "copies": 1, "max_steps": 24}
    hosted = run_on(tmp_path / "run", named("Watcher"), **keys)
    for condition in ("nominal", "future donor", "future true"):
        expected = actions(treated, "Watcher", condition)
        np.testing.assert_array_equal(actions(hosted, "Watcher", condition), expected)


def test_a_treatment_that_the_policy_lacks_is_refused_before_any_trial(tmp_path):
    with pytest.raises(InputError, match=r"'Painter' cannot run .*inject.* and an `encode` method"):
        run_on(tmp_path / "run", named("Painter"), axes=["future=donor"])
    assert not (tmp_path / "run" / "manifest.json").exists()


class ActsStill(wams.Planner):
    """Only `act` gives zeros, which shows which of the two was called."""

    def act(self, observation):
        return np.zeros(2)


@pytest.mark.parametrize(
    ("axes", "predicts"), [([], False), (["blur=2"], False), (["video_steps=1"], True)]
)
def test_a_run_calls_act_unless_it_has_a_treatment(tmp_path, axes, predicts):
    policy = {"policy": ActsStill(), "name": "p"}
    run = run_on(tmp_path / "run", policy, axes=axes, trials=1, max_steps=4)
    assert actions(run, "p", "nominal").any() == predicts


def test_the_probes_do_not_take_over_trials_that_went_through_act(tmp_path):
    keys = {"trials": 1, "max_steps": 4, "workers": 1, "video": "none", "out": tmp_path / "run"}
    keys |= {"env": f"{wams.__file__}:Carry", "policies": [named("Reckoner")], "progress": False}
    robotrial.run(**keys)
    with pytest.raises(InputError, match="holds a different study"):
        robotrial.world(**keys)


def test_a_model_that_would_be_told_actions_in_other_terms_is_refused(tmp_path):
    def run(mapping, out):
        policy = {"policy": wams.Watcher(), "mapping": mapping}
        keys = {"trials": 1, "workers": 1, "video": "none", "max_steps": 4, "out": tmp_path / out}
        return robotrial.run(env=wams.Carry, policy=policy, axes=["future"], **keys)

    with pytest.raises(robotrial.InputError, match="remembers the executed actions"):
        run([{"action": [1, 0]}], "reordered")
    assert run([{"cameras": ["top"]}], "pictures").complete
