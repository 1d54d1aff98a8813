"""What other demonstrations did from nearly the same state, and where they part ways."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robotrial.core.dataset import Episode
from robotrial.core.spec import Array
from robotrial.offline.tally import squares
from robotrial.offline.yardstick import Yardstick, tables
from robotrial.rollout.open_loop import usable_rows

_NEIGHBOURS = 12
_FEWEST = 8
_SMALLEST_MODE = 3
_SEPARATION = 0.88
"""The share of variance between two groups. Twelve normal values pass it once in fifty."""
_LEAST_GAP = 0.5
"""Between two modes, as a share of how far the demonstrations usually move in a chunk."""


@dataclass(frozen=True)
class Forks:
    """For some frames of one episode. Paths are (frames, horizon, dimensions)."""

    multimodal: Array
    middle: Array
    """Midway between the two paths."""
    across: Array
    """From there to one of them."""

    def at(self, kept: Array) -> Forks:
        return Forks(self.multimodal[kept], self.middle[kept], self.across[kept])


class Neighbours:
    """The nearest frame of each training episode with the same instruction, by normalised state."""

    def __init__(self, training: Sequence[Episode], yardstick: Yardstick, horizon: int) -> None:
        self._yardstick, self._horizon = yardstick, horizon
        self._episodes = [each for each in training if len(usable_rows(each)) >= horizon]
        self._tables = [tables(each) for each in self._episodes]
        # Only frames that a whole chunk follows.
        self._keys = [self._key(s[: len(s) - horizon + 1]) for _, s in self._tables]

    def forks(self, episode: Episode, rows: Array) -> Forks | None:
        """None without a state, or with too few other demonstrations."""
        others = [
            index
            for index, each in enumerate(self._episodes)
            if each is not episode and each.instruction == episode.instruction
        ]
        if episode.state is None or len(others) < _FEWEST or not self._yardstick.state.varies.any():
            return None
        keys, motions = self._nearest(self._key(episode.state[rows]), others)
        weight = self._yardstick.path_weight
        paths = (motions * weight).reshape(*keys.shape[:2], -1)
        side, separation = _split(paths)
        (one, other), (here, there) = _centres(paths, side), _centres(keys, side)
        # If the state itself tells the groups apart, they are two situations and not two choices.
        spread = squares(keys - np.where(side[..., None], here[:, None], there[:, None]))
        multimodal = (
            (separation > _SEPARATION)
            & (squares(one - other) > _LEAST_GAP**2 * squares(paths).mean())
            & (squares(here - there) <= 2 * spread.mean(axis=1) + 1e-9)
        )
        one, other = _centres(motions.reshape(paths.shape), side)
        shape = (len(rows), self._horizon, -1)
        middle = ((one + other) / 2).reshape(shape) + self._rest(episode.state[rows])[:, None]
        return Forks(multimodal, middle, ((one - other) / 2).reshape(shape))

    def _key(self, states: Array) -> Array:
        scale = self._yardstick.state
        return np.asarray((states - scale.mean) * scale.weight, dtype=np.float32)

    def _rest(self, states: Array) -> Array:
        """Paths are compared from here, or neighbours would differ just by where they stand."""
        return self._yardstick.copy_state(states)

    def _nearest(self, wanted: Array, others: Sequence[int]) -> tuple[Array, Array]:
        """The neighbours' keys, and their chunks as motion from rest."""
        distances, rows = np.empty((2, len(wanted), len(others)))
        for place, index in enumerate(others):
            apart = squares(self._keys[index]) - 2 * wanted @ self._keys[index].T
            rows[:, place], distances[:, place] = apart.argmin(axis=1), apart.min(axis=1)
        chosen = np.argsort(distances, axis=1, kind="stable")[:, :_NEIGHBOURS]
        keys = np.empty((*chosen.shape, wanted.shape[1]))
        motions = np.empty((*chosen.shape, self._horizon, len(self._yardstick.names)))
        for place in np.unique(chosen):
            frames, ranks = np.nonzero(chosen == place)
            at, (actions, states) = rows[frames, place].astype(int), self._tables[others[place]]
            keys[frames, ranks] = self._keys[others[place]][at]
            chunks = actions[at[:, None] + np.arange(self._horizon)]
            motions[frames, ranks] = chunks - self._rest(states[at])[:, None]
        return keys, motions


def _split(paths: Array) -> tuple[Array, Array]:
    """The best two groups along the first principal axis, and the variance that they explain."""
    centred = paths - paths.mean(axis=1, keepdims=True)
    along = np.linalg.eigh(centred @ centred.transpose(0, 2, 1))[1][..., -1]  # of length 1
    count, ordered = paths.shape[1], np.sort(along, axis=1)
    sizes = np.arange(_SMALLEST_MODE, count - _SMALLEST_MODE + 1)
    between = ordered.cumsum(axis=1)[:, sizes - 1] ** 2 * count / (sizes * (count - sizes))
    ranks = along.argsort(axis=1).argsort(axis=1)
    return ranks < sizes[between.argmax(axis=1), None], between.max(axis=1)


def _centres(values: Array, side: Array) -> tuple[Array, Array]:
    one, other = (
        np.einsum("fn,fnd->fd", each / each.sum(axis=1, keepdims=True), values)
        for each in (side, ~side)
    )
    return one, other
