"""Our reader against LeRobot's own."""

import numpy as np
import pytest
from datasets_under_test import G1, PUSHT
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.datasets.video_utils import decode_video_frames

from robotrial.datasets import open_dataset


def as_bytes(picture):
    return (picture * 255).round().byte().permute(1, 2, 0).numpy()


@pytest.mark.parametrize("backend", ["pyav", None], ids=["pyav", "default"])
def test_rows_and_frames_equal_lerobots(data, backend):
    root = data / "datasets" / PUSHT
    theirs = LeRobotDataset("local/pusht", root=root, video_backend=backend)
    first = 0
    for episode in open_dataset(root):
        rows = [*range(0, episode.length - 1, 13), episode.length - 1]
        for row, frame in zip(rows, episode.frames("image", rows), strict=True):
            item = theirs[first + row]
            assert np.array_equal(frame, as_bytes(item["observation.image"]))
            assert np.array_equal(episode.action[row], item["action"])
            assert np.array_equal(episode.state[row, :2], item["observation.state"])
            assert episode.instruction == item["task"]
        first += episode.length
    assert first == len(theirs)


def test_a_real_cameras_frames_equal_lerobots(data):
    """LeRobot no longer opens v2.1, so its decoder is given the file and the timestamps."""
    root, rows = data / "datasets" / G1, [0, 1, 100, 101, 392]
    episode = open_dataset(root)[1]
    video = root / "videos/chunk-000/observation.images.cam_high/episode_000001.mp4"
    theirs = decode_video_frames(video, episode.timestamps[rows].tolist(), 1e-4, "pyav")
    assert np.array_equal(list(episode.frames("cam_high", rows)), list(map(as_bytes, theirs)))
