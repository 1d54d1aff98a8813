"""One camera of one episode as a video that is fit to train on."""

from __future__ import annotations

from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from robotrial.core.spec import Array, Image

# A keyframe every second frame, as LeRobot has it, makes random access cheap.
_OPTIONS = {"preset": "veryfast", "crf": "12", "g": "2", "bf": "0", "threads": "1"}
_SAMPLED_EVERY = 8


def pixel_format(height: int, width: int) -> str:
    """4:2:0 plays everywhere, but needs even sides."""
    return "yuv444p" if height % 2 or width % 2 else "yuv420p"


class Clip:
    """Encodes frames as they come, and counts the values of some for the dataset's statistics."""

    def __init__(self, file: Path, fps: float, size: tuple[int, int], histogram: Array) -> None:
        import av

        file.parent.mkdir(parents=True, exist_ok=True)
        self._container = av.open(str(file), "w")
        rate = Fraction(fps).limit_denominator(1000)
        self._stream: Any = self._container.add_stream("libx264", rate, options=_OPTIONS)
        codec = self._stream.codec_context
        codec.height, codec.width, codec.pix_fmt = *size, pixel_format(*size)
        self._histogram = histogram
        self._frames = 0

    def add(self, frame: Image) -> None:
        import av

        if self._frames % _SAMPLED_EVERY == 0:
            for channel, counts in enumerate(self._histogram):
                counts += np.bincount(frame[..., channel].ravel(), minlength=256)
        self._frames += 1
        self._container.mux(self._stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))

    def close(self) -> None:
        self._container.mux(self._stream.encode())
        self._container.close()
