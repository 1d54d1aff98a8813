"""Frames of a video by time, for the least decoding that the file allows."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import av
from av.video.reformatter import VideoReformatter

from robotrial.core.spec import Image

_NEAR, _FAR = 16, 300
"""In frames. Reading past fewer packets beats a seek; a longer gap surely holds a keyframe."""
_MOST_IDLE = 8
# The colour converter would start a pool of threads for every decoder, where PyAV lets it.
_ONE_THREAD: dict[str, Any] = {"threads": 1} if int(av.__version__.split(".")[0]) >= 17 else {}


class BadVideo(Exception):
    """The file cannot be decoded, or lacks the frame. The message does not name the file."""


class Decoder:
    """One open video, for one thread at a time. It uses one core, and releases the GIL."""

    def __init__(self, path: Path) -> None:
        try:
            # Naming the format keeps a playlist that poses as a video from opening other files.
            known = "matroska" if path.suffix in (".mkv", ".webm") else "mp4"
            self._container = av.open(str(path.absolute()), format=known)
        except av.FFmpegError as error:
            raise BadVideo("it is cut short, or is not a video") from error
        streams: Any = self._container.streams.video
        if not streams or not streams[0].time_base or not streams[0].guessed_rate:
            self.close()
            raise BadVideo("it holds no video")
        self._stream = streams[0]
        self._codec = self._stream.codec_context
        self._codec.thread_count = 1
        self._tick = float(self._stream.time_base)
        self._converter = VideoReformatter()
        self.fps = float(self._stream.average_rate or self._stream.guessed_rate)
        self.count: int | None = self._stream.frames or None
        """Frames, by the file's index."""
        self.codec = str(self._codec.codec.canonical_name)
        self._period = 1 / self.fps / self._tick
        self._keyframe_gap = float(_FAR)
        self.longest_run = 0
        """The most frames in a row, so far, without a keyframe."""
        self._restart()

    def frame_at(self, time: float, tolerance: float) -> Image:
        """The frame within `tolerance` seconds of `time`. Fastest when times ascend."""
        target = time / self._tick
        slack = tolerance / self._tick
        # A video may be faster than its table, and then several frames lie within tolerance.
        earliest = target - min(slack, self._period / 2)
        try:
            frame = self._find(earliest, target + slack)
            if frame is None:
                raise BadVideo(f"it has no frame at {time:.2f} s")
            converted = self._converter.reformat(frame, format="rgb24", **_ONE_THREAD)
        except av.FFmpegError as error:
            raise BadVideo(f"it is damaged at {time:.2f} s") from error
        return cast(Image, converted.to_ndarray())

    def close(self) -> None:
        self._container.close()

    def _find(self, earliest: float, latest: float) -> Any:
        last = self._last.pts if self._last is not None else None
        if last is not None and earliest <= last <= latest:
            return self._last
        gap = (earliest - (last or 0)) / self._period
        if (last is not None and last > latest) or gap > max(_NEAR, self._keyframe_gap):
            self._seek(earliest + self._period / 2)
        frame = self._advance(earliest)
        if frame is not None and frame.pts > latest:
            # In an open group of pictures, a seek can land just after the frame.
            self._seek(earliest - _FAR * self._period)
            frame = self._advance(earliest)
        return frame if frame is not None and frame.pts <= latest else None

    def _seek(self, pts: float) -> None:
        self._container.seek(max(0, round(pts)), stream=self._stream)
        self._restart()

    def _restart(self) -> None:
        self._demuxer: Iterator[Any] = self._container.demux(self._stream)
        self._packets: deque[Any] = deque()
        self._decoded: deque[Any] = deque()
        self._last: Any = None
        self._keyframe: int | None = None

    def _advance(self, earliest: float) -> Any:
        """The first frame from `earliest` on, or None at the end of the file."""
        if self._last is None or earliest - self._last.pts > self._period:
            self._skip_to_keyframe(earliest + self._period)
        while True:
            while self._decoded:
                self._last = self._decoded.popleft()
                if self._last.pts >= earliest:
                    return self._last
            packet = self._packets.popleft() if self._packets else self._read()
            if packet is None:
                return None
            if packet.is_corrupt:
                raise BadVideo("it is cut short")
            self._decoded.extend(self._codec.decode(packet))

    def _skip_to_keyframe(self, before: float) -> None:
        """Drops, undecoded, all that precedes the last keyframe that is shown before `before`."""
        packets = self._packets
        while not packets or (packets[-1].dts is not None and packets[-1].dts < before):
            if (packet := self._read()) is None:
                break
            packets.append(packet)
        keys = [i for i, each in enumerate(packets) if each.is_keyframe and each.pts < before]
        if keys and keys[-1]:
            for _ in range(keys[-1]):
                packets.popleft()
            self._decoded.clear()
            self._codec.flush_buffers()

    def _read(self) -> Any:
        packet = next(self._demuxer, None)
        if packet is not None and packet.is_keyframe:
            if self._keyframe is not None:
                self._keyframe_gap = min(_FAR, (packet.pts - self._keyframe) / self._period)
            self._keyframe = packet.pts
        elif packet is not None and packet.pts is not None and self._keyframe is not None:
            run = round((packet.pts - self._keyframe) / self._period)
            self.longest_run = max(self.longest_run, run)
        return packet


class Decoders:
    """Keeps a few videos open, so that an episode goes on where the last one in its file ended."""

    def __init__(self) -> None:
        self._idle: list[tuple[Path, int, Decoder]] = []
        self._lock = threading.RLock()  # a dropped generator may return its decoder at any time

    @contextmanager
    def borrow(self, path: Path) -> Iterator[Decoder]:
        """A decoder that no other thread holds. Raises `BadVideo`."""
        process = os.getpid()  # a forked process shares its parent's place in the file
        with self._lock:
            held = next((e for e in reversed(self._idle) if e[:2] == (path, process)), None)
            if held:
                self._idle.remove(held)
        decoder = held[2] if held else Decoder(path)
        try:
            yield decoder
        except GeneratorExit:  # the reader wanted no more frames
            self._keep(path, decoder)
            raise
        except BaseException:
            decoder.close()
            raise
        self._keep(path, decoder)

    def _keep(self, path: Path, decoder: Decoder) -> None:
        with self._lock:
            self._idle.append((path, os.getpid(), decoder))
            if len(self._idle) > _MOST_IDLE:
                self._idle.pop(0)[2].close()
