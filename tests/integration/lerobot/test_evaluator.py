"""robotrial against LeRobot's own evaluator."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import torch
from gym_pusht.envs import PushTEnv
from integration.lerobot.checkpoints import DIFFUSION, lerobot_selector, save
from lerobot.processor.env_processor import LiberoProcessorStep
from transforms.libero import LIBERO, raw_and_ours

import robotrial
from robotrial.core.policy import Observation
from robotrial.policies.lerobot import load
from robotrial.transforms import build_mapping

SEEDS = [1000, 1001, 1002, 1003]
STEPS = 60


def lerobot_eval(folder, out):
    command = [
        *(sys.executable, "-m", "lerobot.scripts.lerobot_eval", f"--policy.path={folder}"),
        *("--env.type=pusht", f"--seed={SEEDS[0]}", f"--eval.n_episodes={len(SEEDS)}"),
        *(f"--eval.batch_size={len(SEEDS)}", "--eval.use_async_envs=false", f"--output_dir={out}"),
        f"--eval.max_episode_steps={STEPS}",
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr[-3000:]
    [task] = json.loads((out / "eval_info.json").read_text())["per_task"]
    return {each["seed"]: each["sum_reward"] for each in task["metrics"]["per_episode"]}


@pytest.mark.parametrize("name", ["act", "ensembled_act"])
def test_rewards_on_pusht_equal_lerobot_evals(request, name, tmp_path):
    folder, out = request.getfixturevalue(name), tmp_path / "ours"
    theirs = lerobot_eval(folder, tmp_path / "theirs")
    robotrial.run(
        env="pusht",
        policies=[f"lerobot:{folder}"],
        start_seeds=SEEDS,
        max_steps=STEPS,
        video="none",
        out=out,
    )
    ours = dict(pl.read_parquet(out / "trials.parquet").select("seed", "reward").iter_rows())
    assert sum(reward > 0.01 for reward in theirs.values()) >= 2
    assert ours == pytest.approx(theirs, rel=1e-4, abs=1e-4)


def test_diffusion_gets_from_our_loop_the_history_that_lerobot_keeps(tmp_path, monkeypatch):
    """With its noise held fixed, since the two evaluators seed torch at different moments."""
    folder = save(tmp_path / "policy", "diffusion", DIFFUSION | {"noise_scheduler_type": "DDIM"})
    noise = torch.randn(8, 2) / 4
    monkeypatch.setattr(torch, "randn", lambda size, **_: noise.expand(size).clone())
    env = PushTEnv(obs_type="pixels_agent_pos")
    seen, _ = env.reset(seed=SEEDS[0])
    select, states = lerobot_selector(folder), []
    for _ in range(20):
        states.append(seen["agent_pos"])
        seen, *_ = env.step(select(Observation(seen["agent_pos"], {"top": seen["pixels"]})))

    policy, shown = load(str(folder), {}, None), []
    act = policy.act
    policy.act = lambda observation: shown.append(observation) or act(observation)
    robotrial.run(
        env="pusht",
        policies=[policy],
        start_seeds=SEEDS[:1],
        max_steps=20,
        video="none",
        out=tmp_path / "ours",
    )
    assert [each.step for each in shown[-7:]] == list(range(0, 20, 3))
    np.testing.assert_allclose([each.state for each in shown[-7:]], states[::3], atol=2e-3)


@pytest.mark.parametrize("w", [0.04, -0.04])
def test_the_libero_preset_equals_lerobots_own_processor(w):
    raw, ours = raw_and_ours(w)
    tensors = {name: torch.from_numpy(value)[None] for name, value in raw.items()}
    theirs = LiberoProcessorStep().observation(
        {
            "observation.images.image": tensors["front"].permute(0, 3, 1, 2),
            "observation.images.image2": tensors["hand"].permute(0, 3, 1, 2),
            "observation.robot_state": {
                "eef": {"pos": tensors["position"], "quat": tensors["quaternion"]},
                "gripper": {"qpos": tensors["fingers"]},
            },
        }
    )
    seen = build_mapping(["lerobot-libero"], LIBERO).observation(ours)
    np.testing.assert_allclose(seen.state, theirs["observation.state"][0], atol=1e-6)
    for name in ("image", "image2"):
        expected = theirs[f"observation.images.{name}"][0].permute(1, 2, 0)
        np.testing.assert_array_equal(seen.images[name], expected)
