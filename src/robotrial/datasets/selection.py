"""A source, as a study's entry chooses and describes it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from robotrial.core.dataset import DatasetEntry, DatasetRecord, Episode
from robotrial.core.errors import InputError, unknown
from robotrial.core.records import Finding
from robotrial.core.spacing import spread
from robotrial.core.spec import Array, Image, Spec
from robotrial.datasets.faults import (
    LFS_POINTER,
    MISFIT_STATISTICS,
    MISSHAPEN,
    ZERO_PADDING,
    Unreadable,
)
from robotrial.datasets.source import Source, Table
from robotrial.datasets.vectors import Vector, flat

_MASKS = ("action_is_pad", "actions_is_pad", "is_pad", "padding")
_TRIED_FOR_SIZES = 16


class Selection:
    """The one implementation of `Dataset`. Several threads may read from it at once."""

    def __init__(self, source: Source, entry: DatasetEntry) -> None:
        self._source, self._entry = source, entry
        for name in source.folder.pointers():
            source.faults.add(LFS_POINTER, name)
        self._indices = self._choose_episodes()
        self._keys = self._name_cameras()
        widths = self._measure_columns()
        action, state = (
            Vector.choose(role, source, widths, chosen, parts) if widths else None
            for role, chosen, parts in (
                ("action", entry.action, entry.action_parts),
                ("state", entry.state, entry.state_parts),
            )
        )
        self._action, self._state = action, state
        self.action_names = action.names if action else ()
        self.state_names = state.names if state else ()
        self.spec = Spec(
            action.layout if action else None,
            state.layout if state else None,
            {name: source.cameras[key].size for name, key in self._keys.items()},
            entry.control_hz or source.control_hz,
            source.hold if entry.action is None else None,
        )
        self.splits = tuple(dict.fromkeys(filter(None, map(self._split_of, self._indices))))
        self.others = tuple(str(source.folder.path(name)) for name in source.others)
        self.record = DatasetRecord(
            name=entry.dataset,
            format=source.format,
            revision=source.folder.revision(),
            split=entry.split,
            episodes=len(self),
        )

    @cached_property
    def statistics(self) -> Mapping[str, Mapping[str, Array]]:
        stored = self._source.statistics()
        vectors = {"action": self._action, "state": self._state}
        for vector in filter(None, vectors.values()):
            self._source.faults.add_all(MISFIT_STATISTICS, vector.misfits(stored))
        found = {role: vector.statistics(stored) for role, vector in vectors.items() if vector}
        return {role: each for role, each in found.items() if each}

    @property
    def whole(self) -> bool:
        return len(self) == len(self._source.episodes) and not self._source.absent

    @property
    def findings(self) -> Sequence[Finding]:
        return self._source.faults.findings

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: int) -> Episode:
        try:
            return self._episode(self._indices[index])
        except Unreadable as error:
            self._source.faults.note(error)
            raise

    def __iter__(self) -> Iterator[Episode]:
        for index in range(len(self)):
            try:
                yield self[index]
            except Unreadable:
                continue

    def _split_of(self, index: int) -> str | None:
        return self._entry.split or next(iter(self._source.episodes[index].splits), None)

    def _choose_episodes(self) -> list[int]:
        listed, split = self._source.episodes, self._entry.split
        indices = [i for i, each in enumerate(listed) if split is None or split in each.splits]
        if split is not None and not indices:
            raise unknown("split", split, dict.fromkeys(s for each in listed for s in each.splits))
        return spread(indices, self._entry.episodes or len(indices))

    def _name_cameras(self) -> dict[str, str]:
        """Our name for each camera, to the source's."""
        cameras, renamed = self._source.cameras, self._entry.cameras
        usual = [camera.name for camera in cameras.values()]
        for old in renamed:
            if old not in cameras and old not in usual:
                raise unknown("camera", old, usual)
        names = [
            renamed.get(key) or renamed.get(name) or (name if usual.count(name) == 1 else key)
            for key, name in zip(cameras, usual, strict=True)
        ]
        if len(set(names)) < len(names):
            raise InputError(f"`cameras` gives two cameras one name: {names}. Rename both.")
        return dict(zip(names, cameras, strict=True))

    def _measure_columns(self) -> dict[str, int]:
        """Each column's size, from an episode: declared sizes can be false."""
        usual = {
            self._source.pieces[name].column if name in self._source.pieces else name
            for names in self._source.usual.values()
            for name in names
        }
        for index in spread(self._indices, _TRIED_FOR_SIZES):
            try:
                table = self._source.read(index)
            except Unreadable as error:
                self._source.faults.note(error)
                continue
            found = {name: flat(each).shape[1] for name, each in table.columns.items() if each.size}
            if found and usual <= found.keys():
                return found
        return self._source.widths

    def _episode(self, index: int) -> Episode:
        table, name = self._source.read(index), self._source.episodes[index].id
        place = f"{name} in {table.file}"
        lengths = {len(column) for column in table.columns.values()}
        if len(lengths) != 1 or 0 in lengths:
            counts = " or ".join(map(str, sorted(lengths))) or "no"
            raise Unreadable(place, f"its columns have {counts} rows", MISSHAPEN)
        (length,) = lengths
        vectors = (self._action, self._state)
        action, state = (each.of(table.columns, place) if each else None for each in vectors)
        used = {column for each in vectors if each for column in each.whole_columns()}
        return Episode(
            id=name,
            length=length,
            action=action,
            state=state,
            frames=partial(self._frames, table, place, length),
            cameras=tuple(camera for camera, key in self._keys.items() if key in table.frames),
            instruction=table.instruction,
            split=self._split_of(index),
            timestamps=table.timestamps,
            padding=self._padding(table, name, action, state),
            columns={key: column for key, column in table.columns.items() if key not in used},
            task=table.task,
            seed=table.seed,
            start=table.start,
        )

    def _padding(
        self, table: Table, name: str, action: Array | None, state: Array | None
    ) -> Array | None:
        for key in _MASKS:
            if key in table.columns:
                return np.asarray(flat(table.columns[key])[:, 0] != 0)
        if table.padding is not None or action is None or state is None:
            return table.padding
        # A resting robot may be sent zeros, but its whole state does not drop to zero and stay.
        real = np.flatnonzero(action.any(axis=1) | state.any(axis=1))
        if not len(real) or real[-1] == len(state) - 1 or np.count_nonzero(state[real[-1]]) < 2:
            return None
        self._source.faults.add(ZERO_PADDING, f"episode {name}", f"from row {real[-1] + 1}")
        return np.asarray(np.arange(len(state)) > real[-1])

    def _frames(
        self, table: Table, place: str, length: int, camera: str, rows: Sequence[int]
    ) -> Iterator[Image]:
        if camera not in self._keys:
            raise unknown("camera", camera, self._keys)
        if self._keys[camera] not in table.frames:
            raise InputError(f"The camera {camera!r} has no file for episode {place}.")
        rows = [int(row) for row in rows]
        if any(a > b for a, b in pairwise([0, *rows, length - 1])):
            raise InputError(f"Rows must ascend, and lie between 0 and {length - 1}.")
        try:
            yield from table.frames[self._keys[camera]](rows)
        except Unreadable as error:
            self._source.faults.note(error)
            raise
