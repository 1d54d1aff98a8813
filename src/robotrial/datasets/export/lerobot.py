"""The folder of a LeRobot v3.0 dataset: one table, and a video for each episode and camera."""

from __future__ import annotations

import io
import json
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import JsonValue, TypeAdapter

from robotrial.core.errors import InputError
from robotrial.core.spec import Array, Image, Layout, Spec
from robotrial.datasets.export import statistics
from robotrial.datasets.export.clips import Clip, pixel_format

_FILES_IN_A_CHUNK = 1000
_DATA = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
_VIDEO = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
_TYPES = {
    pl.Float64(): "float64",
    pl.Float32(): "float32",
    pl.Int64(): "int64",
    pl.Boolean(): "bool",
}
# LeRobot reads the tasks with pandas, and expects their text as the index.
_TASKS_AS_INDEX = {
    "index_columns": ["task"],
    "column_indexes": [],
    "columns": [
        {"name": "task_index", "pandas_type": "int64", "numpy_type": "int64", "metadata": None},
        {"name": "task", "pandas_type": "unicode", "numpy_type": "object", "metadata": None},
    ],
}


@dataclass(frozen=True)
class Origin:
    """The environment that the episodes come from."""

    spec: Spec
    env: str | None
    env_args: Mapping[str, JsonValue]


@dataclass(frozen=True)
class Demonstration:
    """Row t holds the state and frames before action t, and the success after it."""

    task: str
    start: int
    seed: int
    succeeded: bool
    instruction: str
    state: Array
    action: Array
    success: Array
    frames: Iterable[Mapping[str, Image]]


def write_lerobot(folder: Path, origin: Origin, episodes: Iterable[Demonstration]) -> None:
    """The folder appears whole or not at all."""
    if not origin.spec.control_hz:
        raise InputError("A LeRobot dataset needs a rate. Set `control_hz` in the environment.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists. Export to a new or empty folder.")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial", dir=folder.parent) as scratch:
            writer = _Writer(Path(scratch) / "dataset", origin, origin.spec.control_hz)
            for episode in episodes:
                writer.add(episode)
            writer.finish()
            writer.root.rename(folder)
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}.") from None


class _Writer:
    def __init__(self, root: Path, origin: Origin, fps: float) -> None:
        self.root, self._origin, self._fps = root, origin, fps
        self._cameras = {f"observation.images.{name}": name for name in origin.spec.cameras}
        self._histograms = {key: np.zeros((3, 256), np.int64) for key in self._cameras}
        self._tasks: dict[str, int] = {}
        self._tables: list[pl.DataFrame] = []
        self._episodes: list[dict[str, Any]] = []
        self._starts: list[dict[str, object]] = []
        self._rows = 0

    def add(self, episode: Demonstration) -> None:
        index, length = len(self._episodes), len(episode.action)
        text = episode.instruction or episode.task
        task_index = self._tasks.setdefault(text, len(self._tasks))
        rows = np.arange(length)
        # Full precision, so that replaying the actions gives the recorded states exactly.
        columns = {"observation.state": episode.state, "action": episode.action}
        columns |= {"next.success": episode.success, "timestamp": (rows / self._fps).astype("f4")}
        columns |= {"frame_index": rows, "episode_index": np.full(length, index)}
        columns |= {"index": self._rows + rows, "task_index": np.full(length, task_index)}
        self._tables.append(pl.DataFrame({k: _column(v) for k, v in columns.items() if v.size}))
        self._episodes.append(
            {"episode_index": index, "tasks": [text], "length": length}
            | {"dataset_from_index": self._rows, "dataset_to_index": self._rows + length}
            | {f"{p}/{n}_index": 0 for p in ("data", "meta/episodes") for n in ("chunk", "file")}
            | self._film(index, episode)
        )
        self._starts.append(
            {"task": episode.task, "start": episode.start, "seed": episode.seed}
            | {"success": episode.succeeded}
        )
        self._rows += length

    def finish(self) -> None:
        table = pl.concat(self._tables)
        table.write_parquet(self._path(_DATA.format(chunk_index=0, file_index=0)))
        episodes = self._path("meta/episodes/chunk-000/file-000.parquet")
        pl.DataFrame(self._episodes).write_parquet(episodes)
        self._path("meta/tasks.parquet").write_bytes(_tasks_file(list(self._tasks)))
        stats = {column.name: statistics.of_rows(column.to_numpy()) for column in table}
        stats |= {k: statistics.of_pixels(h, len(table)) for k, h in self._histograms.items()}
        origin = self._origin
        ours = {"env": origin.env, "env_args": origin.env_args, "episodes": self._starts}
        ours["spec"] = TypeAdapter(Spec).dump_python(origin.spec, mode="json")
        for name, content in (("info", self._info(table)), ("stats", stats), ("robotrial", ours)):
            self._path(f"meta/{name}.json").write_text(json.dumps(content, indent=1))

    def _film(self, index: int, episode: Demonstration) -> dict[str, float]:
        chunk, file = divmod(index, _FILES_IN_A_CHUNK)
        with ExitStack() as stack:
            clips = {}
            for key, name in self._cameras.items():
                path = self.root / _VIDEO.format(video_key=key, chunk_index=chunk, file_index=file)
                clip = Clip(path, self._fps, self._origin.spec.cameras[name], self._histograms[key])
                clips[name] = stack.enter_context(closing(clip))
            for frames in episode.frames:
                for name, clip in clips.items():
                    clip.add(frames[name])
        where = {"chunk_index": chunk, "file_index": file, "from_timestamp": 0.0}
        where["to_timestamp"] = len(episode.action) / self._fps
        return {f"videos/{key}/{fact}": where[fact] for key in self._cameras for fact in where}

    def _info(self, table: pl.DataFrame) -> dict[str, object]:
        spec, fps = self._origin.spec, int(self._fps) if self._fps % 1 == 0 else self._fps
        layouts = {"observation.state": spec.state, "action": spec.action}
        features = {column.name: _feature(column, layouts.get(column.name)) for column in table}
        features |= {k: _video_feature(*spec.cameras[n], fps) for k, n in self._cameras.items()}
        return {
            "codebase_version": "v3.0",
            "robot_type": self._origin.env,
            "fps": fps,
            "total_episodes": len(self._episodes),
            "total_frames": len(table),
            "total_tasks": len(self._tasks),
            "chunks_size": _FILES_IN_A_CHUNK,
            "splits": {"train": f"0:{len(self._episodes)}"},
            "data_path": _DATA,
            "video_path": _VIDEO if self._cameras else None,
            "features": features,
        }

    def _path(self, name: str) -> Path:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        return self.root / name


def _tasks_file(tasks: list[str]) -> bytes:
    table, buffer = pl.DataFrame({"task_index": range(len(tasks)), "task": tasks}), io.BytesIO()
    table.write_parquet(buffer, metadata={"pandas": json.dumps(_TASKS_AS_INDEX)})
    # Polars always adds an Arrow schema, behind which pandas would not look for the index.
    before, _, after = buffer.getvalue().rpartition(b"ARROW:schema")
    return before + b"ARROW:unused" + after


def _column(values: Array) -> Array:
    """LeRobot stores a feature of one number as a scalar."""
    return values[:, 0] if values.shape[1:] == (1,) else values


def _feature(column: pl.Series, layout: Layout | None) -> dict[str, object]:
    dtype, size = column.dtype, 1
    if isinstance(dtype, pl.Array):
        size, dtype = dtype.size, pl.Float64()
    return {"dtype": _TYPES[dtype], "shape": [size], "names": layout.labels() if layout else None}


def _video_feature(height: int, width: int, fps: float) -> dict[str, object]:
    facts = {"height": height, "width": width, "channels": 3, "fps": fps, "codec": "h264"}
    facts["pix_fmt"] = pixel_format(height, width)
    return {
        "dtype": "video",
        "shape": [height, width, 3],
        "names": ["height", "width", "channels"],
        "info": {f"video.{name}": value for name, value in facts.items()} | {"has_audio": False},
    }
