"""From the hand and the sightings of two things to a chunk of actions."""

from __future__ import annotations

import numpy as np

from robotrial.core.spec import Array
from robotrial.policies.reference.language import SKILLS, Order
from robotrial.policies.reference.network import Perceptron, Weights

CHUNK = 8
HAND = 5
"""The state begins with this many numbers: x, y, z, yaw and the gap between the fingers."""
_HAND_CENTRE = np.array((0.5, 0.0, 0.08, 0.0, 0.04))
_HAND_SPREAD = np.array((0.15, 0.2, 0.04, 0.4, 0.02))
_SCALES = (0.15, 0.05, 0.015)  # metres: crossing the table, closing in, lining up


class Head:
    def __init__(self, weights: Weights) -> None:
        self._network = Perceptron(weights, "head")

    def __call__(self, hand: Array, sightings: Array, order: Order) -> Array:
        target, destination = sightings[order.target], sightings[order.destination]
        actions = self._network(features(hand, target, destination, np.array(order.skill)))
        return actions.reshape(CHUNK, -1).clip(-1, 1).astype(np.float64)


def features(hand: Array, target: Array, destination: Array, skill: Array) -> Array:
    """The head's input. Leading axes are kept, so it serves a training batch too."""
    here, there, goal = hand[..., :2], target[..., :2], destination[..., :2]
    gaps = np.concatenate((there - here, goal - here, goal - there), axis=-1)
    lengths = np.hypot(gaps[..., ::2], gaps[..., 1::2])
    spans = np.concatenate((gaps, lengths), axis=-1)
    parts = (
        scaled_hand(hand),
        *(np.tanh(spans / scale) for scale in _SCALES),
        gaps[..., 4:] / (lengths[..., 2:] + 0.01),
        target[..., 2:],
        2 * np.eye(len(SKILLS))[skill],
    )
    return np.concatenate(parts, axis=-1, dtype=np.float32)


def scaled_hand(hand: Array) -> Array:
    scaled: Array = (hand - _HAND_CENTRE) / _HAND_SPREAD
    return scaled


def recent_motion(hands: Array) -> Array:
    """The copycat's input, from (…, steps, `HAND`): where the hand is, and how it got there."""
    scaled = scaled_hand(hands)
    changes = 4 * np.diff(scaled, axis=-2).reshape(*hands.shape[:-2], -1)
    return np.concatenate((scaled[..., -1, :], changes), axis=-1, dtype=np.float32)
