"""Diffusion Policy's zarr replay buffer: arrays that run through all episodes."""

from __future__ import annotations

import re
import threading
import zipfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import zarr

from robotrial.core.errors import InputError
from robotrial.core.pictures import picture_size
from robotrial.core.spec import Array, Image
from robotrial.datasets.faults import ASSUMED, Fault, Unreadable, brief
from robotrial.datasets.folder import Folder
from robotrial.datasets.pictures import from_array, scale_of
from robotrial.datasets.source import Camera, Frames, Listing, Source, Table

_ENDS = "meta/episode_ends"
_ARRAY = re.compile(rf"({_ENDS}|data/.+)/(\.zarray|zarr\.json)")
# The only way to spell "pickle" in JSON without those letters is with an escape.
_MAY_UNPICKLE = re.compile(rb"pickle|\\", re.IGNORECASE)
_LARGEST_BLOCK = 256 << 20
_WIDEST_COLUMN = 4096
_MISSING_CHUNK = Fault(
    "missing_chunk",
    "warning",
    "The store lacks {}",
    "chunk",
    "They read as zeros. Unless that is what was recorded, copy the store again.",
)


class _Column:
    """An array that keeps its last chunks, since chunks ignore the borders of episodes."""

    def __init__(self, array: Any, name: str, folder: Folder) -> None:
        self.shape: tuple[int, ...] = array.shape
        self._array, self._name, self._folder = array, name, folder
        self._chunk = array.chunks[0]
        row_bytes = max(1, array.dtype.itemsize * int(np.prod(self.shape[1:])))
        self._rows = min(self._chunk, max(1, _LARGEST_BLOCK // row_bytes))
        self._held: dict[int, Array] = {}
        self._lock = threading.Lock()

    def rows(self, first: int, end: int) -> Array:
        if end > self.shape[0]:
            raise Unreadable(self._name, f"it has {self.shape[0]:,} rows, fewer than {_ENDS} says")
        with self._lock:
            starts = range(first - first % self._rows, end, self._rows)
            return np.concatenate([self._block(at)[max(0, first - at) : end - at] for at in starts])

    def _block(self, start: int) -> Array:
        if start not in self._held:
            try:
                found = self._array[start : start + self._rows]
            except Exception as error:  # each codec has errors of its own
                name = self.chunk_file(start // self._chunk)
                raise self._folder.unreadable(name, error) from None
            self._held = dict([*self._held.items(), (start, found)][-2:])
        return self._held[start]

    def chunk_file(self, chunk: int) -> str:
        return f"{self._name}/{chunk}" + ".0" * (len(self.shape) - 1)

    def chunk_files(self) -> list[str]:
        """The first file of each run of rows, as zarr 2 names it."""
        return [self.chunk_file(chunk) for chunk in range(-(-self.shape[0] // self._chunk))]


class ReplayBuffer(Source):
    format = "Diffusion Policy zarr"

    def __init__(self, folder: Folder) -> None:
        super().__init__(folder)
        self._columns: dict[str, _Column] = {}
        self._pictures: dict[str, _Column] = {}
        self._scales: dict[str, float] = {}
        store, described = self._open_store()
        if _ENDS not in described:
            raise InputError(f"{folder.root} has no {_ENDS}, so it is not a replay buffer.")
        ends = self._open_array(store, _ENDS, described.pop(_ENDS))
        self._ends = [0, *map(int, ends.rows(0, ends.shape[0]).ravel() if ends.shape[0] else ())]
        if any(a >= b for a, b in pairwise(self._ends)):
            raise Unreadable(_ENDS, "its numbers do not rise from above zero")
        self.episodes = [Listing(str(index)) for index in range(len(self._ends) - 1)]
        for name, description in described.items():
            with self.faults.noting():
                self._add(name, self._open_array(store, name, description))
        self.usual = {role: (role,) for role in ("action", "state") if role in self._columns}

    def read(self, index: int) -> Table:
        first, end = self._ends[index : index + 2]
        columns = {}
        for key, column in self._columns.items():
            with self.faults.noting():
                columns[key] = column.rows(first, end)
        frames: dict[str, Frames] = {key: partial(self._frames, key, first) for key in self.cameras}
        return Table("data", columns, frames)

    def _frames(self, key: str, first: int, rows: Sequence[int]) -> Iterator[Image]:
        for row in rows:
            picture = self._pictures[key].rows(first + row, first + row + 1)[0]
            if key not in self._scales and picture.any():
                self._scales[key] = scale_of(picture)
                if picture.dtype.kind == "f":
                    top = 255 / self._scales[key]
                    self.faults.add(ASSUMED, f"{key} is {picture.dtype} on a scale of 0 to {top:g}")
            yield from_array(picture, self._scales.get(key, 1.0))

    def _open_store(self) -> tuple[Any, dict[str, bytes]]:
        """The store, and each array's description as it is written."""
        files = list(self.folder.sizes)
        if len(files) > 1 or not files[0].endswith(".zip"):
            found = filter(None, map(_ARRAY.fullmatch, files))
            return str(self.folder.root), _joined(found, lambda n: self.folder.path(n).read_bytes())
        path = self.folder.path(files[0])
        try:
            with zipfile.ZipFile(path) as archive:
                found = filter(None, map(_ARRAY.fullmatch, archive.namelist()))
                return zarr.storage.ZipStore(str(path), mode="r"), _joined(found, archive.read)
        except zipfile.BadZipFile as error:
            raise self.folder.unreadable(files[0], error) from None

    def _open_array(self, store: Any, name: str, description: bytes) -> _Column:
        if _MAY_UNPICKLE.search(description):
            raise Unreadable(name, "it may hold pickles, which robotrial never loads")
        try:
            array = zarr.open_array(store=store, path=name, mode="r")
        except Exception as error:  # as above
            raise Unreadable(name, brief(error)) from None
        if array.dtype.kind not in "biuf" or not array.shape:
            raise Unreadable(name, "it does not hold rows of numbers, and is left out", ASSUMED)
        column = _Column(array, name, self.folder)
        files = column.chunk_files()
        if f"{name}/.zarray" in self.folder and b'"/"' not in description:
            self.faults.add_all(_MISSING_CHUNK, (f for f in files if f not in self.folder))
        return column

    def _add(self, name: str, column: _Column) -> None:
        key, width = name.removeprefix("data/"), int(np.prod(column.shape[1:]))
        if column.shape[0] > self._ends[-1]:
            beyond = f"{name} has rows past the last episode, which are left out"
            self.faults.add(ASSUMED, beyond)
        if size := picture_size(column.shape[1:]):
            self._pictures[key] = column
            self.cameras[key] = Camera("image" if key == "img" else key, size)
        elif width <= _WIDEST_COLUMN:
            self._columns[key], self.widths[key] = column, width


def _joined(found: Iterator[re.Match[str]], read: Callable[[str], bytes]) -> dict[str, bytes]:
    """An array may be described in both versions of the format, and zarr may read either."""
    described: dict[str, bytes] = {}
    for match in found:
        described[match[1]] = described.get(match[1], b"") + read(match[0])
    return {name: text for name, text in described.items() if b'"shape"' in text or name == _ENDS}
