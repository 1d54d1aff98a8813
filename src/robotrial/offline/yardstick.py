"""What the training set says of the actions: their scale, and what takes no skill to predict."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from robotrial.core.dataset import Dataset, Episode
from robotrial.core.spec import Array, Part
from robotrial.datasets.scale import CONSTANT, Scale
from robotrial.rollout.open_loop import usable_rows

_LEAST_COPY_R2 = 0.5
_STILL = 0.2
"""Of the root mean square speed."""
_NONE = -1
_AT_AN_END = 0.05
_SELDOM, _OFTEN, _MOSTLY = 0.02, 0.25, 0.9
"""Shares of the frames."""


class Yardstick:
    """The same for every policy, so that their figures compare."""

    def __init__(self, dataset: Dataset, training: Sequence[Episode]) -> None:
        assert dataset.spec.action is not None
        self.layout, self.control_hz = dataset.spec.action, dataset.spec.control_hz
        self.names, self.state_names = dataset.action_names, dataset.state_names
        self.parts = self.layout.owners() or [Part(name) for name in self.names]
        """One for each dimension."""
        actions, states = map(np.concatenate, zip(*map(tables, training), strict=True))
        self.action, self.state = Scale.of(actions), Scale.of(states)
        self.low, self.high = actions.min(axis=0), actions.max(axis=0)
        self.grippers = np.array(list(map(_is_gripper, self.parts, self.names)))
        self.like_grippers = _like_grippers(actions, self.parts) & ~self.grippers.any()
        """Where no gripper is known, the dimensions that may be one."""
        self.changes = np.array([part.mode == "delta" for part in self.parts]) & ~self.grippers
        self.sources = self._find_sources(dataset, actions, states)
        """For each dimension, the one of the state that it can be copied from, or -1."""
        self.copied = (self.sources != _NONE) | self.changes
        self._steady = _steady_dimensions(training, self.state)
        speeds = np.concatenate([self._speeds(episode) for episode in training])
        self._usual_speeds = np.sqrt(np.mean(speeds**2, axis=0))

    @property
    def path_weight(self) -> Array:
        """Normalises the arm's path. A gripper's jumps would drown it."""
        return np.asarray(self.action.weight * ~self.grippers)

    def copy_state(self, states: Array) -> Array:
        """The actions that stay put: the state for a target, 0 for a change, else the mean."""
        actions = np.tile(np.where(self.changes, 0.0, self.action.mean), (len(states), 1))
        known = self.sources != _NONE
        actions[:, known] = states[:, self.sources[known]]
        return actions

    def baselines(self, episode: Episode) -> dict[str, Array]:
        """Each trivial policy's action at every usable row, which it holds for the whole chunk."""
        actions, states = tables(episode)
        copied = self.copy_state(states)
        found = {
            "copy_state": copied,
            "repeat_last_action": np.concatenate([copied[:1], actions[:-1]]),
            "mean": np.broadcast_to(self.action.mean, actions.shape),
        }
        if not self.copied.any():
            del found["copy_state"]
        return found

    def moving(self, episode: Episode) -> Array:
        """For every row, whether the action or the state changes there."""
        moving = np.zeros(episode.length, dtype=bool)
        fast = self._speeds(episode) > _STILL * self._usual_speeds
        moving[usable_rows(episode)] = fast.any(axis=1)
        return moving

    def _speeds(self, episode: Episode) -> Array:
        """Of the commanded path, of the grippers and of the state."""
        actions, states = tables(episode)
        commanded = np.where(self.changes, actions, np.diff(actions, axis=0, prepend=actions[:1]))
        measured = np.diff(states, axis=0, append=states[-1:]) * self.state.weight * self._steady
        grips = commanded * self.action.weight * self.grippers
        each = (commanded * self.path_weight, grips, measured)
        return np.stack([np.linalg.norm(speed, axis=1) for speed in each], axis=1)

    def _find_sources(self, dataset: Dataset, actions: Array, states: Array) -> Array:
        """As declared; else the same place, or the closest dimension, if that predicts it."""
        sources = np.full(actions.shape[1], _NONE)
        if dataset.spec.state is None or not states.shape[1]:
            return sources
        errors = (
            (actions**2).sum(axis=0)[:, None] - 2 * actions.T @ states + (states**2).sum(axis=0)
        )
        unexplained = errors / len(actions) * self.action.weight[:, None] ** 2
        fits = (unexplained < 1 - _LEAST_COPY_R2) & self.action.varies[:, None]
        sources = np.where(fits.any(axis=1), unexplained.argmin(axis=1), _NONE)
        if actions.shape == states.shape and 2 * fits.trace() >= max(self.action.varies.sum(), 1):
            sources = np.arange(len(sources))
        for part, place in self.layout.slices():
            if part.measured_by:
                reading = np.arange(states.shape[1])[dataset.spec.state.slice_of(part.measured_by)]
                sources[place] = reading if len(reading) == part.size else sources[place]
        return np.where(self.changes, _NONE, sources)


def tables(episode: Episode) -> tuple[Array, Array]:
    """The actions and the states of the usable rows."""
    assert episode.action is not None
    rows = usable_rows(episode)
    states = np.empty((len(rows), 0)) if episode.state is None else episode.state[rows]
    return episode.action[rows], states


def _is_gripper(part: Part, name: str) -> bool:
    return part.gripper is not None or "gripper" in f"{part.name} {name}".lower()


def _like_grippers(actions: Array, parts: Sequence[Part]) -> Array:
    """Dimensions of no declared mode that rest at one of two ends, beside some that do not."""
    level = (actions - actions.min(axis=0)) / np.maximum(np.ptp(actions, axis=0), CONSTANT)
    low, high = (level < _AT_AN_END).mean(axis=0), (level > 1 - _AT_AN_END).mean(axis=0)
    switches = np.diff(level > 0.5, axis=0).sum(axis=0) / len(level)
    like = (low + high > _MOSTLY) & (np.minimum(low, high) > _SELDOM) & (switches < _OFTEN)
    like &= np.array([part.mode is None for part in parts])
    return np.asarray(like & ~like.all())


def _steady_dimensions(training: Sequence[Episode], state: Scale) -> Array:
    """Those of the state that are more than a sensor's noise, which never holds still."""
    steps = np.concatenate([np.diff(tables(episode)[1], axis=0) for episode in training])
    return np.asarray(((steps * state.weight) ** 2).sum(axis=0) < len(steps))
