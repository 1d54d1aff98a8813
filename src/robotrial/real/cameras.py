"""Cameras: reading them, and noticing one that froze."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from robotrial.core.real import RealSetup
from robotrial.core.spec import Image
from robotrial.core.user_code import explain
from robotrial.real.controls import DeviceFault, StaleObservation
from robotrial.rollout.clock import Timer

_OPENING_SECONDS = 10.0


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
