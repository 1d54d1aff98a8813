"""Small LeRobot v2.1 folders whose truth is known, and policies that know it."""

import json

import av
import numpy as np
import polars as pl

from robotrial.core.dataset import DatasetEntry
from robotrial.core.study import PolicyEntry
from robotrial.offline import run_offline

CAMERA = "observation.images.front"


def write(folder, episodes, names=None, frames=None, padding=None, **entry):
    """`episodes` are (states, actions); `frames` and `padding` have an array for each."""
    (folder / "meta").mkdir(parents=True)
    (folder / "data").mkdir()
    features = {
        key: {"dtype": "float64", "shape": [values.shape[1]], "names": labels}
        for key, values, labels in zip(
            ("observation.state", "action"), episodes[0], (None, names), strict=True
        )
    }
    if frames:
        features[CAMERA] = {
            "dtype": "video",
            "shape": list(frames[0].shape[1:]),
            "names": ["height", "width", "channels"],
        }
    for index, (states, actions) in enumerate(episodes):
        rows = np.arange(len(actions))
        table = {"observation.state": states, "action": actions, "timestamp": rows / 10}
        table |= {"frame_index": rows, "episode_index": rows * 0 + index, "task_index": rows * 0}
        table |= {"action_is_pad": padding[index]} if padding else {}
        pl.DataFrame(table).write_parquet(folder / f"data/episode_{index:06d}.parquet")
        if frames:
            _film(folder / f"videos/{CAMERA}/episode_{index:06d}.mp4", frames[index])
    lengths = [len(actions) for _, actions in episodes]
    info = {
        "codebase_version": "v2.1",
        "fps": 10,
        "total_episodes": len(episodes),
        "total_frames": sum(lengths),
        "chunks_size": 1000,
        "data_path": "data/episode_{episode_index:06d}.parquet",
        "video_path": "videos/{video_key}/episode_{episode_index:06d}.mp4",
        "features": features,
    }
    (folder / "meta/info.json").write_text(json.dumps(info))
    (folder / "meta/tasks.jsonl").write_text(json.dumps({"task_index": 0, "task": "reach"}))
    listed = ({"episode_index": i, "tasks": ["reach"], "length": n} for i, n in enumerate(lengths))
    (folder / "meta/episodes.jsonl").write_text("\n".join(map(json.dumps, listed)))
    return DatasetEntry(dataset=str(folder), **entry)


def _film(file, frames):
    file.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(file), "w") as container:
        stream = container.add_stream("libx264rgb", 10, {"qp": "0", "preset": "ultrafast"})
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = *frames.shape[1:3], "rgb24"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())


def wanderings(count=8, length=30, size=2, seed=0):
    """Smooth paths of unequal length. The action is the next position."""
    random = np.random.default_rng(seed)
    episodes = []
    for _ in range(count):
        time = np.arange(length + random.integers(10) + 1)[:, None]
        waves = np.sin(time * random.uniform(0.05, 0.2, size) + random.uniform(0, 6, size))
        path = random.normal(size=size) + waves
        episodes.append((path[:-1], path[1:]))
    return episodes


class Oracle:
    """Knows each state's recorded chunk, and spoils it with `change(chunk, episode, row)`."""

    cameras = ()

    def __init__(self, episodes, horizon=1, change=lambda chunk, episode, row: chunk):
        self._episodes, self._horizon, self._change = episodes, horizon, change
        self._places = {
            state.tobytes(): (index, row)
            for index, (states, _) in enumerate(episodes)
            for row, state in enumerate(states)
        }

    def act(self, observation):
        index, row = self._places[observation.state.tobytes()]
        actions = self._episodes[index][1]
        rows = np.minimum(np.arange(row, row + self._horizon), len(actions) - 1)
        return self._change(actions[rows], index, row)


def jitter(size):
    """Unbiased noise that is the same whenever a frame is asked about."""

    def change(chunk, episode, row):
        return chunk + np.random.default_rng([episode, row]).normal(0, size, chunk.shape)

    return change


def measure(dataset, *policies, test=None, horizon=None, **options):
    entries = [
        each if isinstance(each, PolicyEntry) else PolicyEntry(policy=each, name=f"p{index}")
        for index, each in enumerate(policies)
    ]
    return run_offline(dataset, test, entries, horizon, **options)


def score(dataset, *policies, **options):
    return [each.result for each in measure(dataset, *policies, **options)]


def alarms(result):
    """The codes of its warnings and errors, but for the one that any lone dataset gets."""
    return {each.code for each in result.findings if each.severity != "note"} - {"no_test_set"}


def message(result, code):
    return next(each.message for each in result.findings if each.code == code)
