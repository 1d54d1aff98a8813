"""Copies of the real datasets that a test may damage, and videos whose frames can be told apart."""

import json
import shutil

import av
import numpy as np
import polars as pl

PUSHT, ZARR = "lerobot_v30_pusht", "pusht_zarr/pusht_cchi_v7_replay.zarr"
GR1, G1 = "lerobot_v20_gr1_sim", "lerobot_v21_g1_real_av1"
BRIDGE = "rlds_bridge/bridge_dataset/1.0.0"
TABLE = "data/chunk-000/file-001.parquet"
"""PushT's episodes 20 to 29."""
VIDEO = "videos/observation.image/chunk-000/file-001.mp4"
"""PushT's episodes 9 to 17."""
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 69156\n"


def copy_of(data, name, folder):
    copy = shutil.copytree(data / "datasets" / name, folder / "copy", copy_function=shutil.copyfile)
    for each in (copy, *copy.rglob("*")):
        each.chmod(0o755)
    return copy


def cut_short(path, share=0.5):
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * share)])


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def edit_tables(root, change):
    for path in sorted(root.glob("data/*/*.parquet")):
        change(pl.read_parquet(path)).write_parquet(path)


def messages(findings):
    return {finding.code: finding.message for finding in findings}


def all_frames(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def write_video(path, frames, fps=10, codec="libx264", options=None, faststart=False):
    flags = {"movflags": "faststart"} if faststart else {}
    with av.open(str(path), "w", options=flags) as container:
        stream = container.add_stream(codec, fps, options=options or {"preset": "ultrafast"})
        coder = stream.codec_context
        coder.height, coder.width, coder.pix_fmt = *frames[0].shape[:2], "yuv420p"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())


def drifting_frames(count, size=64):
    coarse = np.random.default_rng(0).integers(0, 256, (size // 8, count + size, 3), np.uint8)
    wide = coarse.repeat(8, axis=0).repeat(4, axis=1)
    return [np.ascontiguousarray(wide[:, step : step + size]) for step in range(count)]
