"""What several floors do with a picture. Pillow is imported only by those who need it."""

from __future__ import annotations

import io
from collections.abc import Sequence

import numpy as np

from robotrial.core.spec import Image

_SMALLEST_SIDE = 8


def picture_size(shape: Sequence[int]) -> tuple[int, int] | None:
    """The height and width, if this is the shape of a colour picture, channels last or first."""
    if len(shape) == 3:
        for channels, height, width in ((shape[2], *shape[:2]), shape):
            if channels == 3 and min(height, width) >= _SMALLEST_SIDE:
                return height, width
    return None


def resized(image: Image, shape: Sequence[int]) -> Image:
    """To the height and width that `shape` begins with: averaged down, or interpolated up."""
    import PIL.Image

    if image.shape[:2] == (shape[0], shape[1]):
        return image
    grows = shape[0] > len(image)
    method = PIL.Image.Resampling.BILINEAR if grows else PIL.Image.Resampling.BOX
    return np.asarray(PIL.Image.fromarray(image).resize((shape[1], shape[0]), method))


def thumbnail(image: Image, side: int) -> Image:
    """A square in which each pixel is the mean of those it covers, for comparing scenes."""
    import PIL.Image

    return np.asarray(PIL.Image.fromarray(image).resize((side, side), PIL.Image.Resampling.BOX))


def to_png(image: Image) -> bytes:
    import PIL.Image

    png = io.BytesIO()
    PIL.Image.fromarray(image).save(png, "PNG")
    return png.getvalue()
