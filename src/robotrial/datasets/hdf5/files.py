"""What the HDF5 layouts share."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import h5py
import numpy as np

from robotrial.core.pictures import picture_size
from robotrial.core.spec import Array, Image
from robotrial.datasets.faults import FRAME_COUNT, MISSING_VIDEO, Faults, Unreadable
from robotrial.datasets.folder import Folder
from robotrial.datasets.pictures import from_array, from_bytes, scale_of

_CHUNK_CACHE = 64 << 20
_WIDEST_COLUMN, _MOST_ROWS = 4096, 10_000_000


@contextmanager
def opened(folder: Folder, name: str) -> Iterator[Any]:
    """The file. Whatever fails while it is read raises `Unreadable`."""
    try:
        with h5py.File(folder.path(name), "r", rdcc_nbytes=_CHUNK_CACHE, locking=False) as file:
            yield file
    except Unreadable:
        raise
    # h5py raises each of these for a damaged file, or for a group where an array belongs.
    except (AttributeError, LookupError, OSError, RuntimeError, TypeError, ValueError) as error:
        raise folder.unreadable(name, error) from None


def by_number(name: str) -> list[tuple[int, str]]:
    """A sort key that puts demo_2 before demo_10."""
    return [(len(run) if run.isdigit() else 0, run) for run in re.split(r"(\d+)", name)]


def arrays_in(group: Any, depth: int = 2) -> dict[str, Any]:
    """The numeric arrays that have rows, by their path from the group. Nothing is read."""
    found: dict[str, Any] = {}
    for name, item in group.items():
        if isinstance(item, h5py.Group) and depth and name != "next_obs":
            found |= {f"{name}/{key}": each for key, each in arrays_in(item, depth - 1).items()}
        elif isinstance(item, h5py.Dataset) and item.dtype.kind in "biuf" and item.shape:
            found[name] = item
    return found


def read_columns(arrays: dict[str, Any]) -> dict[str, Array]:
    """All but pictures, depth maps and point clouds."""
    return {
        name: array[()]
        for name, array in arrays.items()
        if math.prod(array.shape[1:]) <= _WIDEST_COLUMN
        and len(array) <= _MOST_ROWS
        and not picture_size(array.shape[1:])
    }


def has_frames(array: Any | None, rows: int, place: str, faults: Faults) -> bool:
    """Whether a camera's array is there. It is a fault if not, or if it has too few or many."""
    if array is None:
        faults.add(MISSING_VIDEO, place)
    elif len(array) != rows:
        faults.add(FRAME_COUNT, place, f"{len(array):,} frames for {rows:,} rows")
    return array is not None


def read_frames(
    folder: Folder, name: str, key: str, rows: Sequence[int], *, upside_down: bool = False
) -> Iterator[Image]:
    with opened(folder, name) as file:
        array = file[key]
        scale = 1.0 if array.dtype.kind != "f" else scale_of(array[len(array) // 2])
        for row in rows:
            picture = from_array(array[row], scale) if array.ndim > 2 else _jpeg(array[row], name)
            yield np.ascontiguousarray(picture[::-1]) if upside_down else picture


def _jpeg(padded: Array, name: str) -> Image:
    # ALOHA hands RGB to OpenCV, which takes it for BGR: the stored JPEG has red and blue swapped.
    return np.ascontiguousarray(from_bytes(padded.tobytes(), name)[..., ::-1])
