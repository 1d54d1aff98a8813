"""Whether live frames look like the dataset's first frames, and what would make them so."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import PIL.Image
import PIL.ImageOps

from robotrial.checks.notes import Notes, Picture
from robotrial.checks.pictures import side_by_side
from robotrial.core.spec import Array, Image

_SIDE = 48
_NOISE = 0.25
"""Grey levels that are added to every distance, so that a ratio of two tiny ones means nothing."""
_AREAS = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.25)
_AT_SOURCE = "No mapping step does this: change it where the frame is made."

Change = Callable[[Image], Image]


def _same(frame: Image) -> Image:
    return frame


@dataclass(frozen=True)
class _Variant:
    code: str
    when: str
    """Completes "The live camera matches the dataset …"."""
    fix: str
    change: Change = _same
    of_dataset: Change = _same
    source: str | None = None


@dataclass(frozen=True)
class _Distance:
    """Mean absolute differences in grey levels."""

    backdrop: float
    """Between the two median pictures, which leave out whatever moves from start to start."""
    nearest: float
    """From a typical live frame to the closest recorded one, for datasets of many scenes."""

    def share_of(self, other: _Distance) -> float:
        """The better of the two ratios, unless the other speaks against it."""
        low, high = sorted(
            (a + _NOISE) / (b + _NOISE)
            for a, b in ((self.backdrop, other.backdrop), (self.nearest, other.nearest))
        )
        return low if high < 1.05 else high

    @property
    def least(self) -> float:
        return min(self.backdrop, self.nearest)


def check_camera(
    notes: Notes,
    camera: str,
    live: Mapping[str, Sequence[Image]],
    recorded: Sequence[Image],
    harmful: bool,
) -> None:
    """`live` has every camera's frames. A mismatch is an error only if it is `harmful`."""
    name, own = f"live camera {camera}", live[camera]
    small = {source: [_shrunk(frame, 3 * _SIDE) for frame in each] for source, each in live.items()}
    theirs = [_shrunk(frame, 3 * _SIDE) for frame in recorded]
    reference = _thumbnails(theirs)

    def distance(variant: _Variant) -> _Distance:
        ours = _thumbnails(list(map(variant.change, small[variant.source or camera])))
        changed = variant.of_dataset is not _same
        return _distance(
            ours, _thumbnails(list(map(variant.of_dataset, theirs))) if changed else reference
        )

    plain = distance(_Variant("", "", ""))
    tried = [(variant, distance(variant)) for variant in _variants(camera, live, recorded[0])]
    least = min(found.share_of(plain) for _, found in tried)
    best, repaired = next(each for each in tried if each[1].share_of(plain) <= 1.1 * least)
    contrast = float(np.abs(reference - np.median(reference, axis=(1, 2), keepdims=True)).mean())
    alike = max(_own_spread(reference), 0.5 * contrast, 2.0)
    twin = recorded[
        int(_gaps(_thumbnails([best.change(live[best.source or camera][0])]), reference).argmin())
    ]
    if least < 0.5 and repaired.least < alike:
        fixed = best.change(live[best.source or camera][0])
        panels = (
            [best.of_dataset(twin), own[0]] if best.of_dataset is not _same else [fixed, own[0]]
        )
        last = (
            "the dataset's, changed to match" if best.of_dataset is not _same else "live, repaired"
        )
        measure = (
            "backdrop"
            if repaired.backdrop * plain.nearest < repaired.nearest * plain.backdrop
            else "nearest"
        )
        notes.found(
            name,
            best.code,
            "error" if harmful and least < 1 / 3 and best.code != "image_cropped" else "warning",
            f"The live {camera} camera matches the dataset {best.when}. The difference falls from "
            f"{getattr(plain, measure):.1f} to {getattr(repaired, measure):.1f} grey levels.",
            best.fix,
            Picture(side_by_side([twin, *panels[::-1]]), f"{camera}: the dataset's; live; {last}."),
        )
        return
    twin = recorded[int(_gaps(_thumbnails(own[:1]), reference).argmin())]
    picture = Picture(side_by_side([twin, own[0]]), f"{camera}: the dataset's; live.")
    evidence = f"Live and recorded starts differ by {plain.least:.1f} of 255 grey levels"
    if plain.least > 1.5 * alike:
        evidence = f"The live {camera} camera does not look like the dataset's. {evidence}."
        fix = "No flip, crop or other camera explains it. Compare the scene, light and camera pose."
        notes.found(name, "image_unlike_dataset", "warning", evidence, fix, picture)
    elif own[0].shape != twin.shape:
        sizes = [f"{each.shape[0]} × {each.shape[1]}" for each in (own[0], twin)]
        evidence = f"The live {camera} camera gives {sizes[0]} pixels, the dataset {sizes[1]}."
        step = f"resize: {{size: {list(twin.shape[:2])}, cameras: [{camera}]}}"
        fix = f"Unless the policy resizes, render at that size or add to its mapping `{step}`."
        notes.found(name, "image_size", "warning", evidence, fix, picture)
    else:
        notes.passed(name, f"{evidence}; no flip, crop or other camera fits much better.", picture)


def _variants(
    camera: str, live: Mapping[str, Sequence[Image]], recorded: Image
) -> Iterator[_Variant]:
    """The simplest first, since in a symmetric scene several fit alike."""

    def step(name: str, options: str) -> str:
        return f"Add to the policy's mapping `{name}: {{{options}, cameras: [{camera}]}}`."

    turns = [
        _Variant(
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
        _Variant("image_rotated", "when rotated 90° anticlockwise", _AT_SOURCE, np.rot90),
        _Variant(
            "image_rotated", "when rotated 90° clockwise", _AT_SOURCE, partial(np.rot90, k=-1)
        ),
        _Variant(
            "image_rotated", "with rows and columns swapped", _AT_SOURCE, lambda x: x.swapaxes(0, 1)
        ),
    ]
    yield from turns
    swapped = "with red and blue swapped"
    bgr = f"One of the two is BGR. {_AT_SOURCE}"
    yield _Variant("image_bgr", swapped, bgr, _bgr)
    for other in (name for name in live if name != camera):
        rename = f"Add to the policy's mapping `rename: {{{other}: {camera}, {camera}: {other}}}`."
        yield _Variant("wrong_camera", f"when swapped with {other}", rename, source=other)
    for turn in turns[:3]:
        both = partial(_then, turn.change, _bgr)
        yield _Variant(turn.code, f"{turn.when}, {swapped}", f"{turn.fix} {bgr}", both)
    yield from _levels(live[camera][0])
    for area in _AREAS:
        crop = partial(_centre, area)
        when = f"when cut to the middle {area:.0%} of its area"
        yield _Variant("image_cropped", when, step("crop", f"area: {area}"), crop)
        when = f"only in the middle {area:.0%} of the dataset's area"
        fix = "Remove a crop or widen the view, unless training cropped alike."
        yield _Variant("image_cropped", when, fix, of_dataset=crop)
    size = f"size: {list(recorded.shape[:2])}"
    padded = partial(_letterboxed, recorded.shape[1] / recorded.shape[0])
    yield _Variant(
        "image_padded", "when padded with black", step("resize", f"{size}, pad: true"), padded
    )
    yield _Variant("image_padded", "without its black bars", "Resize without padding.", _unpadded)


def _levels(frame: Image) -> Iterator[_Variant]:
    fix = f"Frames are uint8, from 0 to 255. {_AT_SOURCE}"
    yield _Variant("image_levels", "as a negative, as uint8 × 255 gives", fix, np.negative)
    yield _Variant("image_levels", "as a negative", fix, np.invert)
    yield _Variant("image_levels", "at twice its brightness", fix, lambda x: np.minimum(x, 127) * 2)
    if frame.max() <= 1:
        yield _Variant("image_levels", "when scaled from 0–1 to 0–255", fix, lambda x: x * 255)


def _then(first: Change, second: Change, frame: Image) -> Image:
    return second(first(frame))


def _bgr(frame: Image) -> Image:
    return frame[..., ::-1]


def _centre(area: float, frame: Image) -> Image:
    top, left = (round(side * (1 - area**0.5) / 2) for side in frame.shape[:2])
    return frame[top : len(frame) - top, left : frame.shape[1] - left]


def _letterboxed(aspect: float, frame: Image) -> Image:
    size = (max(round(len(frame) * aspect), 1), len(frame))
    return np.asarray(PIL.ImageOps.pad(PIL.Image.fromarray(frame), size))


def _unpadded(frame: Image) -> Image:
    picture = PIL.Image.fromarray(frame)
    return np.asarray(picture.crop(picture.getbbox()))


def _shrunk(frame: Image, most: int) -> Image:
    picture = PIL.Image.fromarray(frame)
    picture.thumbnail((most, most))
    return np.asarray(picture)


def _thumbnails(frames: Sequence[Image]) -> Array:
    box = PIL.Image.Resampling.BOX
    return np.array(
        [PIL.Image.fromarray(x).resize((_SIDE, _SIDE), box) for x in frames], np.float32
    )


def _gaps(ours: Array, theirs: Array) -> Array:
    return np.array([np.abs(theirs - each).mean(axis=(1, 2, 3)) for each in ours])


def _distance(ours: Array, theirs: Array) -> _Distance:
    backdrop = np.abs(np.median(ours, axis=0) - np.median(theirs, axis=0)).mean()
    return _Distance(float(backdrop), float(np.median(_gaps(ours, theirs).min(axis=1))))


def _own_spread(frames: Array) -> float:
    """How far a recorded start lies from the closest other one."""
    if len(frames) < 2:
        return 0.0
    return float(np.median(np.sort(_gaps(frames, frames), axis=1)[:, 1]))
