"""Finds episodes that start from the same scene.

Equal first states prove little, since many robots start from one home pose. Where there are
cameras, the first pictures must be equal too. Where there are none, the starts must vary enough
to tell scenes apart. Either way, matches count only if near misses are fewer: scenes that are
drawn at random coincide now and then, but they nearly coincide far more often.
"""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import PIL.Image
from scipy.spatial import KDTree

from robotrial.core.dataset import Episode
from robotrial.core.errors import InputError
from robotrial.core.pictures import thumbnail
from robotrial.core.spec import Array
from robotrial.datasets.leakage.motions import PRECISION, projection, tamed

_SIDE = 24
_LOSSLESS, _LOSSY = 2, 10
"""Of 255: how far storing a picture moves the worst pixel of its thumbnail."""
_WEIGHTS = np.array([1, 0.3, 0.3], dtype=np.float32)
"""Of brightness and the two colour differences, which video stores coarsely."""
_NEAR_PICTURE, _NEAR_STATE = 2.5, 10
"""A near miss lies within so many tolerances."""
_SHORTLIST, _STARTS_KEPT, _FEWEST_SCENES = 8, 2000, 8


@dataclass(frozen=True)
class _Start:
    number: int
    state: Array
    instruction: str
    pictures: dict[str, Array]


@dataclass
class _Matches:
    found: dict[int, str] = field(default_factory=dict)
    equal: int = 0
    near: int = 0

    def count(self, start: _Start, train: str, tolerances: float, near: float) -> None:
        if tolerances <= 1:
            self.found.setdefault(start.number, train)
            self.equal += 1
        elif tolerances <= near:
            self.near += 1

    def beyond_chance(self) -> dict[int, str]:
        return self.found if self.equal > self.near else {}


class _Starts:
    """Those of the test episodes whose states have one size."""

    def __init__(self, starts: list[_Start]) -> None:
        self.starts = starts
        self._states = np.array([start.state for start in starts])
        self._tree = KDTree(self._states)
        self._sketches = np.array([_sketch(start.pictures) for start in starts])

    def near(self, state: Array) -> tuple[Array, Array]:
        """Which starts are nearly this one, and how many tolerances away each is."""
        tolerance = PRECISION * np.abs(state).max() + 1e-9
        found = np.array(self._tree.query_ball_point(state, _NEAR_STATE * tolerance, p=np.inf), int)
        return found, np.abs(self._states[found] - state).max(axis=1) / tolerance

    def most_alike(self, among: Array, pictures: dict[str, Array]) -> list[_Start]:
        apart = np.linalg.norm(self._sketches[among] - _sketch(pictures), axis=1)
        cut = np.sort(apart)[:_SHORTLIST][-1]
        return [self.starts[index] for index in among[apart <= cut]]


class Scenes:
    """Add the test episodes, numbered as they come; then compare each training episode."""

    def __init__(self) -> None:
        self._starts: list[_Start] = []
        self._by_size: dict[int, _Starts | None] = {}
        self._seeded: dict[tuple[str | None, int], list[int]] = {}
        self._by_seed: dict[int, str] = {}
        self._by_picture = {_LOSSLESS: _Matches(), _LOSSY: _Matches()}
        self._by_state = _Matches()
        self._training: list[tuple[float, ...]] = []

    def add(self, episode: Episode) -> None:
        number = len(self._starts)
        state, pictures = _first_state(episode), _thumbnails(episode)
        self._starts.append(_Start(number, state, episode.instruction, pictures))
        if episode.seed is not None:
            self._seeded.setdefault((episode.task, episode.seed), []).append(number)

    def compare(self, episode: Episode) -> None:
        state = _first_state(episode)
        if episode.seed is not None:
            for number in self._seeded.pop((episode.task, episode.seed), ()):
                self._by_seed[number] = episode.id
        if len(self._training) < _STARTS_KEPT:
            self._training.append(tuple(state))
        if (index := self._index(len(state))) is None:
            return
        near, apart = index.near(state)
        # Decoding is the costly step, and only a start that is equal needs it.
        pictures = _thumbnails(episode) if (apart <= 1).any() else {}
        if pictures and index.starts[near[apart.argmin()]].pictures:
            alike = index.most_alike(near[apart <= 1], pictures)
            self._compare_pictures(episode, pictures, alike)
            return
        for place in apart.argsort()[: 8 * _SHORTLIST]:
            if _same_task(start := index.starts[near[place]], episode):
                self._by_state.count(start, episode.id, apart[place], _NEAR_STATE)

    def shared(self) -> dict[int, str]:
        """Each test episode's number, to the id of a training episode with its scene."""
        found = self._by_state.beyond_chance() if (vary := self._starts_vary()) else {}
        if vary or self._pictures_vary():
            found = found | self._by_picture[_LOSSY].beyond_chance()
        return found | self._by_picture[_LOSSLESS].beyond_chance() | self._by_seed

    def _compare_pictures(
        self, episode: Episode, pictures: dict[str, Array], starts: list[_Start]
    ) -> None:
        for start in starts:
            if _same_task(start, episode):
                difference = _difference(start.pictures, pictures)
                for noise, matches in self._by_picture.items():
                    matches.count(start, episode.id, difference / noise, _NEAR_PICTURE)

    def _pictures_vary(self) -> bool:
        """Whether scenes differ by clearly more than a codec's noise. Small objects may not."""
        seen = [start.pictures for start in self._starts if start.pictures]
        opposite = zip(seen, seen[len(seen) // 2 :] if len(seen) > 1 else (), strict=False)
        differences = [_difference(*pair) for pair in opposite]
        return bool(differences) and bool(np.median(differences) > _NEAR_PICTURE * _LOSSY)

    def _index(self, size: int) -> _Starts | None:
        if size not in self._by_size:
            starts = [start for start in self._starts if len(start.state) == size]
            self._by_size[size] = _Starts(starts) if starts else None
        return self._by_size[size]

    def _starts_vary(self) -> bool:
        counts, total = Counter(self._training), len(self._training)
        if total < 3 or len(counts) < min(_FEWEST_SCENES, total):
            return False
        varying = sum(len(set(dimension)) > 1 for dimension in zip(*counts, strict=False))
        return varying > 2 and max(counts.values()) <= max(1, total / 5)


def _first_state(episode: Episode) -> Array:
    """Without a state, all starts are alike and the pictures decide."""
    if (world := episode.world) is None:
        return np.zeros(1)
    return tamed(world[0])


def _same_task(start: _Start, episode: Episode) -> bool:
    return len({start.instruction, episode.instruction} - {""}) < 2


def _thumbnails(episode: Episode) -> dict[str, Array]:
    """Of the first frames, apart from blank ones. The dataset reports those that are damaged."""
    found = {}
    for camera in sorted(episode.cameras):
        with suppress(InputError):
            (frame,) = episode.frames(camera, [0])
            small = np.asarray(PIL.Image.fromarray(thumbnail(frame, _SIDE)).convert("YCbCr"))
            if np.ptp(small, axis=(0, 1)).max() > _LOSSY:
                found[camera] = small
    return found


def _sketch(pictures: dict[str, Array]) -> Array:
    total = sum(((each * _WEIGHTS).ravel() for each in pictures.values()), np.zeros(3 * _SIDE**2))
    return np.asarray(total @ projection(len(total), 32))


def _difference(one: dict[str, Array], other: dict[str, Array]) -> float:
    """In the worst pixel of any camera. A lone camera may go by two names."""
    pairs = [(one[name], other[name]) for name in one.keys() & other.keys()]
    if len(one) == len(other) == 1:
        pairs = list(zip(one.values(), other.values(), strict=True))
    return max(
        (float(np.abs((a.astype(int) - b) * _WEIGHTS).max()) for a, b in pairs), default=np.inf
    )
