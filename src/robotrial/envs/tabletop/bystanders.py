"""Clutter and a person's arm. Both are only seen, so they change nothing but the images."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import cycle, islice
from math import cos, pi, sin
from typing import Any

import numpy as np

from robotrial.envs.tabletop.scenery import Room
from robotrial.envs.tabletop.snapshot import Snapshot
from robotrial.envs.tabletop.space import ROOM_FOR_CLUTTER, free_space
from robotrial.physics.simulator import mujoco

_Geom = dict[str, object]
# In colours that no instruction names.
_CLUTTER: tuple[_Geom, ...] = (
    {"type": "cylinder", "size": (0.02, 0.035), "pos": (0, 0, 0.035), "rgba": (1, 0.55, 0.1, 1)},
    {"size": (0.02, 0.02, 0.02), "pos": (0, 0, 0.02), "rgba": (0.1, 0.7, 0.72, 1)},
    {"type": "sphere", "size": 0.024, "pos": (0, 0, 0.024), "rgba": (1, 0.55, 0.75, 1)},
    {"size": (0.035, 0.022, 0.008), "pos": (0, 0, 0.008), "rgba": (0.15, 0.15, 0.17, 1)},
    {"size": (0.02, 0.02, 0.02), "pos": (0, 0, 0.02), "rgba": (0.45, 0.28, 0.14, 1)},
    {"type": "cylinder", "size": (0.03, 0.01), "pos": (0, 0, 0.01), "rgba": (1, 1, 1, 1)},
)
_SKIN, _SLEEVE = (0.78, 0.57, 0.44, 1), (0.25, 0.3, 0.38, 1)
# From the fingertips at the origin back along +y.
_ARM: tuple[_Geom, ...] = (
    {"type": "ellipsoid", "size": (0.04, 0.08, 0.016), "pos": (0, 0.08, 0), "rgba": _SKIN},
    {"type": "capsule", "size": 0.01, "fromto": (0.03, 0.12, 0, 0.06, 0.07, 0), "rgba": _SKIN},
    {"type": "capsule", "size": 0.028, "fromto": (0, 0.16, 0, 0, 0.3, 0.03), "rgba": _SKIN},
    {"type": "capsule", "size": 0.042, "fromto": (0, 0.3, 0.03, 0, 0.9, 0.2), "rgba": _SLEEVE},
)
_SIDE, _HEIGHT, _SWEEP, _SECONDS = 0.4, 0.1, 0.1, 2.5
_TRIES = 24


def bystander_geoms(room: Room) -> Iterator[tuple[str, tuple[_Geom, ...]]]:
    """Each mocap body's name and geoms. They come last in the model, the person last of all."""
    for number, geom in enumerate(islice(cycle(_CLUTTER), room.distractors)):
        yield f"distractor {number}", (geom,)
    if room.person:
        yield "person", _ARM


class Bystanders:
    def __init__(self, model: Any, data: Any, room: Room) -> None:
        self._model, self._data, self._room = model, data, room
        self.first: int = model.nmocap - room.distractors - bool(room.person)
        """The index of the first of their mocap bodies."""

    def reset(self, seed: int, now: Snapshot) -> None:
        # Apart from the start's own stream, and drawn so that more clutter only adds to less.
        rng = np.random.default_rng([seed, 1])
        self._side, self._phase = (1 if rng.random() < 0.5 else -1), rng.uniform(0, 2 * pi)
        draws = rng.random((self._room.distractors, _TRIES, 2))
        places = (0.30 + 0.42 * draws[..., 0]) + 1j * (0.64 * draws[..., 1] - 0.32)
        for number, (tries, gaps) in enumerate(zip(places, free_space(now, places), strict=True)):
            placed = self._data.mocap_pos[self.first : self.first + number]
            if number:
                apart = abs(tries[:, None] - (placed[:, 0] + 1j * placed[:, 1])).min(axis=1)
                gaps = np.minimum(gaps, apart - 0.03)
            place = tries[np.minimum(gaps, ROOM_FOR_CLUTTER).argmax()]
            self._data.mocap_pos[self.first + number] = (place.real, place.imag, 0)
        self._shown: float | None = None

    def place(self, seconds: float) -> None:
        """Before a frame is drawn."""
        if seconds == self._shown:
            return
        self._shown = seconds
        if self._room.person:
            angle = self._phase + 2 * pi * seconds / _SECONDS
            y = _SIDE - self._room.person * (0.9 + 0.1 * cos(angle))
            self._data.mocap_pos[-1] = (0.52 + _SWEEP * sin(angle), self._side * y, _HEIGHT)
            self._data.mocap_quat[-1] = (1, 0, 0, 0) if self._side > 0 else (0, 0, 0, 1)
        mujoco.mj_kinematics(self._model, self._data)
