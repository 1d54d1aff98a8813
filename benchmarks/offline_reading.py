"""Frames a second of the whole of `robotrial.offline`, against LeRobotDataset, and peak memory.

    python benchmarks/offline_reading.py [--scale 1.0]     (needs the lerobot extra)

The targets are twice LeRobot's best, and under 1 GB on a dataset ten times larger. Both read the
same LeRobot v3.0 folders, which repeat real AV1 videos from ROBOTRIAL_TEST_DATA. Our time includes
opening, every metric and the report, so it is given at both sizes. LeRobot's is its steady rate in
sequential order, after its workers have started, as uint8 frames and with no policy.

LeRobot is measured with PyAV and, where that loads, with TorchCodec, which is several times faster.
TorchCodec needs FFmpeg's shared libraries. Install the system's `ffmpeg` package, or:

    micromamba create --prefix ./ffmpeg --channel conda-forge "ffmpeg<8"
    LD_LIBRARY_PATH=$PWD/ffmpeg/lib python benchmarks/offline_reading.py
"""

import argparse
import importlib
import json
import os
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path

from harness import DATA, measure, megabytes

# The videos, and how many frames the dataset has.
SOURCES = {"96x96": ("lerobot_v30_pusht", 12_000), "640x480": ("lerobot_v21_g1_real_av1", 3_600)}
CAMERA = "observation.images.front"
SIZE, HORIZON, BATCH = 7, 8, 32
LONGEST_EPISODE = 200
WORKERS = (3, 2, 1, 0)  # 0 comes last: workers would inherit its open decoder, and fail
SECONDS = 2


def build(source, frames, root):
    import av
    import numpy as np
    import pandas as pd

    video = max((DATA / "datasets" / source).glob("videos/**/*.mp4"), key=os.path.getsize)
    with av.open(str(video)) as container:
        stream = container.streams.video[0]
        count, fps, shape = stream.frames, round(stream.average_rate), (stream.height, stream.width)
    in_a_file = -(-count // LONGEST_EPISODE)
    length = count // in_a_file
    number = np.arange(max(frames // length, 1))
    file, place = np.divmod(number, in_a_file)
    for folder in ("data/chunk-000", "meta/episodes/chunk-000", f"videos/{CAMERA}/chunk-000"):
        (root / folder).mkdir(parents=True)
    first = shutil.copyfile(video, root / f"videos/{CAMERA}/chunk-000/file-000.mp4")
    for index in range(1, file[-1] + 1):
        os.link(first, first.with_name(f"file-{index:03d}.mp4"))

    rows = np.arange(len(number) * length)
    path = np.random.default_rng(0).normal(0, 0.02, (len(number), length + 1, SIZE)).cumsum(axis=1)
    vectors = {"observation.state": path[:, :-1], "action": path[:, 1:]}
    scalars = {
        "timestamp": np.float32(rows % length / fps),
        "frame_index": rows % length,
        "episode_index": rows // length,
        "index": rows,
        "task_index": rows * 0,
    }
    table = {key: list(np.float32(each).reshape(-1, SIZE)) for key, each in vectors.items()}
    pd.DataFrame(table | scalars).to_parquet(root / "data/chunk-000/file-000.parquet")
    pd.DataFrame({"task_index": [0]}, pd.Index(["push"], name="task")).to_parquet(
        root / "meta/tasks.parquet"
    )
    episodes = {
        "episode_index": number,
        "tasks": [["push"]] * len(number),
        "length": length,
        "dataset_from_index": number * length,
        "dataset_to_index": (number + 1) * length,
        "data/chunk_index": 0,
        "data/file_index": 0,
        f"videos/{CAMERA}/chunk_index": 0,
        f"videos/{CAMERA}/file_index": file,
        f"videos/{CAMERA}/from_timestamp": place * length / fps,
        f"videos/{CAMERA}/to_timestamp": (place + 1) * length / fps,
    }
    pd.DataFrame(episodes).to_parquet(root / "meta/episodes/chunk-000/file-000.parquet")
    features = {key: {"dtype": "float32", "shape": [SIZE], "names": None} for key in vectors}
    features |= {
        k: {"dtype": str(v.dtype), "shape": [1], "names": None} for k, v in scalars.items()
    }
    axes = ["height", "width", "channels"]
    features[CAMERA] = {"dtype": "video", "shape": [*shape, 3], "names": axes}
    info = {
        "codebase_version": "v3.0",
        "fps": fps,
        "total_episodes": len(number),
        "total_frames": len(rows),
        "total_tasks": 1,
        "data_path": "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
        "video_path": "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
        "features": features,
    }
    (root / "meta/info.json").write_text(json.dumps(info))


def ours(root):
    import numpy as np

    from robotrial import offline

    def policy(observation):
        return np.tile(observation.state + observation.images["front"][0, 0, 0] / 1e4, (HORIZON, 1))

    with tempfile.TemporaryDirectory() as out:
        begin = time.perf_counter()
        summary = offline(dataset=root, policy=policy, frames=10**7, out=out, progress=False)
        elapsed = time.perf_counter() - begin
    frames, peak = summary.offline[0].frames, megabytes(resource.getrusage(resource.RUSAGE_SELF))
    return {"frames": frames, "rate": frames / elapsed, "megabytes": peak}


def theirs(folder, seconds):
    """For each dataset and back end, the best rate and the number of workers that gave it."""
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    datasets = {
        (name, backend): LeRobotDataset(
            "benchmark/offline", Path(folder, f"{name}-1"), video_backend=backend, return_uint8=True
        )
        for name in SOURCES
        for backend in backends()
    }
    best = {name: {} for name in SOURCES}
    for workers in WORKERS:
        for (name, backend), dataset in datasets.items():
            found = steady_rate(dataset, workers, seconds), workers
            best[name][backend] = max(found, best[name].get(backend, found))
    return best


def backends():
    try:
        importlib.import_module("torchcodec.decoders")
    except (ImportError, OSError, RuntimeError):
        return ["pyav"]
    return ["torchcodec", "pyav"]


def steady_rate(dataset, workers, seconds):
    from torch.utils.data import DataLoader

    rows = [row % len(dataset) for row in range(100_000)]  # so that a short dataset does not end
    batches = iter(DataLoader(dataset, BATCH, sampler=rows, num_workers=workers))

    def one_round():  # workers finish their batches together
        return sum(len(next(batches)[CAMERA]) for _ in range(max(workers, 1)))

    one_round()
    begin, frames = time.perf_counter(), one_round()
    while time.perf_counter() - begin < seconds:
        frames += one_round()
    return frames / (time.perf_counter() - begin)


def apart(function, *arguments):
    """In a new process, so that no import or peak of memory carries over."""
    call = json.dumps([function.__name__, *arguments], default=str)
    return json.loads(measure([sys.executable, __file__, "--call", call]).output.splitlines()[-1])


def prepare(scale, folder):
    for name, (source, frames) in SOURCES.items():
        for times in (1, 10):
            build(source, int(frames * scale * times), Path(folder) / f"{name}-{times}")
    return {}


def compare(name, folder, peer):
    print(name)
    for backend in ("torchcodec", "pyav"):
        told = "{:7,.0f} frames/s  {} workers".format(*peer[backend]) if backend in peer else None
        print(f"  {'LeRobotDataset, ' + backend:34}{told or 'does not load: see --help'}")
    for times in (1, 10):
        us = apart(ours, folder / f"{name}-{times}")
        label = f"robotrial offline, {us['frames']:,} frames"
        ratios = ", ".join(f"{us['rate'] / rate:.2f} x {key}" for key, (rate, _) in peer.items())
        print(
            f"  {label:34}{us['rate']:7,.0f} frames/s  {us['megabytes']:.0f} MB  {ratios}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scale", type=float, default=1.0, help="of lengths and durations")
    parser.add_argument("--call", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.call:
        name, *arguments = json.loads(options.call)
        print(json.dumps({"ours": ours, "theirs": theirs, "prepare": prepare}[name](*arguments)))
        return
    if not DATA.is_dir():
        sys.exit(f"No test data at {DATA}. Set ROBOTRIAL_TEST_DATA.")
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"HF_HUB_OFFLINE": "1", "HF_DATASETS_CACHE": f"{folder}/cache"}
        apart(prepare, options.scale, folder)
        peers = apart(theirs, folder, SECONDS * options.scale)
        for name in SOURCES:
            compare(name, Path(folder), peers[name])


if __name__ == "__main__":
    main()
