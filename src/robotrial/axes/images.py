"""Axes that change frames after they are drawn, and so work on any environment with a camera."""

from __future__ import annotations

import functools
from math import inf

import numpy as np

from robotrial.core.perturbation import Axis, NotApplicable, Setup
from robotrial.core.seeds import derive_seed
from robotrial.core.spec import Array, Image, Spec

_NOISE_OFFSETS = 1 << 20


def image_axes(spec: Spec) -> list[Axis]:
    return [
        Axis(
            "missing_view",
            _black_out,
            levels=tuple(spec.cameras),
            alters="images",
            family="camera",
            about="one camera gives black frames",
        ),
        Axis(
            "noise",
            _add_noise,
            levels=(8, 20, 50),
            alters="images",
            nominal=0,
            unit="grey levels",
            family="camera",
            about="Gaussian noise of this deviation, out of 255, new on every step",
            limits=(0, 255),
        ),
        Axis(
            "blur",
            _blur,
            levels=(1, 2, 4),
            alters="images",
            nominal=0,
            unit="%",
            family="camera",
            about="Gaussian blur of this deviation, as a share of the frame's height",
            limits=(0, inf),
        ),
    ]


def require_camera(setup: Setup) -> None:
    if not setup.env.spec.cameras:
        raise NotApplicable("there is no camera")


def _black_out(setup: Setup, missing: str) -> None:
    def blank(frame: Array, camera: str) -> Array:
        return np.zeros_like(frame) if camera == missing else frame

    setup.filter_images(blank)
    setup.depth_filters.append(blank)


def _add_noise(setup: Setup, deviation: float) -> None:
    require_camera(setup)
    seed = int(setup.rng.integers(2**31))

    def noisy(frame: Image, camera: str) -> Image:
        # By step, not by call: a filmed trial draws more frames than one that is not.
        begin = derive_seed(seed, setup.step, camera) % _NOISE_OFFSETS
        noise = _noise_bank(deviation, frame.size)[begin : begin + frame.size]
        return (frame + noise.reshape(frame.shape)).clip(0, 255).astype(np.uint8)

    setup.filter_images(noisy)


@functools.lru_cache(maxsize=8)
def _noise_bank(deviation: float, size: int) -> Array:
    """Drawing a frame's worth of normal numbers would cost a good part of drawing the frame."""
    normal = np.random.default_rng(0).standard_normal(size + _NOISE_OFFSETS, dtype=np.float32)
    return np.asarray((deviation * normal).round(), dtype=np.int16)


def _blur(setup: Setup, percent: float) -> None:
    import PIL.Image
    import PIL.ImageFilter

    def blurred(frame: Image, _: str) -> Image:
        kernel = PIL.ImageFilter.GaussianBlur(len(frame) * percent / 100)
        return np.array(PIL.Image.fromarray(frame).filter(kernel))

    require_camera(setup)
    setup.filter_images(blurred)
