"""Draws the front camera's frame from the hand and the sightings, with a coordinate network.

The network gives the colours of one small patch from where that patch lies, relative to each thing
and to the hand. Every shape and colour, the arm and its shadow are learned.
"""

from __future__ import annotations

import numpy as np

from robotrial.core.spec import Array, Image
from robotrial.policies.reference.motion import scaled_hand
from robotrial.policies.reference.network import Perceptron, Weights
from robotrial.policies.reference.perception import SIZE, true_sightings

PATCH = 2
SIDE = SIZE // PATCH
_BLOCKS = 3
_REACH = np.array((6.0, 6.0, 6.0, 15.0, 15.0), dtype=np.float32)  # pixels, at the table's centre
_BASE = np.array([[47.5], [21.0]], dtype=np.float32)  # the column and row of the arm's foot
_CENTRE = np.array((0.5, 0.0, 1.0))


class Lens:
    """The front camera, as perception's weights describe it."""

    def __init__(self, weights: Weights) -> None:
        self._eye = weights["eye"]
        self._to_pixel = np.linalg.inv(weights["pixel_to_table"])

    def marks(self, hands: Array, sightings: Array) -> Array:
        """Column, row and magnification of each thing, the hand, and the table below the hand."""
        poses = np.stack((hands[..., :4], hands[..., :4] * (1, 1, 0, 1)), axis=-2)
        places = np.concatenate((sightings, true_sightings(poses, self._eye)), axis=-2)[..., :2]
        rays = np.insert(places, 2, 1, axis=-1) @ self._to_pixel.T
        # A place behind the camera can only come from an injected latent.
        depth = np.maximum(rays[..., 2:] / (self._to_pixel[2] @ _CENTRE), 0.1)
        pixels = rays[..., :2] / (depth * (self._to_pixel[2] @ _CENTRE))
        return np.concatenate((pixels, 1 / depth), axis=-1, dtype=np.float32)


class Painter:
    def __init__(self, weights: Weights) -> None:
        self._lens = Lens(weights)
        self._network = Perceptron(weights, "painter")
        self._patches = np.indices((SIDE, SIDE)).reshape(2, -1)

    def __call__(self, hand: Array, sightings: Array) -> Image:
        marks = self._lens.marks(hand, sightings)
        colours = self._network(patch_features(self._patches, marks, hand, sightings))
        patches = colours.reshape(SIDE, SIDE, PATCH, PATCH, 3).swapaxes(1, 2)
        frame: Image = (128 * patches.reshape(SIZE, SIZE, 3) + 128.5).clip(0, 255).astype(np.uint8)
        return frame


def patch_features(patches: Array, marks: Array, hand: Array, sightings: Array) -> Array:
    """One row for each of `patches`, (…, row and column, count). Leading axes are frames."""
    centres = (PATCH * patches[..., ::-1, :] + (PATCH - 1) / 2).astype(np.float32)
    offsets = (centres[..., None, :, :] - marks[..., :2, None]) / marks[..., 2:, None]
    things = offsets[..., :-2, :, :] / _REACH[:, None, None]
    near = np.maximum(1 - np.square(things).sum(axis=-2, keepdims=True), 0)
    yaws = sightings[..., :_BLOCKS, 2:, None].astype(np.float32)
    to_hand, to_ground = offsets[..., -2, :, :], offsets[..., -1, :, :]
    to_base = centres - _BASE
    on_arm = np.exp(-np.square(to_hand[..., :1, :] / 14))
    state = scaled_hand(hand)[..., None].astype(np.float32)
    parts = (
        *np.moveaxis(2 * near, -3, 0),
        *np.moveaxis(4 * near * things, -3, 0),
        (near[..., :_BLOCKS, :, :] * yaws).sum(axis=-3),
        *(np.tanh(to_hand / scale) for scale in (4, 12, 36)),
        *(on_arm * wave(to_hand / scale) for scale in (1.5, 4) for wave in (np.sin, np.cos)),
        np.tanh(to_ground / 12),
        *(np.tanh(to_base / scale) for scale in (6, 32)),
        2 * np.exp(-np.square(to_base / 5)),
        2 * np.tanh(to_hand[..., 1:, :] / 36) * state[..., :2, :],  # the arm leans
        np.broadcast_to(state, (*state.shape[:-1], patches.shape[-1])),
    )
    return np.concatenate(parts, axis=-2).swapaxes(-1, -2)
