"""Finding objects in frames, real or imagined."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from robotrial.core.errors import InputError
from robotrial.core.spec import Array, Image
from robotrial.core.user_code import explain, load_object

Masks = dict[str, Array]
"""Each object that was found, by name: height × width, bool, never empty."""

_VIVID, _LIT = 0.42, 40
_HUE_REACH = 16
_SMALLEST, _LARGEST = 0.0005, 0.15
"""An object's share of the frame. What covers more is a table or a wall."""
_FEWEST_PIXELS, _LEAST_PIECE = 3, 0.2
_HUES = {"red": 0, "orange": 27, "yellow": 52, "green": 125, "cyan": 180, "blue": 222}
_HUES |= {"purple": 272, "pink": 320}


@dataclass(frozen=True)
class Finder:
    """A function from a frame to masks, with what it returns checked."""

    name: str
    _find: Callable[[Image], Any]

    def __call__(self, image: Image) -> Masks:
        try:
            found = self._find(image.copy())
        except Exception as error:
            raise InputError(f"The finder raised {explain(error)}") from None
        if not isinstance(found, Mapping):
            raise InputError(f"The finder gave a {type(found).__name__}, not {{name: mask}}.")
        masks = {str(name): np.asarray(mask) for name, mask in found.items() if mask is not None}
        for name, mask in masks.items():
            if mask.shape != image.shape[:2] or not (mask.dtype == bool or _is_binary(mask)):
                raise InputError(
                    f"The finder's mask of {name!r} has shape {mask.shape}, {mask.dtype}, where "
                    f"the frame calls for {image.shape[:2]}, bool."
                )
        return {name: mask.astype(bool) for name, mask in masks.items() if mask.any()}


def _is_binary(mask: Array) -> bool:
    return mask.dtype.kind in "iuf" and bool(np.isin(mask, (0, 1, 255)).all())


def users_finder(source: object) -> Finder:
    """From FILE.py:NAME, MODULE:NAME, a class or a function."""
    found: Any = load_object(source) if isinstance(source, str) else source
    name = getattr(found, "__name__", type(found).__name__)
    try:
        found = found() if isinstance(found, type) else found
    except Exception as error:
        raise InputError(f"Could not build the finder: {explain(error)}") from None
    if not callable(found):
        raise InputError("A finder is a function from a frame to {name: mask}, or FILE.py:NAME.")
    return Finder(name, found)


@dataclass(frozen=True)
class _Colour:
    hue: float
    least_saturation: float


def learn_colours(frames: Sequence[Image]) -> Finder | None:
    """Takes each vivid hue that covers a small part of these real frames for one object."""
    hue, saturation = (
        np.stack(each) for each in zip(*map(_hue_and_saturation, frames), strict=True)
    )
    free = saturation >= _VIVID
    colours: dict[str, _Colour] = {}
    while free.any():
        counts = np.bincount(hue[free].astype(int) % 360, minlength=360).astype(float)
        peak = float(ndimage.gaussian_filter1d(counts, 3, mode="wrap").argmax())
        near = free & (_apart(hue, peak) <= _HUE_REACH)
        shares = near.mean(axis=(1, 2))
        if shares.mean() < _SMALLEST / 4:
            break
        free &= _apart(hue, peak) > 2 * _HUE_REACH
        if shares.max() >= _SMALLEST and np.median(shares) <= _LARGEST:
            name = min(_HUES, key=lambda each: float(_apart(_HUES[each], peak)))
            name = f"{name} ({peak:.0f}°)" if name in colours else name
            colours[name] = _Colour(peak, _threshold(saturation, near, _apart(hue, peak)))
    return Finder("colours", lambda image: _by_colour(image, colours)) if colours else None


def _threshold(saturation: Array, near: Array, hue_apart: Array) -> float:
    """Halfway to grey, or to a paler background of the same hue, so blur moves no outline."""
    pale = (hue_apart <= 2 * _HUE_REACH) & (saturation > 0) & (saturation < _VIVID)
    background = float(np.median(saturation[pale])) if pale.mean() > _LARGEST / 3 else 0.0
    return (float(np.median(saturation[near])) + background) / 2


def _by_colour(image: Image, colours: Mapping[str, _Colour]) -> Masks:
    hue, saturation = _hue_and_saturation(image)
    return {
        name: _without_specks(
            (_apart(hue, each.hue) <= _HUE_REACH) & (saturation >= each.least_saturation)
        )
        for name, each in colours.items()
    }


def _without_specks(mask: Array) -> Array:
    """An arm may cut an object in two, so all large pieces stay."""
    labels, pieces = ndimage.label(mask)
    if not pieces:
        return mask
    sizes = np.bincount(labels[mask], minlength=1)
    return np.asarray((sizes >= max(_FEWEST_PIXELS, _LEAST_PIECE * sizes.max()))[labels])


def _hue_and_saturation(image: Image) -> tuple[Array, Array]:
    """Degrees, and 0 to 1. Pixels too dark to have a colour count as grey."""
    red, green, blue = np.ascontiguousarray(np.moveaxis(image, -1, 0), dtype=np.float32)
    high, low = np.maximum(np.maximum(red, green), blue), np.minimum(np.minimum(red, green), blue)
    hue = np.degrees(np.arctan2(3**0.5 * (green - blue), 2 * red - green - blue))
    return np.where(hue < 0, hue + 360, hue), np.where(high >= _LIT, 1 - low / (high + 1e-6), 0)


def _apart(hue: Any, other: float) -> Array:
    gap = np.abs(hue - other)
    return np.asarray(np.minimum(gap, 360 - gap))


def centre(mask: Array) -> Array:
    """(x, y) in pixels."""
    rows, columns = np.nonzero(mask)
    return np.array([columns.mean(), rows.mean()])
