"""The reference policies that only act. docs/reference.md says how each was trained."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from robotrial.core.policy import Observation
from robotrial.core.spec import Array, Layout
from robotrial.policies.reference.base import Reference
from robotrial.policies.reference.language import Reader
from robotrial.policies.reference.motion import CHUNK, HAND, Head, recent_motion
from robotrial.policies.reference.network import Perceptron
from robotrial.policies.reference.perception import THINGS, Perception, true_sightings

_STATE_WITH_OBJECTS = 32
_POSES = 4 * len(THINGS)


class Camera(Reference):
    """Acts on the front camera, the hand's state and the instruction."""

    name = "camera"

    def __init__(self, checkpoint: str | Path | None = None) -> None:
        super().__init__(checkpoint)
        self.see = Perception(self.weights)
        self.read = Reader(self.weights)
        self.head = Head(self.weights)

    def act(self, observation: Observation) -> Array:
        sightings = self.see(self.frame(observation))
        return self.head(self.state(observation), sightings, self.read(observation.instruction))


class Shortcut(Camera):
    """Its reader was trained on one instruction only, so it learned that words do not matter."""

    name = "shortcut"


class State(Reference):
    """The camera policy's reader and head, given the things' true poses and no frame."""

    name = "state"
    spec = replace(Reference.spec, state=Layout(_STATE_WITH_OBJECTS))
    cameras = ()

    def __init__(self, checkpoint: str | Path | None = None) -> None:
        super().__init__(checkpoint)
        self._eye = self.weights["eye"]
        self._read = Reader(self.weights)
        self._head = Head(self.weights)

    def act(self, observation: Observation) -> Array:
        # Counted from the end, as an arm may have any number of joints.
        poses = self.state(observation, max(len(observation.state), HAND + _POSES))[-_POSES:]
        sightings = true_sightings(poses.reshape(-1, 4), self._eye)
        return self._head(self.state(observation), sightings, self._read(observation.instruction))


class Copycat(Reference):
    """Continues the hand's recent motion. That predicts a demonstration well, and does no task."""

    name = "copycat"
    cameras = ()
    history = 3

    def __init__(self, checkpoint: str | Path | None = None) -> None:
        super().__init__(checkpoint)
        self._network = Perceptron(self.weights, "copycat")

    def act(self, observation: Observation) -> Array:
        steps = observation.history or (observation,) * self.history
        actions = self._network(recent_motion(np.array([self.state(each) for each in steps])))
        return actions.reshape(CHUNK, -1).clip(-1, 1).astype(np.float64)
