"""The simple changes that might make a live frame look like the dataset's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import PIL.Image
import PIL.ImageOps

from robotrial.core.spec import Image

_AREAS = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.25)
_AT_SOURCE = "No mapping step does this: change it where the frame is made."

Change = Callable[[Image], Image]


@dataclass(frozen=True)
class Variant:
    code: str
    when: str
    """Completes "The live camera matches the dataset …"."""
    fix: str
    change: Change = np.asarray
    of_dataset: Change | None = None
    source: str | None = None
    """Another live camera to take the frames from."""


BGR = Variant(
    "image_bgr",
    "with red and blue swapped",
    f"One of the two is BGR. {_AT_SOURCE}",
    lambda frame: frame[..., ::-1],
)


def variants(camera: str, cameras: Iterable[str], recorded: Image) -> Iterator[Variant]:
    """The simplest first, since in a symmetric scene several fit alike."""

    def step(name: str, options: str) -> str:
        return f"Add to the policy's mapping `{name}: {{{options}, cameras: [{camera}]}}`."

    turns = [
        Variant(
            "image_flipped",
            when,
            step("flip", f"direction: {direction}"),
            partial(np.flip, axis=axes),
        )
        for when, direction, axes in (
            ("when flipped top to bottom", "top_bottom", (0,)),
            ("when mirrored left to right", "left_right", (1,)),
            ("when rotated 180°", "both", (0, 1)),
        )
    ]
    turns += [
        Variant("image_rotated", "when rotated 90° anticlockwise", _AT_SOURCE, np.rot90),
        Variant("image_rotated", "when rotated 90° clockwise", _AT_SOURCE, partial(np.rot90, k=-1)),
        Variant(
            "image_rotated", "with rows and columns swapped", _AT_SOURCE, lambda x: x.swapaxes(0, 1)
        ),
    ]
    yield from turns
    yield BGR
    for other in (name for name in cameras if name != camera):
        rename = f"Add to the policy's mapping `rename: {{{other}: {camera}, {camera}: {other}}}`."
        yield Variant("wrong_camera", f"when swapped with {other}", rename, source=other)
    for turn in turns[:3]:
        both = partial(_then, turn.change, BGR.change)
        yield Variant(turn.code, f"{turn.when}, {BGR.when}", f"{turn.fix} {BGR.fix}", both)
    yield from _levels()
    for area in _AREAS:
        crop = partial(_centre, area)
        when = f"when cut to the middle {area:.0%} of its area"
        yield Variant("image_cropped", when, step("crop", f"area: {area}"), crop)
        when = f"only in the middle {area:.0%} of the dataset's area"
        fix = "Remove a crop or widen the view, unless training cropped alike."
        yield Variant("image_cropped", when, fix, of_dataset=crop)
    size = f"size: {list(recorded.shape[:2])}"
    padded = partial(_letterboxed, recorded.shape[1] / recorded.shape[0])
    yield Variant(
        "image_padded", "when padded with black", step("resize", f"{size}, pad: true"), padded
    )
    yield Variant("image_padded", "without its black bars", "Resize without padding.", _unpadded)


def _levels() -> Iterator[Variant]:
    fix = f"Frames are uint8, from 0 to 255. {_AT_SOURCE}"
    yield Variant("image_levels", "as a negative, which uint8 × 255 also gives", fix, np.invert)
    yield Variant("image_levels", "at twice its brightness", fix, lambda x: np.minimum(x, 127) * 2)


def _then(first: Change, second: Change, frame: Image) -> Image:
    return second(first(frame))


def _centre(area: float, frame: Image) -> Image:
    top, left = (round(side * (1 - area**0.5) / 2) for side in frame.shape[:2])
    return frame[top : len(frame) - top, left : frame.shape[1] - left]


def _letterboxed(aspect: float, frame: Image) -> Image:
    size = (max(round(len(frame) * aspect), 1), len(frame))
    return np.asarray(PIL.ImageOps.pad(PIL.Image.fromarray(frame), size))


def _unpadded(frame: Image) -> Image:
    picture = PIL.Image.fromarray(frame)
    return np.asarray(picture.crop(picture.getbbox()))
