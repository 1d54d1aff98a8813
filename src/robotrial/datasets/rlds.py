"""RLDS, as TensorFlow Datasets writes it: one record an episode, flattened over time."""

from __future__ import annotations

import math
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from robotrial.core.pictures import picture_size
from robotrial.core.spec import Array, Image
from robotrial.datasets import faults
from robotrial.datasets.faults import Unreadable
from robotrial.datasets.folder import Folder
from robotrial.datasets.pictures import from_bytes
from robotrial.datasets.source import Camera, Frames, Listing, Source, Table
from robotrial.datasets.tfrecord import find_records, read_example
from robotrial.datasets.vectors import flat

_STATES = ("state", "proprio", "robot_state", "robot_obs", "base_pose_tool_reached")
_COUNTED_ON_OPENING = 5000
"""Above so many episodes, a shard is taken at its word until it is read."""
_NUMBERS = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)")


class _Shape(BaseModel):
    dimensions: tuple[int, ...] = ()


class _Tensor(BaseModel):
    shape: _Shape = _Shape()
    dtype: str = ""
    encoding: str = "none"


class _Group(BaseModel):
    features: dict[str, _Feature] = {}


class _Sequence(BaseModel):
    feature: _Feature


class _Feature(BaseModel):
    group: _Group | None = Field(None, alias="featuresDict")
    sequence: _Sequence | None = None
    tensor: _Tensor | None = None
    image: _Tensor | None = None

    def leaves(self, path: str = "") -> Iterator[tuple[str, _Feature]]:
        if self.sequence:
            yield from self.sequence.feature.leaves(path)
        elif self.group:
            for name, feature in sorted(self.group.features.items()):
                yield from feature.leaves(f"{path}/{name}" if path else name)
        else:
            yield path, self


class _Split(BaseModel):
    name: str
    lengths: tuple[int, ...] = Field((), alias="shardLengths")


class _Info(BaseModel):
    name: str
    splits: tuple[_Split, ...]


class Rlds(Source):
    format = "RLDS"

    def __init__(self, folder: Folder) -> None:
        super().__init__(folder)
        self._tensors: dict[str, _Tensor] = {}
        self._records = lru_cache(maxsize=1024)(self._find_records)
        # An episode holds no pictures, since a caller may keep many episodes.
        self._example = lru_cache(maxsize=4)(self._read_example)
        self._listed: dict[str, int] = {}
        self._places: list[tuple[str, int]] = []
        for path, feature in folder.json("features.json", _Feature).leaves():
            if path.startswith("steps/"):
                self._declare(path.removeprefix("steps/"), feature)
        if not self._tensors:
            raise Unreadable("features.json", "it has no `steps`, so this is not RLDS")
        self._list_episodes(folder.json("dataset_info.json", _Info))
        states = [key for name in _STATES if (key := f"observation/{name}") in self.widths]
        actions = tuple(key for key in self.widths if key.partition("/")[0] == "action")
        self.usual = {"action": actions, "state": tuple(states[:1])}
        if len(actions) > 1:
            self.faults.add(faults.ASSUMED, f"the action is {' + '.join(actions)}")

    def read(self, index: int) -> Table:
        shard, number = self._places[index]
        values = self._example(shard, number)
        steps = len(values["steps/is_first"])
        found = {
            key: _column(values.get(f"steps/{key}", ()), tensor, steps)
            for key, tensor in self._tensors.items()
        }
        columns = {key: column for key, column in found.items() if column is not None}
        for key in found.keys() - columns.keys():
            self.faults.add(faults.WRONG_SHAPE, key, f"in {shard}")
        pictures = {key: values.get(f"steps/{key}", ()) for key in self.cameras}
        frames: dict[str, Frames] = {
            key: partial(self._frames, shard, number, key)
            for key, encoded in pictures.items()
            if len(encoded) == steps
        }
        for key in pictures.keys() - frames.keys():
            detail = f"{len(pictures[key])} of {key} for the {steps} rows of record {number}"
            self.faults.add(faults.FRAME_COUNT, shard, detail)
        self._compare_flags(values, columns, pictures, shard)
        return Table(shard, columns, frames, _instruction(values), padding=self._padding(columns))

    def _read_example(self, shard: str, number: int) -> Mapping[str, Any]:
        records = self._records(shard)
        if number >= len(records):
            raise self.folder.unreadable(shard, f"it ends after {len(records):,} episodes")
        values = read_example(self.folder.path(shard), *records[number])
        if not values or not values.get("steps/is_first"):
            raise Unreadable(shard, f"record {number} is damaged, or has no steps")
        return values

    def _frames(self, shard: str, number: int, key: str, rows: Sequence[int]) -> Iterator[Image]:
        encoded = self._example(shard, number)[f"steps/{key}"]
        return (from_bytes(encoded[row], shard) for row in rows)

    def _declare(self, key: str, feature: _Feature) -> None:
        if feature.image:
            if size := picture_size(feature.image.shape.dimensions):
                self.cameras[key] = Camera(key.removeprefix("observation/"), size)
        elif (tensor := feature.tensor) and _NUMBERS.fullmatch(tensor.dtype):
            shape = tensor.shape.dimensions
            if min(shape, default=1) > 0:
                self._tensors[key], self.widths[key] = tensor, math.prod(shape)

    def _list_episodes(self, info: _Info) -> None:
        count_now = sum(sum(split.lengths) for split in info.splits) <= _COUNTED_ON_OPENING
        for split in info.splits:
            first = 0
            for number, listed in enumerate(split.lengths):
                shard = f"{info.name}-{split.name}.tfrecord-{number:05}-of-{len(split.lengths):05}"
                self._listed[shard] = there = listed
                if shard not in self.folder:
                    self.faults.add(faults.MISSING_DATA, shard)
                    there = 0
                elif count_now or listed > self.folder.sizes[shard] // 16:
                    there = len(self._records(shard))
                self._places += [(shard, record) for record in range(there)]
                names = (f"{split.name}/{first + record}" for record in range(there))
                self.episodes += [Listing(name, (split.name,)) for name in names]
                self.absent += max(0, listed - there)
                first += max(listed, there)

    def _find_records(self, shard: str) -> list[tuple[int, int]]:
        records, whole = find_records(self.folder.path(shard))
        if not whole:
            why = f"it is cut short after {len(records):,} episodes"
            self.faults.note(self.folder.unreadable(shard, why))
        elif len(records) != self._listed[shard]:
            detail = f"{self._listed[shard]:,}, for {len(records):,}"
            self.faults.add(faults.FALSE_TOTAL, f"the episodes of {shard}", detail)
        return records

    def _padding(self, columns: Mapping[str, Array]) -> Array | None:
        """Steps after `is_last`, and that step too where zeros stand in for its action."""
        lasts = np.flatnonzero(columns.get("is_last", ()))
        if not len(lasts):
            return None
        padding = np.arange(len(columns["is_last"])) > lasts[0]
        actions = [flat(columns[key]) for key in self.usual["action"] if key in columns]
        padding[lasts[0]] = bool(actions) and not any(each[lasts[0]].any() for each in actions)
        return padding if padding.any() else None

    def _compare_flags(
        self,
        values: Mapping[str, Any],
        columns: Mapping[str, Array],
        pictures: Mapping[str, Sequence[bytes]],
        shard: str,
    ) -> None:
        if "is_last" in columns and not columns["is_last"].any():
            self.faults.add(faults.WRONG_FLAG, "is_last", "false on an episode's last step")
        for key, encoded in pictures.items():
            flag = f"has_{self.cameras[key].name}"
            denied = list(values.get(f"episode_metadata/{flag}", ())) == [0]
            if denied and encoded and not self.faults.has(faults.WRONG_FLAG, flag):
                with self.faults.noting():
                    if from_bytes(encoded[0], shard).any():
                        self.faults.add(faults.WRONG_FLAG, flag, "false beside real pictures")


def _column(values: Sequence[Any], tensor: _Tensor, steps: int) -> Array | None:
    """None if the values do not fill the declared shape."""
    shape = (steps, *tensor.shape.dimensions)
    try:
        if tensor.encoding == "none":
            return np.array(values, dtype=tensor.dtype).reshape(shape)
        if tensor.encoding == "zlib":
            most = math.prod(shape[1:]) * np.dtype(tensor.dtype).itemsize + 1
            values = [zlib.decompressobj().decompress(each, most) for each in values]
        return np.frombuffer(b"".join(values), dtype=tensor.dtype).reshape(shape)
    except (OverflowError, TypeError, ValueError, zlib.error):
        return None


def _instruction(values: Mapping[str, Any]) -> str:
    texts = (each[0] for key, each in values.items() if key.endswith("instruction") and len(each))
    return next((text.decode(errors="replace") for text in texts if isinstance(text, bytes)), "")
