import numpy as np
import torch
from lerobot.datasets.lerobot_dataset import LeRobotDataset

import robotrial


def test_lerobot_loads_an_exported_run(tmp_path, opengl, monkeypatch):
    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path / "cache"))
    keys = {"env": "tabletop:pick-place", "env_args": {"image_size": 64}, "max_steps": 12}
    robotrial.run(policy="expert", trials=3, workers=1, video="none", out=tmp_path / "run", **keys)
    folder = robotrial.export(tmp_path / "run", tmp_path / "data", format="lerobot")
    window = {"action": [step / 20 for step in range(4)]}
    theirs = LeRobotDataset("local/data", folder, delta_timestamps=window, video_backend="pyav")
    assert (theirs.num_episodes, len(theirs), theirs.fps) == (3, 36, 20)
    item, episode = theirs[2 * 12 + 10], robotrial.open_dataset(folder)[2]
    steps = robotrial.read_steps(tmp_path / "run", 2)
    assert item["task"] == episode.instruction
    assert item["observation.state"].dtype == item["action"].dtype == torch.float32
    assert np.allclose(item["observation.state"], steps.state[10])
    assert np.allclose(item["action"][:2], steps.executed[10:])
    assert item["action_is_pad"].tolist() == [False, False, True, True]
    (frame,) = episode.frames("front", [10])
    assert np.array_equal((item["observation.images.front"] * 255).round().permute(1, 2, 0), frame)
    pixels = np.concatenate([list(episode.frames("front", range(12)))]) / 255
    mean = theirs.meta.stats["observation.images.front"]["mean"]
    assert np.allclose(mean.ravel(), pixels.mean(axis=(0, 1, 2)), atol=0.02)
