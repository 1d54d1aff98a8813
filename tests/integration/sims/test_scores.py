"""Policies whose scores are known from outside, through the whole of `robotrial.run`."""

import numpy as np
import pytest

import robotrial


class FetchReachAgent:
    """The actor of a TQC agent trained by the Stable-Baselines3 maintainers."""

    cameras = ()

    def __init__(self, weights, normalise):
        self.weights, self.normalise = dict(np.load(weights)), normalise

    def reset(self, seed):
        pass

    def act(self, observation):
        weights, x = self.weights, np.append(observation.state, 1 - observation.step / 50)
        if self.normalise:
            x = ((x - weights["obs_mean"]) / np.sqrt(weights["obs_var"] + 1e-8)).clip(-10, 10)
        for layer in "01":
            x = np.maximum(weights[f"w{layer}"] @ x + weights[f"b{layer}"], 0)
        return np.tanh(weights["w_mu"] @ x + weights["b_mu"])


@pytest.mark.parametrize(("normalise", "low", "high"), [(True, 29, 30), (False, 0, 1)])
def test_a_trained_agent_reaches_only_with_its_normalisation(data, tmp_path, normalise, low, high):
    agent = FetchReachAgent(data / "policies" / "fetchreach_tqc" / "actor.npz", normalise)
    env = "gym:gymnasium_robotics:FetchReach-v4"
    summary = robotrial.run(
        env=env, policies=[agent], trials=30, video="none", out=tmp_path / "run"
    )
    (result,) = summary.results
    assert result.trials == 30
    assert low <= result.successes <= high


def test_the_experts_solve_mt10(tmp_path):
    summary = robotrial.run(
        env="metaworld:MT10", policies=["expert"], trials=20, video="none", out=tmp_path / "run"
    )
    (result,) = summary.results
    assert result.trials == 200
    assert result.rate >= 0.9
