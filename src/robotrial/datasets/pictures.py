"""Stored pictures, as height × width × 3 bytes."""

from __future__ import annotations

import io

import numpy as np
import PIL.Image

from robotrial.core.spec import Array, Image
from robotrial.datasets.faults import Unreadable


def scale_of(sample: Array) -> float:
    """What takes these pictures to 0-255. Floats are stored on that scale or on 0-1."""
    return 255.0 if sample.dtype.kind == "f" and sample.max() <= 1 else 1.0


def from_array(picture: Array, scale: float) -> Image:
    """Always a copy."""
    if picture.shape[2] != 3:
        picture = picture.transpose(1, 2, 0)
    if picture.dtype != np.uint8:
        picture = (picture * np.float32(scale) + np.float32(0.5)).clip(0, 255)
    return picture.astype(np.uint8, order="C")


def from_bytes(encoded: bytes, file: str) -> Image:
    try:
        with PIL.Image.open(io.BytesIO(encoded), formats=("JPEG", "PNG", "WEBP")) as picture:
            return np.array(picture.convert("RGB"))
    except (OSError, SyntaxError, ValueError, PIL.Image.DecompressionBombError):
        raise Unreadable(file, "a picture in it is damaged") from None
