"""The scripts that train the reference models, at a size that only shows that they still work."""

import subprocess
import sys
from pathlib import Path

import robotrial

SCRIPTS = Path(__file__).parents[3] / "training"


def test_the_training_scripts_write_weights_that_run(tmp_path, opengl):
    def train(script, *flags):
        command = [sys.executable, SCRIPTS / script, "--effort", "0.002", "--seed", "7", *flags]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
        assert done.returncode == 0, done.stderr

    train("train.py", "--out", tmp_path)
    train("world.py", "--camera", tmp_path / "camera.npz", "--out", tmp_path / "world.npz")
    policies = [
        {"policy": "reference:camera", "checkpoint": tmp_path / "camera.npz"},
        {"policy": "reference:dreamer", "checkpoint": tmp_path / "world.npz"},
    ]
    keys = {"trials": 1, "max_steps": 16, "workers": 1, "video": "none", "out": tmp_path / "run"}
    summary = robotrial.run(env="tabletop:pick-place", policies=policies, **keys)
    assert [(result.trials, result.policy_errors) for result in summary.results] == [(1, 0)] * 2
    assert {policy.factors["training_seed"] for policy in summary.sources[0].policies} == {7}
