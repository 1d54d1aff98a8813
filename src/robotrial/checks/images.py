"""Whether live frames look like the dataset's first frames, and what would make them so."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import PIL.Image

from robotrial.checks.notes import Notes, Picture
from robotrial.checks.pictures import side_by_side
from robotrial.checks.variants import BGR, Change, Variant, variants
from robotrial.core.pictures import thumbnail
from robotrial.core.records import Severity
from robotrial.core.spec import Array, Image

_SIDE = 48
_NOISE = 0.25
"""Grey levels that are added to every distance, so that a ratio of two tiny ones means nothing."""
_ENOUGH_STARTS = 6
"""To show how much the dataset's own starts differ."""
_CODEC = 7.0
"""Grey levels. Video compression and another renderer change a picture by less."""
_AS_IT_IS = Variant("", "", "")


@dataclass(frozen=True)
class _Distance:
    """Mean absolute differences in grey levels."""

    backdrop: float
    """Between the two median pictures, which leave out whatever moves from start to start."""
    nearest: float
    """From a typical live frame to the closest recorded one, for datasets of many scenes."""

    @property
    def least(self) -> float:
        return min(self.backdrop, self.nearest)


class _Comparison:
    def __init__(
        self, camera: str, live: Mapping[str, Sequence[Image]], recorded: Sequence[Image]
    ) -> None:
        self.camera, self.live, self.recorded = camera, live, recorded
        self._ours = {name: list(map(_shrunk, frames)) for name, frames in live.items()}
        self._theirs = list(map(_shrunk, recorded))
        self._reference = reference = _thumbnails(self._theirs)
        self.plain = self.distance(_AS_IT_IS)
        self.many = len(recorded) >= _ENOUGH_STARTS
        self.spread = _own_spread(reference)
        contrast = np.abs(reference - np.median(reference, axis=(1, 2), keepdims=True)).mean()
        self.alike = max(1.3 * self.spread, (0.5 if self.many else 1.2) * float(contrast), 2.0)

    def distance(self, variant: Variant) -> _Distance:
        ours = _thumbnails(list(map(variant.change, self._ours[variant.source or self.camera])))
        if variant.of_dataset is None:
            return _distance(ours, self._reference)
        return _distance(ours, _thumbnails(list(map(variant.of_dataset, self._theirs))))

    def share(self, found: _Distance) -> float:
        """How much of the difference is left, or 1 where chance could have done as much."""
        backdrop = (found.backdrop + _NOISE) / (self.plain.backdrop + _NOISE)
        nearest = (found.nearest + _NOISE) / (self.plain.nearest + _NOISE)
        # Real starts differ so much that a right repair only brings them as close as each other.
        stood_out = self.many and self.plain.nearest > 1.4 * max(self.spread, found.nearest)
        telling = (
            (backdrop < 0.5 and nearest < 1.05)
            or (nearest < 0.25 and backdrop < 1.25)
            or (stood_out and backdrop < 0.75)
        )
        return min(backdrop, nearest) if telling and found.least < self.alike else 1.0

    def colours_swapped(self) -> bool:
        """By how red or blue the pixels are, wherever they lie."""
        ours, theirs = (
            (each[..., 0] - each[..., 2]).reshape(len(each), -1)
            for each in (_thumbnails(self._ours[self.camera]), self._reference)
        )
        as_it_is, swapped = (
            _gaps(np.sort(sign * ours), np.sort(theirs)).min(axis=1) + 0.05 for sign in (1, -1)
        )
        shares = swapped / as_it_is
        return bool(self.many and np.median(shares) < 1 / 3 and shares.max() < 1)

    def picture(self, variant: Variant) -> Picture:
        own = self.live[self.camera][0]
        changed = variant.change(self.live[variant.source or self.camera][0])
        twin = self.recorded[int(_gaps(_thumbnails([changed]), self._reference).argmin())]
        panels = {"the dataset's frame": twin, "live": own}
        if variant.of_dataset is not None:
            panels["the dataset's, cut to match"] = variant.of_dataset(twin)
        elif variant is not _AS_IT_IS:
            panels["live, repaired"] = changed
        caption = f"camera {self.camera}. From the left: {'; '.join(panels)}."
        return Picture(side_by_side(list(panels.values())), caption)


def check_camera(
    notes: Notes,
    camera: str,
    live: Mapping[str, Sequence[Image]],
    recorded: Sequence[Image],
    harmful: bool,
    prefers: Callable[[Change], bool] = lambda _: False,
    paired: bool = False,
) -> None:
    """`live` has every camera's frames. A mismatch is an error only if it is `harmful`.

    `prefers` tells whether the policy does better on the dataset's frames after a change. `paired`
    frames show the very starts of the recorded ones.
    """
    name, pair = f"live camera {camera}", _Comparison(camera, live, recorded)
    grave: Severity = "error" if harmful else "warning"
    brightest, usual = (max(int(x.max()) for x in each) for each in (live[camera], recorded))
    if brightest <= 1 and usual > 32:
        evidence = f"The live {camera} camera is black: no value is above {brightest}."
        fix = "Frames are uint8 from 0 to 255. Look for a missing × 255, or a dead camera."
        notes.found(name, "image_black", grave, evidence, fix, pair.picture(_AS_IT_IS))
        return
    tried = [(each, pair.distance(each)) for each in variants(camera, live, recorded[0])]
    least = min(pair.share(found) for _, found in tried)
    best, repaired = next(each for each in tried if pair.share(each[1]) <= 1.1 * least)
    if least < 1:
        falls = f"from {pair.plain.least:.1f} to {repaired.least:.1f} grey levels"
        evidence = f"The live {camera} camera matches the dataset {best.when}: the difference falls"
        severity = grave if least < 1 / 3 and best.code != "image_cropped" else "warning"
        fix = best.fix
        if harmful and best.code in ("image_flipped", BGR.code) and prefers(best.change):
            severity = "note"
            fix = "The policy does better on frames like the live ones, so it undoes that itself."
        notes.found(name, best.code, severity, f"{evidence} {falls}.", fix, pair.picture(best))
    elif pair.colours_swapped():
        evidence = f"The live {camera} camera has the dataset's colours only {BGR.when}."
        notes.found(name, BGR.code, "warning", evidence, BGR.fix, pair.picture(BGR))
    else:
        _check_likeness(notes, name, pair, paired)


def _check_likeness(notes: Notes, name: str, pair: _Comparison, paired: bool) -> None:
    camera, picture = pair.camera, pair.picture(_AS_IT_IS)
    ours, theirs = pair.live[camera][0].shape[:2], pair.recorded[0].shape[:2]
    evidence = f"Live and recorded starts differ by {pair.plain.least:.1f} of 255 grey levels"
    if pair.plain.least > 1.5 * pair.alike or (
        paired and ours == theirs and pair.plain.least > _CODEC
    ):
        evidence = f"The live {camera} camera does not look like the dataset's. {evidence}."
        fix = "No flip, crop or other camera explains it. Compare the scene, light and camera pose."
        notes.found(name, "image_unlike_dataset", "warning", evidence, fix, picture)
    elif ours != theirs:
        sizes = [f"{height} × {width}" for height, width in (ours, theirs)]
        evidence = f"The live {camera} camera gives {sizes[0]} pixels, the dataset {sizes[1]}."
        step = f"resize: {{size: {list(theirs)}, cameras: [{camera}]}}"
        fix = f"Unless the policy resizes, render at that size or add to its mapping `{step}`."
        notes.found(name, "image_size", "warning", evidence, fix, picture)
    else:
        notes.passed(name, f"{evidence}; no flip or crop fits much better.", picture)


def _shrunk(frame: Image) -> Image:
    picture = PIL.Image.fromarray(frame)
    picture.thumbnail((3 * _SIDE, 3 * _SIDE))
    return np.asarray(picture)


def _thumbnails(frames: Sequence[Image]) -> Array:
    return np.array([thumbnail(frame, _SIDE) for frame in frames], np.float32)


def _gaps(ours: Array, theirs: Array) -> Array:
    return np.array([np.abs(theirs - each).reshape(len(theirs), -1).mean(axis=1) for each in ours])


def _distance(ours: Array, theirs: Array) -> _Distance:
    backdrop = np.abs(np.median(ours, axis=0) - np.median(theirs, axis=0)).mean()
    return _Distance(float(backdrop), float(np.median(_gaps(ours, theirs).min(axis=1))))


def _own_spread(frames: Array) -> float:
    """How far a recorded start lies from the closest other one."""
    if len(frames) < 2:
        return 0.0
    return float(np.median(np.sort(_gaps(frames, frames), axis=1)[:, 1]))
