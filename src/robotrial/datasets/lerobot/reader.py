"""A LeRobot dataset's metadata, tables and videos, put together."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial
from typing import TypeVar

import numpy as np

from robotrial.core.dataset import ENVIRONMENT_STATE, lerobot_camera_name
from robotrial.core.pictures import picture_size
from robotrial.core.spec import Array, Part, Rotation
from robotrial.datasets import faults
from robotrial.datasets.faults import Unreadable
from robotrial.datasets.folder import Folder
from robotrial.datasets.lerobot.catalogue import Entry, list_episodes, read_tasks
from robotrial.datasets.lerobot.frames import Videos, stored_pictures
from robotrial.datasets.lerobot.metadata import INFO, Export, Info, Modality, Origin, Slice
from robotrial.datasets.lerobot.statistics import read_statistics
from robotrial.datasets.lerobot.tables import Rows, Tables
from robotrial.datasets.lerobot.totals import check_totals, read_splits
from robotrial.datasets.source import Camera, Frames, Listing, Piece, Source, Table
from robotrial.datasets.vectors import flat

_Extra = TypeVar("_Extra", Export, Modality)

_USUAL = {
    "action": (("action",), ("actions",)),
    "state": (("observation.state",), ("state",), (ENVIRONMENT_STATE,)),
}
"""LeRobot's names, then openpi's. The objects' state stands in only where there is no other."""
_ROTATIONS: dict[str | None, Rotation] = {"axis_angle": "axis_angle", "rotation_6d": "rot6d"}


class LeRobot(Source):
    def __init__(self, folder: Folder) -> None:
        super().__init__(folder)
        self._info = info = folder.json(INFO, Info)
        self.format = f"LeRobot {info.codebase_version}"
        self.control_hz = info.fps
        numeric = {key: each for key, each in info.features.items() if each.is_numeric}
        self.widths = {key: math.prod(each.shape) for key, each in numeric.items()}
        self.names = {key: each.labels for key, each in numeric.items()}
        self._tables = Tables(folder, sum(self.widths.values()))
        self._videos = Videos(folder, info, self.faults)
        self._modality = self._optional("meta/modality.json", Modality)
        self._export = self._optional("meta/robotrial.json", Export)
        self._tasks: dict[int, str] = {}
        with self.faults.noting():
            self._tasks = read_tasks(folder, info)
        listed = list_episodes(folder, info, self.faults)
        self._entries = self._present(listed)
        self._find_cameras()
        self._find_vectors("action", self._modality.action)
        self._find_vectors("state", self._modality.state)
        if spec := self._export.spec:
            declared = {"action": spec.action, "state": spec.state}
            self.layouts = {role: layout for role, layout in declared.items() if layout}
            self.control_hz, self.hold = spec.control_hz, spec.hold

    def read(self, index: int) -> Table:
        entry = self._entries[index]
        shared = self._info.codebase_version == "v3.0"
        rows, columns = self._tables.read(entry.table, entry.index if shared else None)
        if not rows.count:
            raise Unreadable(entry.table, "it has no rows")
        self._compare_with_metadata(entry, rows, columns)
        stamps = columns.get("timestamp")
        timestamps = None if stamps is None else flat(stamps)[:, 0].astype(np.float64)
        times = np.arange(rows.count) / self._info.fps if timestamps is None else timestamps
        origins = self._export.episodes
        origin = origins[entry.index] if 0 <= entry.index < len(origins) else Origin()
        return Table(
            entry.table,
            columns,
            self._frames(entry, rows, times),
            self._instruction(columns),
            timestamps,
            task=origin.task,
            seed=origin.seed,
            start=origin.start,
        )

    def statistics(self) -> Mapping[str, Mapping[str, Array]]:
        with self.faults.noting():
            return read_statistics(self.folder, self._info.codebase_version, list(self.widths))
        return {}

    def _optional(self, name: str, shape: type[_Extra]) -> _Extra:
        if name in self.folder:
            with self.faults.noting():
                return self.folder.json(name, shape)
        return shape()

    def _present(self, listed: list[Entry]) -> list[Entry]:
        info = self._info
        for entry in listed:
            if entry.table not in self.folder:
                self.faults.add(faults.MISSING_DATA, entry.table)
        present = [entry for entry in listed if entry.table in self.folder]
        self.absent = max(len(listed), info.total_episodes or 0) - len(present)
        videos = [clip.file for entry in listed for clip in entry.clips.values()]
        counts = {len(videos), sum(file in self.folder for file in videos)}
        check_totals(info, listed, len(self._tasks), counts, self.faults)
        splits = read_splits(info, listed, self.faults).items()
        self.episodes = [
            Listing(str(entry.index), tuple(name for name, held in splits if entry.index in held))
            for entry in present
        ]
        shared = (each.id for each in self.episodes if len(each.splits) > 1)
        self.faults.add_all(faults.SHARED_EPISODE, shared)
        return present

    def _find_cameras(self) -> None:
        aliases = {
            alias.original_key or f"observation.images.{name}": name
            for name, alias in self._modality.video.items()
        }
        absent = {}
        for key, feature in self._info.features.items():
            if feature.dtype not in ("video", "image"):
                continue
            if (size := picture_size(feature.shape)) is None or feature.is_depth:
                self.faults.add(faults.ASSUMED, f"{key} is not a colour picture, and is left out")
                continue
            files = [entry.clips[key].file for entry in self._entries if key in entry.clips]
            missing = [file for file in files if file not in self.folder]
            if files and missing == files:
                absent[key] = missing
                continue
            self.faults.add_all(faults.MISSING_VIDEO, missing)
            self.cameras[key] = Camera(aliases.get(key, lerobot_camera_name(key)), size)
        for key, missing in absent.items():
            if self.cameras:
                self.faults.add(faults.ABSENT_CAMERA, key, f"such as {missing[0]}")
            else:
                self.faults.add_all(faults.MISSING_VIDEO, missing)

    def _find_vectors(self, role: str, slices: Mapping[str, Slice]) -> None:
        choices = (tuple(key for key in keys if key in self.widths) for keys in _USUAL[role])
        usual = next(filter(None, choices), ())
        column = _USUAL[role][0][0]
        if slices:
            ordered = sorted(
                slices.items(), key=lambda e: (e[1].original_key or column, e[1].start)
            )
            self.pieces |= {f"{role}.{name}": _piece(name, each, column) for name, each in ordered}
            usual = tuple(f"{role}.{name}" for name, _ in ordered)
        elif not usual:
            usual = tuple(key for key in self.widths if key.startswith(f"{column}."))
            if usual:
                self.faults.add(faults.ASSUMED, f"the {role} is {' + '.join(usual)}")
        self.usual[role] = usual

    def _compare_with_metadata(
        self, entry: Entry, rows: Rows, columns: Mapping[str, Array]
    ) -> None:
        if entry.length not in (None, rows.count):
            detail = f"{rows.count:,}, not {entry.length:,}"
            self.faults.add(faults.WRONG_LENGTH, f"{entry.index} in {entry.table}", detail)
        if "frame_index" not in columns:
            self.faults.add(faults.ODD_METADATA, "the tables", "they have no frame_index")
        for key, width in self.widths.items():
            feature = self._info.features[key]
            if key not in columns:
                problem = "absent, or its rows differ in size"
            elif (found := flat(columns[key]).shape[1]) != width:
                problem = f"size {found}, not {width}"
            elif not feature.shape:
                problem = "shape [], and one number a row"
            elif feature.dtype.startswith("float") and columns[key].dtype.kind != "f":
                problem = f"{columns[key].dtype}, not {feature.dtype}"
            else:
                continue
            self.faults.add(faults.WRONG_SHAPE, key, problem)

    def _frames(self, entry: Entry, rows: Rows, times: Array) -> dict[str, Frames]:
        frames: dict[str, Frames] = {}
        for key in self.cameras:
            if (clip := entry.clips.get(key)) is None:
                frames[key] = partial(stored_pictures, self.folder, self._tables, rows, key)
            elif clip.file in self.folder:
                frames[key] = partial(self._videos.frames, entry.index, key, clip, times)
        return frames

    def _instruction(self, columns: Mapping[str, Array]) -> str:
        described = (
            alias.original_key or f"annotation.{name}"
            for name, alias in self._modality.annotation.items()
            if name.endswith("task_description")
        )
        for column in (key for key in columns if key.endswith(".validity")):
            if label := self._tasks.get(columns[column].flat[0].item()):
                self.faults.add(
                    faults.ASSUMED, f"the task {label!r} is a label, not an instruction"
                )
        key = next((key for key in (*described, "task_index") if key in columns), None)
        task = columns[key].flat[0].item() if key else None
        if key and self._tasks and task not in self._tasks:
            self.faults.add(faults.ODD_METADATA, "the list of tasks", f"it lacks task {task}")
        return "" if task is None else self._tasks.get(task, "")


def _piece(name: str, declared: Slice, column: str) -> Piece:
    part = Part(
        name,
        declared.end - declared.start,
        mode=None if declared.absolute is None else "absolute" if declared.absolute else "delta",
        rotation=_ROTATIONS.get(declared.rotation_type),
    )
    return Piece(declared.original_key or column, slice(declared.start, declared.end), part)
