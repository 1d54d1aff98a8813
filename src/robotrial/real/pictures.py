"""Cameras: reading them, noticing one that froze, and filming them off the loop's thread."""

from __future__ import annotations

import math
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import PIL.Image

from robotrial.core.real import RealSetup
from robotrial.core.spec import Image
from robotrial.core.user_code import explain
from robotrial.real.controls import DeviceFault, StaleObservation
from robotrial.rollout.clock import Timer
from robotrial.video import Video

_MOST_WAITING = 64
_TILE = (480, 854)
_OPENING_SECONDS = 10.0


def mosaic(frames: Sequence[Image]) -> Image:
    """All cameras in one picture, each thinned to a size that encodes quickly."""
    tiles = []
    for frame in frames:
        every = math.ceil(max(np.divide(frame.shape[:2], _TILE)) / 1.25)
        tiles.append(frame[::every, ::every])
    height, width = (max(tile.shape[axis] for tile in tiles) for axis in (0, 1))
    across = math.ceil(math.sqrt(len(tiles)))
    whole = np.zeros((math.ceil(len(tiles) / across) * height, across * width, 3), np.uint8)
    for index, tile in enumerate(tiles):
        top, left = index // across * height, index % across * width
        whole[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
    return whole


def jpeg(frames: Sequence[Image]) -> bytes:
    # Pillow lets other threads, such as the loop's, run only while it writes to a real file.
    with tempfile.TemporaryFile() as file:
        PIL.Image.fromarray(mosaic(frames)).save(file, "JPEG", quality=80)
        file.seek(0)
        return file.read()


class Recorder:
    """Encodes on another thread. If that falls behind, a frame is repeated, and time stays true."""

    def __init__(self, hz: float) -> None:
        self._video = Video(hz)
        self.stride = self._video.stride
        self._encoder = ThreadPoolExecutor(1, "video")
        self._jobs: deque[Future[None]] = deque()
        self._last: Sequence[Image] = ()

    def add(self, frames: Sequence[Image]) -> None:
        if len(self._jobs) < _MOST_WAITING or self._jobs[-_MOST_WAITING].done():
            self._last = frames
        self._jobs.append(self._encoder.submit(self._encode, self._last))

    def finish(self) -> bytes | None:
        """None if no frame could be encoded."""
        self._encoder.shutdown()
        return self._video.finish() if any(not job.exception() for job in self._jobs) else None

    def _encode(self, frames: Sequence[Image]) -> None:
        self._video.add(mosaic(frames))


class FreezeWatch:
    """A sensor's noise changes every frame, so a picture that stays the very same is an old one."""

    def __init__(self, timer: Timer, stale_after: float) -> None:
        self._timer, self._stale_after = timer, stale_after
        self._seen: dict[str, tuple[bytes, float]] = {}

    def check(self, frames: Mapping[str, Image]) -> None:
        now = self._timer.now()
        for name, frame in frames.items():
            sample = frame[::8].tobytes()
            before, since = self._seen.get(name, (None, now))
            if sample != before:
                self._seen[name] = sample, now
            elif now - since > self._stale_after:
                raise StaleObservation(f"The camera {name!r} has frozen.")


class Webcam:
    """A device, stream or file that FFmpeg can read. A thread keeps its newest frame."""

    def __init__(self, name: str, source: str, timer: Timer, stale_after: float) -> None:
        self.name = name
        self._timer, self._stale_after = timer, stale_after
        self._newest: tuple[Image, float] | None = None
        self._problem = "it gives no picture"
        self._closed, opened = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._read, args=(source, opened), daemon=True)
        self._thread.start()
        opened.wait(_OPENING_SECONDS)

    def frame(self) -> Image:
        if self._newest is None or not self._thread.is_alive():
            raise DeviceFault(f"The camera {self.name!r} cannot be read: {self._problem}.")
        frame, taken = self._newest
        if self._timer.now() - taken > self._stale_after:
            raise StaleObservation(f"The camera {self.name!r} has stopped.")
        return frame

    def close(self) -> None:
        self._closed.set()
        self._thread.join(1)

    def _read(self, source: str, opened: threading.Event) -> None:
        try:
            for frame in _decode(source):
                self._newest = frame, self._timer.now()
                opened.set()
                if self._closed.is_set():
                    break
            self._problem = "its stream ended"
        except Exception as error:
            self._problem = explain(error)
        finally:
            opened.set()


def _decode(source: str) -> Iterator[Image]:
    import av

    kind = None
    if source.isdecimal() or source.startswith("/dev/"):
        kind = "avfoundation" if sys.platform == "darwin" else "v4l2"
        source = f"/dev/video{source}" if source.isdecimal() and kind == "v4l2" else source
    recorded, began = Path(source).is_file(), time.monotonic()
    with av.open(source, "r", format=kind, timeout=_OPENING_SECONDS) as container:
        for frame in container.decode(video=0):
            if recorded:
                time.sleep(max(began + (frame.time or 0) - time.monotonic(), 0))
            yield np.asarray(frame.to_ndarray(format="rgb24"), np.uint8)


class Webcams:
    """The study's `real.cameras`, which people see and policies do not."""

    def __init__(self, setup: RealSetup, timer: Timer) -> None:
        self._cameras = [Webcam(*each, timer, setup.stale_after) for each in setup.cameras.items()]
        try:
            self.frames()
        except DeviceFault:
            self.close()
            raise

    def frames(self) -> list[Image]:
        return [camera.frame() for camera in self._cameras]

    def close(self) -> None:
        for camera in self._cameras:
            camera.close()
