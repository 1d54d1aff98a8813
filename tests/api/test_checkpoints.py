import random

import numpy as np
import pytest
from running import TOYS
from toys import Walk

import robotrial
from robotrial import InputError
from robotrial.store import read_evidence, series

QUICK = {"workers": 1, "video": "none", "progress": False}


class Listed(Walk):
    """As in LIBERO, the seed plays no part."""

    stored_starts = 7
    stages = incidents = ()

    def draw_goal(self, seed):
        return super().draw_goal(self.start.index)

    def step(self, action):
        step = super().step(action)
        return robotrial.Step(step.executed, step.success)


class Learner:
    cameras = ()

    def __init__(self, gain):
        self.gain = np.array([gain])

    def act(self, observation):
        np.random.random(), random.random()  # noqa: NPY002
        return self.gain * (observation.state[2:] - observation.state[:2])


def evaluate(checkpoints, step, gain):
    policy = Learner(gain)
    return checkpoints.evaluate(step, policy, weights=policy.gain)


def confirm(checkpoints, gain, **keys):
    policy = Learner(gain)
    return checkpoints.confirm(policy, weights=policy.gain, **keys)


def states(folder):
    return set(read_evidence(folder).trials["fingerprint"])


def test_training_is_evaluated_restarted_and_confirmed_once_on_starts_held_back(tmp_path):
    def restarted(trials=4):
        return robotrial.Checkpoints(tmp_path, env=Listed, trials=trials, **QUICK)

    generators = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    untrained = evaluate(restarted(), 1, 0.0)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == generators  # noqa: NPY002
    assert (untrained["eval/success_rate"], untrained["eval/trials"]) == (0, 4)
    assert untrained["eval/success_rate_high"] == pytest.approx(0.4899, abs=1e-4)  # Wilson
    assert all(type(value) is float for value in untrained.values())
    assert not {"eval/collisions", "eval/progress"} & set(untrained)
    [failure] = [name for name in untrained if name.startswith("eval/failures/")]

    trained = evaluate(restarted(), 1, 5.0)  # the same step, and it came out otherwise
    assert trained["eval/success_rate"] == 1
    assert (untrained[failure], trained[failure]) == (4, 0)
    first, second = tmp_path / "step-0000001", tmp_path / "step-0000001-v2"
    assert states(first) == states(second)
    with pytest.raises(InputError, match="trials changed from 4 to 5"):
        evaluate(restarted(5), 2, 5.0)
    assert series.entries(tmp_path) == [series.Entry(1), series.Entry(1, 2)]
    assert restarted().best().folder == second

    with pytest.raises(InputError, match="trained on or overwritten"):
        confirm(restarted(), 5.000001)
    confirmed = confirm(restarted(), 5.0)
    assert (confirmed.trials, confirmed.left_out) == (3, 0)
    assert len(states(confirmed.folder) | states(second)) == Listed.stored_starts
    assert confirmed.metrics["confirmed/success_rate"] == confirmed.rate == 1
    together = robotrial.compare(second, confirmed.folder)
    assert [result.trials for result in together.results] == [4, 3]
    with pytest.raises(InputError, match="until it looks good"):
        confirm(restarted(), 5.0, trials=2)


def test_a_selection_that_uses_every_stored_start_cannot_be_confirmed(tmp_path):
    checkpoints = robotrial.Checkpoints(tmp_path, env=Listed, trials=7, **QUICK)
    with pytest.warns(UserWarning, match="Hold some back"):
        evaluate(checkpoints, 1, 5.0)
    with pytest.raises(InputError, match="Hold some back"):
        confirm(checkpoints, 5.0)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"policy": "idle"}, "Give each policy to `evaluate`"),
        ({"start_seeds": [1], "trials": 1}, "no use for `start_seeds`"),
        ({"shard": "1/2"}, "no use for `shard`"),
        ({"horizon": 2}, "need a `dataset`"),
        ({"trails": 2}, "Did you mean 'trials'"),
    ],
)
def test_a_study_that_does_not_suit_checkpoints_is_refused(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        robotrial.Checkpoints(tmp_path, env=f"{TOYS}:Walk", **keys)


@pytest.mark.parametrize(
    ("step", "policy", "keys", "message"),
    [
        (1, Learner(1.0), {}, "Pass `weights=`"),
        (1, Learner(1.0), {"weights": Learner(1.0)}, "not a Learner"),
        (1, Learner, {}, "Pass an object"),
        (1, "idle", {"weights": np.ones(1)}, "as `checkpoint`"),
        (1, "idle", {"chekpoint": "a"}, "Did you mean 'checkpoint'"),
        (1.5, "idle", {}, "whole number"),
    ],
)
def test_a_checkpoint_that_cannot_be_identified_is_refused(tmp_path, step, policy, keys, message):
    with pytest.raises(InputError, match=message):
        robotrial.Checkpoints(tmp_path, env=Walk).evaluate(step, policy, **keys)


def test_a_second_rank_is_kept_out(tmp_path):
    with series.locked(tmp_path), pytest.raises(InputError, match="rank 0"):
        robotrial.Checkpoints(tmp_path, env=Walk).evaluate(1, "idle")
