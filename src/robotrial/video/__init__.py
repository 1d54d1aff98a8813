"""MP4 encoding, in a form that every browser plays."""

from __future__ import annotations

import io
import math
from fractions import Fraction
from typing import Any

import numpy as np

from robotrial.core.spec import Image

ASSUMED_HZ = 20.0
"""The playback rate where the control rate is unknown."""
_MOST_FPS = 25


def usual_stride(control_hz: float | None) -> int:
    """Steps between frames. Rendering is the costly part, and the eye needs no more."""
    return math.ceil((control_hz or ASSUMED_HZ) / _MOST_FPS)


class Video:
    """Encodes frames as they come, and plays in real time: time t shows step t × hz."""

    def __init__(self, control_hz: float | None, stride: int | None = None) -> None:
        hz = control_hz or ASSUMED_HZ
        self.stride = stride or usual_stride(hz)
        self._fps = Fraction(hz / self.stride).limit_denominator(1000)
        self._buffer = io.BytesIO()
        self._stream: Any = None

    def add(self, frame: Image) -> None:
        import av

        height, width = frame.shape[:2]
        # 4:2:0 chroma needs even sides.
        even = np.pad(frame, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
        if self._stream is None:
            container = av.open(self._buffer, "w", format="mp4")
            options = {"preset": "veryfast", "crf": "23", "threads": "1"}
            self._stream = container.add_stream("libx264", self._fps, options=options)
            codec = self._stream.codec_context
            codec.height, codec.width, codec.pix_fmt = *even.shape[:2], "yuv420p"
        self._stream.container.mux(self._stream.encode(av.VideoFrame.from_ndarray(even, "rgb24")))

    def finish(self) -> bytes:
        """The MP4 file. At least one frame must have been added."""
        self._stream.container.mux(self._stream.encode())
        self._stream.container.close()
        return self._buffer.getvalue()
