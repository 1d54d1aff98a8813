"""One command takes a LIBERO task to a success, with the policy behind an openpi server."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
from integration.libero.scripted import build, scripted_actions
from integration.unmodified import record
from PIL import Image

from robotrial.core.environment import Start

SEED, REPLAN = 7, 5
CAMERAS = {"observation/image": "agentview", "observation/wrist_image": "wrist"}
PROMPT = "pick up the black bowl between the plate and the ramekin and place it on the plate"


def openpi_state(state):
    """As openpi's script has it: the angle is twice the arc cosine of w, whatever its sign."""
    axis, w = state[3:6], state[6]
    return np.concatenate([state[:3], axis * 2 * np.arccos(w) / np.sqrt(1 - w * w), state[7:]])


def openpi_image(upright):
    raw = upright[::-1]  # undoes the recording's flip
    return Image.fromarray(raw[::-1, ::-1]).resize((224, 224), Image.Resampling.BILINEAR)


def solve(assets):
    env, states, actions, successes = build(0, assets), [], [], []
    env.reset(Start(0, SEED))
    for action in scripted_actions(env, side=-1):
        states.append(openpi_state(env.state()))
        actions.append(action)
        successes.append(env.step(action).success)
    env.close()
    return np.array(states), np.array(actions), successes.index(True) + 1


@contextmanager
def playback_server(folder, **solution):
    np.savez(folder / "solution.npz", **solution)
    module = "integration.libero.playback_server"
    command = [sys.executable, "-m", module, folder / "solution.npz", folder]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], text=True, **pipes) as server:
        yield server.stdout.readline().strip()


def test_an_openpi_server_gets_what_its_own_script_sends_and_succeeds(opengl, assets, tmp_path):
    states, actions, steps = solve(assets)
    run = tmp_path / "run"
    with playback_server(tmp_path, states=states, actions=actions) as url:
        flags = f"--env libero:libero_spatial --env-arg task_ids=0 --policy {url} --video none"
        command = [sys.executable, "-m", "robotrial", "run", *flags.split(), "--out", run]
        command += ["--start-seeds", str(SEED), "--env-arg", f"assets={assets['assets']}"]
        subprocess.run(command, check=True)
    [trial] = pl.read_parquet(run / "trials.parquet").to_dicts()
    assert (trial["success"], trial["steps"]) == (True, steps)

    # The checks before the first trial call the server too.
    requests = [np.load(file) for file in sorted(tmp_path.glob("[0-9]*.npz"))][-trial["calls"] :]
    assert [request["step"] for request in requests] == list(range(0, steps, REPLAN))
    for request in requests:
        assert set(request) == {"step", "prompt", "observation/state", *CAMERAS}
        assert request["prompt"] == PROMPT
        np.testing.assert_allclose(request["observation/state"], states[request["step"]], atol=1e-6)

    truth = record(tmp_path, "libero", actions[:REPLAN], seed=SEED, task=0, index=0, **assets)
    for request in requests[:2]:
        step = request["step"]
        np.testing.assert_array_equal(states[step], openpi_state(truth["state"][step]))
        for key, camera in CAMERAS.items():
            np.testing.assert_array_equal(
                request[key], openpi_image(truth[camera][step]), strict=True
            )
    for number, key in enumerate(CAMERAS):
        stored = Image.open(run / "frames" / f"0-{number}.png")
        np.testing.assert_array_equal(stored, requests[0][key])
