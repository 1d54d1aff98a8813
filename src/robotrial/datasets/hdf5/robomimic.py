"""robomimic's layout, which LIBERO shares and robosuite's raw recordings begin."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import partial
from statistics import mode
from typing import Any

from robotrial.core.pictures import picture_size
from robotrial.core.spec import Array, Layout, Part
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
from robotrial.datasets.source import Camera, Frames, Listing, Piece, Source, Table

_POSE = (
    Part("position", 3, mode="delta"),
    Part("rotation", 3, mode="delta", rotation="axis_angle"),
)
_GRIPPER = Part("gripper", gripper="high_closes")
_POSITION = Part("eef_position", 3, unit="m")
_STATES = (
    {
        "obs/ee_pos": _POSITION,
        "obs/ee_ori": Part("eef_rotation", 3, rotation="axis_angle"),
        "obs/gripper_states": Part("gripper_qpos", 2),
    },
    {
        "obs/robot0_eef_pos": _POSITION,
        "obs/robot0_eef_quat": Part("eef_quat", 4, rotation="quat_xyzw"),
        "obs/robot0_gripper_qpos": Part("gripper_qpos", 2),
    },
)
"""LIBERO's, then robomimic's."""


@dataclass(frozen=True)
class _File:
    name: str
    instruction: str
    late: bool
    """LIBERO stores in row j what was observed after action j."""
    upside_down: bool


class Robomimic(Source):
    def __init__(self, folder: Folder, readable: str) -> None:
        super().__init__(folder)
        self._demos: list[tuple[_File, str]] = []
        names = self._alike() or [readable]
        with opened(folder, names[0]) as file:
            self._describe(file["data"])
        for name in names:
            with self.faults.noting(), opened(folder, name) as file:
                self._list_demos(name, file)

    def read(self, index: int) -> Table:
        held, demo = self._demos[index]
        frames: dict[str, Frames] = {}
        with opened(self.folder, held.name) as file:
            group = file["data"][demo]
            arrays, rows = arrays_in(group), len(group["actions"])
            if (said := group.attrs.get("num_samples", rows)) != rows:
                detail = f"{rows:,}, not {said}"
                self.faults.add(faults.WRONG_LENGTH, f"{demo} in {held.name}", detail)
            for key in self.cameras:
                path = f"data/{demo}/{key}"
                if has_frames(arrays.get(key), rows, f"{path} in {held.name}", self.faults):
                    frames[key] = partial(
                        read_frames, self.folder, held.name, path, upside_down=held.upside_down
                    )
            columns = read_columns(arrays)
        if len(columns.get("states", ())) == rows + 1:  # robosuite may keep the final state
            columns["states"] = columns["states"][:-1]
        return Table(
            held.name, _realign(columns) if held.late else columns, frames, held.instruction
        )

    def _alike(self) -> list[str]:
        """The readable files that have the commonest size of action."""
        sizes: dict[str, int] = {}
        for name in sorted(self.folder.sizes, key=by_number):
            with self.faults.noting(), opened(self.folder, name) as file:
                data = file["data"]
                sizes[name] = data[min(data, key=by_number)]["actions"].shape[1]
        usual = mode(sizes.values()) if sizes else None
        self.others = [name for name, size in sizes.items() if size != usual]
        for name in self.others:
            self.faults.add(faults.OTHER_DATASET, name, f"{sizes[name]}, not {usual}")
        return [name for name, size in sizes.items() if size == usual]

    def _describe(self, data: Any) -> None:
        arrays = arrays_in(data[min(data, key=by_number)])
        shapes = {key: array.shape[1:] for key, array in arrays.items()}
        seen = [key for key in shapes if key.startswith("obs/")]
        libero = "problem_info" in data.attrs or "obs/agentview_rgb" in shapes
        self.format = f"{'LIBERO' if libero else 'robomimic' if seen else 'robosuite'} HDF5"
        for key in seen:
            if size := picture_size(shapes[key]):
                self.cameras[key] = Camera(_camera_name(key), size)
        self.usual = {"action": ("actions",)}
        known = [p for p in _STATES if all(shapes.get(key) == (p[key].size,) for key in p)]
        if known and "obs/robot1_eef_pos" not in shapes:
            self.usual["state"] = tuple(known[0])
            self.pieces = {key: Piece(key, part=part) for key, part in known[0].items()}
        elif vectors := tuple(key for key in seen if len(shapes[key]) < 2):
            self.usual["state"] = vectors
            self.faults.add(faults.ASSUMED, f"the state is {' + '.join(vectors)}")
        else:
            self.faults.add(faults.ASSUMED, "it has no observations, so there is no state")
        self._describe_control(data, shapes["actions"][0], libero)

    def _describe_control(self, data: Any, size: int, libero: bool) -> None:
        settings = _parsed(data, "env_args").get("env_kwargs") or _parsed(data, "env_info")
        self.control_hz = float(settings.get("control_freq") or 0) or (20.0 if libero else None)
        controller = settings.get("controller_configs") or {}
        if "body_parts" in controller:  # since robosuite 1.5
            controller = controller["body_parts"].get("right", {})
        delta = controller.get("control_delta", True) and controller.get("input_type") != "absolute"
        pose = controller.get("type") == "OSC_POSE" or (libero and not controller)
        if pose and delta and size in (6, 7):
            parts = _POSE if size == 6 else (*_POSE, _GRIPPER)
            self.layouts["action"] = Layout.of(*parts, limit=float(controller.get("input_max", 1)))

    def _list_demos(self, name: str, file: Any) -> None:
        data = file["data"]
        demos = sorted(data, key=by_number)
        words = _parsed(data, "problem_info").get("language_instruction", "")
        raw = "opengl" if self.format.startswith("LIBERO") else "opencv"
        held = _File(
            name,
            "".join(words).strip('"'),
            late="problem_info" in data.attrs and f"{demos[0]}/obs" in data,
            upside_down=_text(data.attrs.get("macros_image_convention", raw)) == "opengl",
        )
        if held.late:
            self.faults.add(faults.ASSUMED, "each observation is paired with the next row's action")
        if held.upside_down and self.cameras:
            self.faults.add(faults.ASSUMED, "the frames are stored upside down, and turned upright")
        if (said := data.attrs.get("num_demos", len(demos))) != len(demos):
            self.faults.add(faults.FALSE_TOTAL, f"num_demos in {name}", f"{said}, for {len(demos)}")
        masks = {split: set(map(_text, each[()])) for split, each in file.get("mask", {}).items()}
        # robomimic's other masks, such as 20_percent, are subsets that cut across the splits.
        order = sorted(masks, key=lambda split: split not in ("train", "valid"))
        prefix = f"{name.rpartition('.')[0]}/" if len(self.folder.sizes) > 1 else ""
        for demo in demos:
            splits = tuple(split for split in order if demo in masks[split])
            if {"train", "valid"} <= set(splits):
                self.faults.add(faults.SHARED_EPISODE, prefix + demo)
            self.episodes.append(Listing(prefix + demo, splits))
            self._demos.append((held, demo))


def _realign(columns: dict[str, Array]) -> dict[str, Array]:
    """The first action has no observation before it, and the last observation no action."""
    return {
        key: column[:-1] if key.startswith(("obs/", "robot_states")) else column[1:]
        for key, column in columns.items()
    }


def _camera_name(key: str) -> str:
    name = key.removeprefix("obs/").removesuffix("_image").removesuffix("_rgb")
    return "wrist" if name in ("eye_in_hand", "robot0_eye_in_hand") else name


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _parsed(data: Any, attribute: str) -> Any:
    return json.loads(data.attrs.get(attribute, "{}"))
