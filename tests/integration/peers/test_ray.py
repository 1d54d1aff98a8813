"""A real Ray cluster of two nodes, on this machine. Its GPU is only a number that Ray was told.

Ray contacts cloud metadata addresses when it starts, so it runs in a network namespace with
nothing but loopback. The process namespace ends every process of Ray's along with the script.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from itertools import groupby
from pathlib import Path

import pytest
from running import Run, assert_same_run

ISOLATED = [
    *("unshare", *(() if os.geteuid() == 0 else ("--map-root-user",))),
    *("--net", "--pid", "--fork", "--kill-child", "--mount-proc"),
    *("sh", "-c", 'ip link set lo up && exec "$@"', "sh"),
]


@pytest.fixture(scope="module")
def root():
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("Ray is started only in a loopback-only namespace, and none can be had here")
    with tempfile.TemporaryDirectory() as folder:  # short enough for the names of Ray's sockets
        script = Path(__file__).with_name("ray_scenes.py")
        own = {"TMPDIR": folder, "HOME": folder}
        command = [*ISOLATED, sys.executable, script, folder]
        subprocess.run(command, env=os.environ | own, check=True, timeout=900)
        yield Path(folder)


@pytest.fixture(scope="module")
def said(root):
    return json.loads((root / "said.json").read_text())


def test_a_run_that_loses_a_node_half_way_equals_the_local_run(root, said):
    assert (said["local"], said["ray"]) == (None, None)
    local, remote = Run(root / "local"), Run(root / "ray")
    assert 0 < local.trials["success"].sum() < 48
    assert_same_run(local, remote)
    assert remote.trials["attempts"].max() > 1
    assert "A node of the cluster was lost" in (root / "ray" / "events.jsonl").read_text()
    for ours, theirs in zip(local.policies, remote.policies, strict=True):
        assert (ours.identity, ours.source) == (theirs.identity, theirs.source)


def test_videos_and_first_frames_come_back(root):
    files = [*(root / "local").glob("videos/*"), *(root / "local").glob("frames/*")]
    assert {file.suffix for file in files} == {".mp4", ".png"}
    for file in files:
        assert file.read_bytes() == (root / "ray" / file.relative_to(root / "local")).read_bytes()


def test_simulators_keep_to_cpu_nodes_while_any_lives_and_models_batch_on_gpu_nodes(root):
    resets = (root / "resets.txt").read_text().split()
    assert [node for node, _ in groupby(resets)] == ["cpu", "gpu"]
    calls = [json.loads(line) for line in (root / "calls.txt").read_text().splitlines()]
    assert {node for node, _ in calls} == {"gpu"}
    assert sum(size > 1 for _, size in calls) > 10  # the checks before the run make fewer


def test_a_hang_on_a_node_is_the_policys_failure(root, said):
    assert said["hang"] is None
    [trial] = Run(root / "hang").trials.to_dicts()
    assert (trial["success"], trial["failure"], trial["attempts"]) == (False, "policy_error", 1)
    assert "no answer in 0.5 s" in trial["error"]
    assert trial["fingerprint"] == Run(root / "local").trials["fingerprint"][0]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("no cluster", "Cannot join a Ray cluster at 127.0.0.1:6390"),
        ("too many workers", "has 3 for simulators"),
        ("other robotrial", "The version of robotrial is 0.0.1 there"),
        ("other simulator", "The version of mujoco is 0.0.1 there"),
        ("other weights", "weights.pt is "),
        ("no weights", "weights.pt, does not exist"),
    ],
)
def test_what_would_change_the_results_is_refused(said, fault, words):
    assert words in said[fault]
