"""The two policies without a network. Every tool calls their `chunks`; `act` is robotrial's way."""

from __future__ import annotations

import time
from collections.abc import Sequence

import numpy as np

_GRID = 16


class _Looking:
    """A fixed random function of a 16 × 16 sample of the picture, and of the state."""

    def __init__(self, chunk: int, states: int, actions: int) -> None:
        self.actions = actions
        random = np.random.default_rng(0)
        self._seeing = random.normal(size=(_GRID * _GRID * 3, actions)) / (255 * 4)
        self._feeling = random.normal(size=(states, actions))
        self._phases = np.linspace(0, 1, chunk)[:, None]

    def wave(self, image: np.ndarray, state: np.ndarray) -> np.ndarray:
        """(chunk, actions), within ±1."""
        stride = len(image) // _GRID
        angles = image[::stride, ::stride].ravel() @ self._seeing + state @ self._feeling
        return np.sin(angles + self._phases)

    def act(self, observation) -> np.ndarray:
        return self.answer([observation])[0]

    def answer(self, observations: Sequence) -> list[np.ndarray]:
        images = [next(iter(each.images.values())) for each in observations]
        return self.chunks(images, [each.state for each in observations])

    def chunks(self, images: Sequence, states: Sequence) -> list[np.ndarray]:
        # LeRobot hands over single precision, so all get that and rounding parts no two runs.
        pairs = zip(images, np.asarray(states, np.float32), strict=True)
        return [self.chunk(image, state).astype(np.float32) for image, state in pairs]


class Numpy(_Looking):
    """For PushT."""

    def __init__(self) -> None:
        super().__init__(chunk=8, states=2, actions=2)

    def chunk(self, image: np.ndarray, state: np.ndarray) -> np.ndarray:
        return 256 + 150 * self.wave(image, state / 100)


class Waiting(_Looking):
    """For Meta-World. Like a model on one GPU, it takes 100 ms and no CPU, whatever the batch."""

    def __init__(self) -> None:
        super().__init__(chunk=10, states=4, actions=4)

    def chunk(self, image: np.ndarray, state: np.ndarray) -> np.ndarray:
        return 0.3 * self.wave(image, state)

    def chunks(self, images: Sequence, states: Sequence) -> list[np.ndarray]:
        time.sleep(0.1)
        return super().chunks(images, states)

    def act_batch(self, observations: Sequence) -> list[np.ndarray]:
        return self.answer(observations)


POLICIES = {"numpy": Numpy, "waiting": Waiting}
