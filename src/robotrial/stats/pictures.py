"""How alike two pictures are.

Pictures are height × width × channels on a scale of 0 to 255, with any leading axes, such as
time, which are pooled. A mask has their shape without the channels.
"""

from __future__ import annotations

import math
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

Mask = NDArray[np.bool_]

_PEAK = 255.0
_ROUNDING_ERROR = 1 / 12
_WINDOW = 7
_LEAST_CHANGE = 16


@overload
def psnr(a: ArrayLike, b: ArrayLike, mask: None = None) -> float: ...
@overload
def psnr(a: ArrayLike, b: ArrayLike, mask: Mask) -> float | None: ...
def psnr(a: ArrayLike, b: ArrayLike, mask: Mask | None = None) -> float | None:
    """Peak signal-to-noise ratio in decibels; None if the mask is empty.

    It stops at 58.9 dB, the error of rounding to 8 bits, so that equal pictures can be averaged.
    """
    first, second = _pair(a, b)
    error = _mean((first - second) ** 2, mask)
    return None if error is None else 10 * math.log10(_PEAK**2 / max(error, _ROUNDING_ERROR))


@overload
def ssim(a: ArrayLike, b: ArrayLike, mask: None = None) -> float: ...
@overload
def ssim(a: ArrayLike, b: ArrayLike, mask: Mask) -> float | None: ...
def ssim(a: ArrayLike, b: ArrayLike, mask: Mask | None = None) -> float | None:
    """Structural similarity in 7 × 7 windows, mirrored at the edges; None if the mask is empty."""
    from scipy.ndimage import uniform_filter

    x, y = _pair(a, b)
    mean_x, mean_y, squares, product = uniform_filter(
        np.stack([x, y, x * x + y * y, x * y]), _WINDOW, axes=(-3, -2)
    )
    unbiased = _WINDOW**2 / (_WINDOW**2 - 1)
    together, apart = mean_x * mean_y, mean_x**2 + mean_y**2
    c1, c2 = (0.01 * _PEAK) ** 2, (0.03 * _PEAK) ** 2
    brightness = (2 * together + c1) / (apart + c1)
    structure = (2 * unbiased * (product - together) + c2) / (unbiased * (squares - apart) + c2)
    return _mean(brightness * structure, mask)


def moving_region(now: ArrayLike, later: ArrayLike) -> Mask:
    """The pixels at which some channel of two real frames differs by more than 16 of 255."""
    first, second = _pair(now, later)
    return np.asarray(np.abs(first - second).max(axis=-1) > _LEAST_CHANGE)


def _pair(a: ArrayLike, b: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    first, second = np.asarray(a, dtype=np.float64), np.asarray(b, dtype=np.float64)
    if first.shape != second.shape or first.ndim < 3 or not first.size:
        raise ValueError(
            f"Pictures must share one shape, height × width × channels, not {first.shape} "
            f"and {second.shape}."
        )
    return first, second


def _mean(values: NDArray[Any], mask: Mask | None) -> float | None:
    if mask is None:
        return float(values.mean())
    if np.shape(mask) != values.shape[:-1]:
        raise ValueError(f"The mask has shape {np.shape(mask)}, not {values.shape[:-1]}.")
    chosen = values[np.asarray(mask, dtype=bool)]
    return float(chosen.mean()) if chosen.size else None
