"""Finds copies of an episode, although they were trimmed or stored with fewer digits.

A sketch keeps a few short windows of an episode's actions, each projected to a point. Every window
of another episode is looked up among those points. A hit proposes an alignment, and the two are
copies if most of the sketch agrees under it.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial import KDTree

from robotrial.core.dataset import Episode
from robotrial.core.spec import Array

PRECISION = 1e-3
"""Relative. Rounding to float16 stays within it."""
_OF_MOTION = 0.2
"""Nor may two windows differ by more than this share of the motion within them."""
_ROWS, _AXES, _ANCHORS = 8, 8, 32
_AGREEING = 0.7
_MOST_CANDIDATES = 64


@cache
def projection(size: int, axes: int) -> Array:
    """A fixed random map that roughly keeps distances."""
    return np.asarray(np.random.default_rng(size).normal(size=(size, axes)) / np.sqrt(axes))


@dataclass(frozen=True)
class _Windows:
    kind: tuple[str, int, int]
    """Only windows of the same vector, size and length can be compared."""
    length: int
    points: Array
    tolerance: Array
    """Zero where nothing moves: every robot rests alike."""
    state: Array | None

    @classmethod
    def of(cls, episode: Episode) -> _Windows | None:
        state = None if (world := episode.world) is None else _real(episode, world)
        for role, vector in (("action", episode.action), ("state", episode.state)):
            if vector is None or len(values := _real(episode, vector)) < 2:
                continue
            rows, size = min(_ROWS, len(values)), values.shape[1]
            count = len(values) - rows + 1
            lagged = [values[row : row + count] for row in range(rows)]
            maps = projection(rows * size, _AXES).reshape(rows, size, _AXES)
            points = np.sum([each @ map for each, map in zip(lagged, maps, strict=True)], axis=0)
            mean = sum(lagged) / rows
            motion = np.sqrt(sum(((each - mean) ** 2).sum(axis=1) for each in lagged))
            norm = np.sqrt(sum((each**2).sum(axis=1) for each in lagged))
            tolerance = np.minimum(PRECISION * norm, _OF_MOTION * motion) * (motion > 1e-6 * norm)
            if tolerance.any():
                return cls((role, size, rows), len(values), points, tolerance, state)
        return None


def _real(episode: Episode, vector: Array) -> Array:
    return tamed(episode.unpadded(vector))


def tamed(values: Array) -> Array:
    """Finite, and small enough to square."""
    return np.asarray(np.nan_to_num(values, posinf=0, neginf=0).clip(-1e30, 1e30))


@dataclass(frozen=True)
class _Sketch:
    number: int
    length: int
    rows: Array
    points: Array
    tolerance: Array
    state: Array | None

    @classmethod
    def of(cls, number: int, windows: _Windows) -> _Sketch:
        """From each stretch, the window that moves most."""
        count = len(windows.points)
        stretches = np.array_split(np.arange(count), min(_ANCHORS, count))
        rows = np.array([each[windows.tolerance[each].argmax()] for each in stretches])
        rows = rows[windows.tolerance[rows] > 0]
        state = None if windows.state is None else windows.state[rows].astype(np.float32)
        return cls(
            number, windows.length, rows, windows.points[rows], windows.tolerance[rows], state
        )

    def agrees(self, other: _Windows, shift: int) -> bool:
        """Whether row r of this episode is row r + `shift` of the other."""
        shorter = min(self.length, other.length)
        if 2 * (min(self.length + shift, other.length) - max(shift, 0)) < shorter:
            return False
        inside = (self.rows + shift >= 0) & (self.rows + shift < len(other.points))
        rows = self.rows[inside] + shift
        apart = np.linalg.norm(self.points[inside] - other.points[rows], axis=1)
        same = apart <= self.tolerance[inside]
        fewest = 1 if shorter < 3 * _ROWS else 2
        mine, theirs = self.state, other.state
        if mine is not None and theirs is not None and mine.shape[1] == theirs.shape[1]:
            # A script can send the same commands in scenes that differ.
            reach = 2 * PRECISION * np.abs(theirs[rows]).max(axis=1)
            same &= np.abs(mine[inside] - theirs[rows]).max(axis=1) <= reach
            fewest = 1
        return bool(same.sum() >= max(_AGREEING * len(same), fewest))


class _Index:
    def __init__(self, sketches: list[_Sketch]) -> None:
        self._sketches = sketches
        points = np.concatenate([each.points for each in sketches])
        self._owners = np.repeat(np.arange(len(sketches)), [len(each.rows) for each in sketches])
        self._rows = np.concatenate([each.rows for each in sketches])
        # Equal points would make the tree slow, so each stands for all of its owners.
        distinct, group, counts = np.unique(points, axis=0, return_inverse=True, return_counts=True)
        self._members = np.argsort(group.ravel(), kind="stable")
        self._bounds = np.concatenate([[0], counts.cumsum()])
        self._tree = KDTree(distinct)

    def copies_of(self, windows: _Windows) -> set[int]:
        moving = np.flatnonzero(windows.tolerance)
        reach = windows.tolerance[moving]
        apart, nearest = self._tree.query(
            windows.points[moving], k=3, distance_upper_bound=reach.max()
        )
        votes: Counter[tuple[int, int]] = Counter()
        for window, rank in np.argwhere(apart <= reach[:, None]):
            first, end = self._bounds[nearest[window, rank] :][:2]
            members = self._members[first:end][:_MOST_CANDIDATES]
            shifts = moving[window] - self._rows[members]
            votes.update(zip(self._owners[members].tolist(), shifts.tolist(), strict=True))
        return {
            self._sketches[owner].number
            for (owner, shift), _ in votes.most_common(_MOST_CANDIDATES)
            if self._sketches[owner].agrees(windows, shift)
        }


class Motions:
    """Episodes, numbered as they are added. Add them all before asking for copies."""

    def __init__(self) -> None:
        self._count = 0
        self._sketches: defaultdict[tuple[str, int, int], list[_Sketch]] = defaultdict(list)
        self._indices: dict[tuple[str, int, int], _Index] = {}

    def add(self, episode: Episode) -> None:
        if windows := _Windows.of(episode):
            self._sketches[windows.kind].append(_Sketch.of(self._count, windows))
        self._count += 1

    def copies_of(self, episode: Episode) -> set[int]:
        windows = _Windows.of(episode)
        if windows is None or windows.kind not in self._sketches:
            return set()
        if windows.kind not in self._indices:
            self._indices[windows.kind] = _Index(self._sketches[windows.kind])
        return self._indices[windows.kind].copies_of(windows)
