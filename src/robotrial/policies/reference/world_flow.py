"""What the reference world action models imagine, and the sampler that draws it.

A latent has one row for each of `OFFSETS`: the hand, a sighting of each thing, and how far the hand
has moved since now. Each is scaled to about ±1.
"""

from __future__ import annotations

import numpy as np

from robotrial.core.spec import Array
from robotrial.policies.reference.motion import HAND, features, scaled_hand
from robotrial.policies.reference.network import Perceptron, Weights
from robotrial.policies.reference.perception import THINGS

OFFSETS = (2, 4, 6, 8)
CHANGE_SPREAD = np.array((0.04, 0.04, 0.04, 0.2, 0.02, 0.05, 0.05))
"""Of what is sampled for each offset: the change in the hand, then in the target's x and y."""
_POSE = 4  # the hand without its fingers
LATENT_SIZE = HAND + 4 * len(THINGS) + _POSE
_SIGHTING_CENTRE = np.array((0.5, 0.0, 0.0, 0.0))
_SIGHTING_SPREAD = np.array((0.15, 0.15, 4.0, 4.0))  # a yaw is seen poorly, so it counts for little


class Flow:
    """A flow-matching sampler: Euler steps from noise, along a learned velocity."""

    def __init__(self, weights: Weights, name: str) -> None:
        self._network = Perceptron(weights, name)
        self._size = len(weights.layers(name)[-1][1])

    def __call__(self, condition: Array, steps: int, rng: np.random.Generator) -> Array:
        sample = rng.standard_normal(self._size)
        for step in range(steps):
            time = np.array([step / steps])
            sample += self._network(flow_input(condition, sample, time)) / steps
        return sample


def flow_input(condition: Array, sample: Array, time: Array) -> Array:
    """Time runs from 0, which is noise, to 1. Leading axes are kept, here and below."""
    clock = np.cos(np.pi * time * (1, 2, 3))
    return np.concatenate((condition, sample, clock), axis=-1, dtype=np.float32)


def situation(hand: Array, target: Array, destination: Array) -> Array:
    """What the future is drawn from, and the actions that do without it."""
    return features(hand, target, destination, np.zeros(hand.shape[:-1], int))


def course(hand: Array, latent: Array) -> Array:
    """What inverse dynamics reads: the hand's coming path. It sees no thing and no instruction."""
    path = np.diff(latent[..., -_POSE:], axis=-2, prepend=0)
    parts = (scaled_hand(hand)[..., None, :], 2 * path, latent[..., _POSE:HAND])
    return np.concatenate([part.reshape(*hand.shape[:-1], -1) for part in parts], axis=-1)


def to_latent(hand: Array, hands: Array, sightings: Array) -> Array:
    """From the present hand, and the hand and the sightings at each offset."""
    things = (sightings - _SIGHTING_CENTRE) / _SIGHTING_SPREAD
    moved = (hands - hand[..., None, :])[..., :_POSE] / CHANGE_SPREAD[:_POSE]
    parts = (scaled_hand(hands), things.reshape(*hands.shape[:-1], -1), moved)
    return np.concatenate(parts, axis=-1, dtype=np.float32)


def from_latent(latent: Array) -> tuple[Array, Array]:
    """The hand and the sightings at each offset."""
    things = latent[:, HAND:-_POSE].reshape(len(latent), len(THINGS), -1)
    zero, one = scaled_hand(np.array([[0.0], [1.0]]))
    hands = (latent[:, :HAND] - zero) / (one - zero)
    return hands, things * _SIGHTING_SPREAD + _SIGHTING_CENTRE
