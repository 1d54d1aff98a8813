"""Resize, pad, crop and flip. Depth and calibration follow the picture."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from PIL import Image as Pillow
from pydantic import BeforeValidator, Field

from robotrial.core.errors import InputError
from robotrial.core.policy import Calibration, Observation
from robotrial.core.spec import Array, Spec
from robotrial.transforms.base import Transform
from robotrial.transforms.cameras import check_cameras

LONGEST_SIDE = 8192

Shape = tuple[int, int]
Size = Annotated[
    list[Annotated[int, Field(gt=0, le=LONGEST_SIDE)]],
    Field(min_length=2, max_length=2),
    BeforeValidator(lambda size: size if isinstance(size, list) else [size, size]),
]
"""[height, width], or one number for a square."""


class _ImageTransform(Transform):
    cameras: list[str] | None = Field(None, min_length=1)
    """Default: all."""

    def shape(self, shape: Shape) -> Shape:
        """The height and width that a picture of `shape` ends with."""
        raise NotImplementedError

    def pixels(self, pixels: Array) -> Array:
        """A new image, or a new depth map if `pixels` is 2-D."""
        raise NotImplementedError

    def calibration(self, calibration: Calibration, shape: Shape) -> Calibration:
        raise NotImplementedError

    def applies_to(self, camera: str) -> bool:
        return self.cameras is None or camera in self.cameras

    def spec(self, spec: Spec) -> Spec:
        check_cameras(self.cameras or (), spec)
        if not spec.cameras:
            raise InputError("The environment has no camera.")
        cameras = {
            name: self.shape(shape) if self.applies_to(name) else shape
            for name, shape in spec.cameras.items()
        }
        return replace(spec, cameras=cameras)

    def pictures(self, observation: Observation, spec: Spec) -> Observation:
        images, depth = (
            {name: self.pixels(old) if self.applies_to(name) else old for name, old in kind.items()}
            for kind in (observation.images, observation.depth)
        )
        calibration = {
            name: self.calibration(old, spec.cameras[name]) if self.applies_to(name) else old
            for name, old in observation.calibration.items()
        }
        return replace(observation, images=images, depth=depth, calibration=calibration)


@dataclass(frozen=True)
class _Placement:
    """A picture scaled to `scaled`, with its top left `corner` on a canvas, perhaps outside it."""

    scaled: Shape
    canvas: Shape
    corner: Shape

    @classmethod
    def centred(cls, scaled: Shape, canvas: Shape) -> _Placement:
        """An odd row or column is added, or taken, at the bottom or the right."""
        top, left = (int((outer - inner) / 2) for outer, inner in zip(canvas, scaled, strict=True))
        return cls(scaled, canvas, (top, left))


class _Reframe(_ImageTransform):
    shorthand = "size"

    def placement(self, shape: Shape) -> _Placement:
        raise NotImplementedError

    def scale(self, pixels: Array, shape: Shape) -> Array:
        return pixels

    def shape(self, shape: Shape) -> Shape:
        return self.placement(shape).canvas

    def pixels(self, pixels: Array) -> Array:
        place = self.placement((pixels.shape[0], pixels.shape[1]))
        (top, left), (height, width) = place.corner, place.canvas
        seen = self.scale(pixels, place.scaled)[max(-top, 0) :, max(-left, 0) :][:height, :width]
        blank = np.nan if pixels.ndim == 2 else 0
        canvas = np.full(place.canvas + pixels.shape[2:], blank, dtype=pixels.dtype)
        canvas[max(top, 0) :, max(left, 0) :][: seen.shape[0], : seen.shape[1]] = seen
        return canvas

    def calibration(self, calibration: Calibration, shape: Shape) -> Calibration:
        place = self.placement(shape)
        (top, left), (down, across) = place.corner, np.divide(place.scaled, shape)
        # Pixel centres lie on whole numbers, so scaling is about the point (-1/2, -1/2).
        move = np.array(
            [[across, 0, (across - 1) / 2 + left], [0, down, (down - 1) / 2 + top], [0, 0, 1]]
        )
        return replace(calibration, intrinsics=move @ calibration.intrinsics)


class Resize(_Reframe):
    """Stretches to `size`, or with `pad` keeps the proportions and centres on black."""

    size: Size
    pad: bool = False
    method: Literal["bilinear", "bicubic", "lanczos", "box", "nearest"] = "bilinear"

    def placement(self, shape: Shape) -> _Placement:
        canvas = scaled = (self.size[0], self.size[1])
        if self.pad:
            # Rounded down through a float ratio, as openpi does, to match it pixel for pixel.
            ratio = max(shape[0] / canvas[0], shape[1] / canvas[1])
            scaled = (max(int(shape[0] / ratio), 1), max(int(shape[1] / ratio), 1))
        return _Placement.centred(scaled, canvas)

    def scale(self, pixels: Array, shape: Shape) -> Array:
        # Blending depths across an edge would make up a surface between two objects.
        method = "nearest" if pixels.ndim == 2 else self.method
        picture = Pillow.fromarray(pixels)
        return np.asarray(picture.resize((shape[1], shape[0]), Pillow.Resampling[method.upper()]))


class Pad(_Reframe):
    """Centres on a black canvas of `size`."""

    size: Size

    def placement(self, shape: Shape) -> _Placement:
        if self.size[0] < shape[0] or self.size[1] < shape[1]:
            raise InputError(f"{self.size} is smaller than the picture, {list(shape)}. Use `crop`.")
        return _Placement.centred(shape, (self.size[0], self.size[1]))


class Crop(_Reframe):
    """Cuts out `size`, or a share of the `area`, from the centre unless `top` or `left` say."""

    size: Size | None = None
    area: float | None = Field(None, gt=0, le=1)
    top: int | None = Field(None, ge=0)
    left: int | None = Field(None, ge=0)

    def window(self, shape: Shape) -> Shape:
        if self.size is not None and self.area is None:
            return self.size[0], self.size[1]
        if self.area is not None and self.size is None:
            height, width = (max(int(side * math.sqrt(self.area)), 1) for side in shape)
            return height, width
        raise InputError("Give one of `size` and `area`.")

    def placement(self, shape: Shape) -> _Placement:
        height, width = self.window(shape)
        top = max(shape[0] - height, 0) // 2 if self.top is None else self.top
        left = max(shape[1] - width, 0) // 2 if self.left is None else self.left
        if top + height > shape[0] or left + width > shape[1]:
            raise InputError(
                f"{[height, width]} from row {top} and column {left} "
                f"does not fit in the picture, {list(shape)}."
            )
        return _Placement(shape, (height, width), (-top, -left))


class Flip(_ImageTransform):
    """Mirrors the picture, or with `both` turns it by 180 degrees."""

    shorthand = "direction"

    direction: Literal["left_right", "top_bottom", "both"]

    def shape(self, shape: Shape) -> Shape:
        return shape

    def pixels(self, pixels: Array) -> Array:
        axes = {"left_right": (1,), "top_bottom": (0,), "both": (0, 1)}[self.direction]
        return np.flip(pixels, axes).copy()

    def calibration(self, calibration: Calibration, shape: Shape) -> Calibration:
        if self.direction != "both":
            raise InputError(
                f"No camera takes a mirrored picture, so `flip: {self.direction}` leaves no true "
                "calibration. Keep the policy's depth cameras out of it with its `cameras` option."
            )
        move = np.array([[-1, 0, shape[1] - 1], [0, -1, shape[0] - 1], [0, 0, 1]])
        roll = np.diag([-1.0, -1.0, 1.0, 1.0])
        return Calibration(
            move @ calibration.intrinsics @ roll[:3, :3], calibration.camera_to_world @ roll
        )
