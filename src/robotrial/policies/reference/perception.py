"""Finds the five things in the front camera's frame, with a keypoint network.

A *sighting* of a thing is four numbers: the x and y at which the camera's ray through it meets the
height of a resting block, and the sine and cosine of four times its yaw, as a block is square.
"""

from __future__ import annotations

import numpy as np
from PIL import Image as Pillow

from robotrial.core.spec import Array, Image
from robotrial.policies.reference.network import Convolution, Weights, softmax

THINGS = ("red block", "green block", "blue block", "yellow container", "purple container")
SIZE = 96
ROWS = slice(16, 80)
"""The part of a frame in which things can be."""
CELL = 4
"""The side, in pixels, of one cell of the network's maps."""
LAYERS = ((CELL, 1), (1, 1), (1, 2), (1, 1))
"""The stride and dilation of each convolution."""
CELLS = np.mgrid[ROWS.start : ROWS.stop : CELL, 0:SIZE:CELL][::-1].reshape(2, -1).T + (CELL - 1) / 2
"""The column and row of each cell's centre."""
SIGHTING_HEIGHT = 0.02


class Perception:
    """Each cell votes on where each thing is; a spatial softmax weighs the votes."""

    def __init__(self, weights: Weights) -> None:
        layers = zip(weights.layers("keypoints"), LAYERS, strict=True)
        self._layers = [Convolution(*arrays, *geometry) for arrays, geometry in layers]
        self._pixel_to_table = weights["pixel_to_table"]

    def __call__(self, frame: Image) -> Array:
        """A sighting of each of `THINGS`, from a frame of any size."""
        found = self.keypoints(frame)
        rays = np.column_stack((found[:, :2], np.ones(len(found)))) @ self._pixel_to_table.T
        return np.column_stack((rays[:, :2] / rays[:, 2:], found[:, 2:]))

    def keypoints(self, frame: Image) -> Array:
        """As sightings, but with a column and row of the resized frame in place of x and y."""
        maps = resize(frame)[ROWS].astype(np.float32) / 64 - 2
        for index, layer in enumerate(self._layers):
            maps = layer(np.maximum(maps, 0) if index else maps)
        votes = maps.reshape(len(CELLS), len(THINGS), -1)
        shares = softmax(votes[..., 0], axis=0)
        found: Array = np.einsum("ct,ctv->tv", shares, votes[..., 1:]).astype(np.float64)
        found[:, :2] = CELL * found[:, :2] + shares.T @ CELLS
        return found


def resize(frame: Image, size: int = SIZE) -> Image:
    if frame.shape[:2] == (size, size):
        return frame
    return np.asarray(Pillow.fromarray(frame).resize((size, size), Pillow.Resampling.BILINEAR))


def true_sightings(poses: Array, eye: Array) -> Array:
    """What faultless perception from a camera at `eye` gives for poses (…, x y z yaw)."""
    reach = (eye[2] - SIGHTING_HEIGHT) / np.maximum(eye[2] - poses[..., 2:3], 0.01)
    place = eye[:2] + reach * (poses[..., :2] - eye[:2])
    angle = 4 * poses[..., 3:]
    return np.concatenate((place, np.sin(angle), np.cos(angle)), axis=-1)
