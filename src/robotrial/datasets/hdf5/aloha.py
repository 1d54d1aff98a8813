"""ALOHA and ACT: one file an episode."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from robotrial.core.pictures import picture_size
from robotrial.core.spec import Layout, Part
from robotrial.datasets import faults
from robotrial.datasets.folder import Folder
from robotrial.datasets.hdf5.files import (
    arrays_in,
    by_number,
    has_frames,
    opened,
    read_columns,
    read_frames,
)
from robotrial.datasets.source import Camera, Frames, Listing, Source, Table

_IMAGES = "observations/images/"
_STATE = tuple(
    part
    for side in ("left", "right")
    for part in (
        Part(f"{side}_arm", 6, unit="rad"),
        Part(f"{side}_gripper", gripper="high_opens"),
    )
)
_ACTION = tuple(replace(part, mode="absolute", measured_by=part.name) for part in _STATE)


class Aloha(Source):
    format = "ALOHA HDF5"

    def __init__(self, folder: Folder, readable: str) -> None:
        super().__init__(folder)
        self._files = sorted(folder.sizes, key=by_number)
        self.episodes = [Listing(str(PurePosixPath(name).with_suffix(""))) for name in self._files]
        self.control_hz = 50.0
        self.layouts = {"action": Layout.of(*_ACTION), "state": Layout.of(*_STATE)}
        with opened(folder, readable) as file:
            shapes = {key: array.shape for key, array in arrays_in(file).items()}
        usual = {"action": ("action", "base_action"), "state": ("observations/qpos",)}
        self.usual = {role: tuple(k for k in keys if k in shapes) for role, keys in usual.items()}
        for key, shape in shapes.items():
            size = picture_size(shape[1:])
            if key.startswith(_IMAGES) and len(shape) == 2:
                self.faults.add(faults.ASSUMED, "its JPEGs are in OpenCV's order of colours")
                with self.faults.noting():
                    size = picture_size(next(read_frames(folder, readable, key, [0])).shape)
            if size:
                self.cameras[key] = Camera(key.removeprefix(_IMAGES), size)

    def read(self, index: int) -> Table:
        name = self._files[index]
        frames: dict[str, Frames] = {}
        with opened(self.folder, name) as file:
            arrays, rows = arrays_in(file), len(file["action"])
            for key in self.cameras:
                if has_frames(arrays.get(key), rows, f"{key} in {name}", self.faults):
                    frames[key] = partial(read_frames, self.folder, name, key)
            # Mobile ALOHA's compress_len has a row for each camera, not for each step.
            others = {k: a for k, a in arrays.items() if not k.startswith((_IMAGES, "compress"))}
            return Table(name, read_columns(others), frames)
