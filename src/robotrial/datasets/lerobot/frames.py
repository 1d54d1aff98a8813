"""From an episode's rows to its pictures."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from robotrial.core.spec import Array, Image
from robotrial.core.words import counted
from robotrial.datasets.faults import (
    FEW_KEYFRAMES,
    FRAME_COUNT,
    FRAME_OFFSET,
    FRAME_RATE,
    TIME_UNIT,
    WRONG_CODEC,
    Faults,
    Unreadable,
)
from robotrial.datasets.folder import Folder
from robotrial.datasets.lerobot.catalogue import Clip
from robotrial.datasets.lerobot.metadata import Info
from robotrial.datasets.lerobot.tables import Rows, Tables
from robotrial.datasets.pictures import from_bytes
from robotrial.video.decoding import BadVideo, Decoder, Decoders

_PICTURES_AT_ONCE = 256
_SLOW_RUN = 100
_UNITS = {1e3: "milliseconds", 1e6: "microseconds", 1e9: "nanoseconds"}
"""By how many there are in a second."""
_ENCODERS = {"libsvtav1": "av1", "libaom-av1": "av1", "libx264": "h264", "avc1": "h264"}


class Videos:
    def __init__(self, folder: Folder, info: Info, faults: Faults) -> None:
        self._folder, self._info, self._faults = folder, info, faults
        self._decoders = Decoders()

    def frames(
        self, episode: int, key: str, clip: Clip, timestamps: Array, rows: Sequence[int]
    ) -> Iterator[Image]:
        try:
            with self._decoders.borrow(self._folder.path(clip.file)) as video:
                self._compare_codec(key, video)
                times = clip.start + self._times(episode, clip, timestamps, video)
                tolerance, end = 0.5 / self._info.fps, clip.end or np.inf
                for time in times[list(rows)].tolist():
                    # The file goes on with another episode, whose frames must not pass for these.
                    if not clip.start - tolerance <= time < end - tolerance:
                        raise BadVideo(f"episode {episode} has no frame at {time:.2f} s")
                    yield video.frame_at(time, tolerance)
                if video.longest_run > _SLOW_RUN:
                    self._faults.add(FEW_KEYFRAMES, key)
        except BadVideo as error:
            raise self._folder.unreadable(clip.file, error) from None

    def _compare_codec(self, key: str, video: Decoder) -> None:
        declared = str(self._info.features[key].details.get("video.codec", video.codec))
        if _ENCODERS.get(declared, declared) != video.codec:
            self._faults.add(WRONG_CODEC, key, f"{video.codec}, not {declared}")

    def _in_seconds(self, episode: int, timestamps: Array) -> Array:
        """Rounded to whole units or not, rows in another unit stand for evenly spaced frames."""
        step = np.median(np.diff(timestamps)) if len(timestamps) > 1 else 0.0
        units = _UNITS | ({self._info.fps: "frames"} if step == 1 and self._info.fps > 2 else {})
        for count, unit in units.items():
            if 0.5 < step * self._info.fps / count < 2:
                self._faults.add(TIME_UNIT, f"episode {episode}", f"{unit}, {step:g} a row")
                return np.arange(len(timestamps)) / self._info.fps
        return timestamps

    def _times(self, episode: int, clip: Clip, timestamps: Array, video: Decoder) -> Array:
        """When each row's frame is shown, from the start of the clip."""
        fps, rows = self._info.fps, len(timestamps)
        if not np.isfinite(timestamps).all():
            raise Unreadable(clip.file, f"the timestamps of episode {episode} are not all numbers")
        timestamps = self._in_seconds(episode, timestamps)
        if clip.end is not None:
            frames = round((clip.end - clip.start) * fps)
        elif video.count is None:
            return timestamps
        elif video.count == rows and abs(fps / video.fps - 1) * rows > 1:
            self._faults.add(FRAME_RATE, clip.file, f"{video.fps:g} a second, not {fps:g}")
            return np.arange(rows) / video.fps
        else:
            frames = video.count if video.count == rows else round(video.count * fps / video.fps)
        if frames != rows:
            detail = f"{frames:,} frames for the {rows:,} rows of episode {episode}"
            self._faults.add(FRAME_COUNT, clip.file, detail)
        elif timestamps.min() == timestamps[0] >= 0.5 / fps:
            late = f"by {timestamps[0]:.3g} s, or {counted(round(timestamps[0] * fps), 'frame')}"
            self._faults.add(FRAME_OFFSET, f"episode {episode}", late)
            return np.asarray(timestamps - timestamps[0])
        return timestamps


def stored_pictures(
    folder: Folder, tables: Tables, place: Rows, key: str, rows: Sequence[int]
) -> Iterator[Image]:
    """The pictures of an `image` feature, which lie in the table or in files that it names."""
    for _, group in groupby(rows, lambda row: row // _PICTURES_AT_ONCE):
        near = list(group)
        table = tables.pictures(place, key, near[0], near[-1] - near[0] + 1)
        for row in near:
            cell = table.row(row - near[0], named=True)
            if cell.get("bytes"):
                yield from_bytes(cell["bytes"], place.file)
            else:
                name = str(cell.get("path"))
                yield from_bytes(folder.path(name).read_bytes(), name)
