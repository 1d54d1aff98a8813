"""Imagined beside real, as a video."""

from __future__ import annotations

import math

import numpy as np

from robotrial.core.pictures import resized
from robotrial.core.policy import Observation
from robotrial.video import Video
from robotrial.world.scoring import Glimpse

_FRAMES_A_SECOND = 4
_LEAST_HEIGHT = 192
_GAP = 4


class Reel:
    """Real on the left and imagined on the right, with a row for each camera."""

    def __init__(self) -> None:
        self._video: Video | None = None

    def add(self, real: Observation, imagined: Glimpse) -> None:
        if not imagined.images:
            return
        first = real.images[next(iter(imagined.images))]
        height, width = (side * math.ceil(_LEAST_HEIGHT / len(first)) for side in first.shape[:2])
        gap = np.full((height, _GAP, 3), 255, np.uint8)
        rows = [
            np.hstack(
                [
                    resized(real.images[camera], (height, width)),
                    gap,
                    resized(frame, (height, width)),
                ]
            )
            for camera, frame in imagined.images.items()
        ]
        self._video = self._video or Video(_FRAMES_A_SECOND)
        self._video.add(np.vstack(rows))

    def finish(self) -> bytes | None:
        """None if the model imagined no picture."""
        return self._video.finish() if self._video else None
