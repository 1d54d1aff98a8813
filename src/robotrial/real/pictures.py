"""What people are shown of the cameras: a still, and a video made off the loop's thread."""

from __future__ import annotations

import math
import tempfile
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import PIL.Image

from robotrial.core.spec import Image
from robotrial.video import Video

_MOST_WAITING = 64
_TILE = (480, 854)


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
