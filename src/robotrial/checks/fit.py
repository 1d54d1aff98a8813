"""How well predicted actions fit recorded ones, in mean squares of each dimension's spread."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from robotrial.checks.sample import Demonstrations, Moment
from robotrial.core.spec import Array

_FITS = 0.85
"""Of the error that the same answers have at the wrong moments."""
_CLOSE = 0.2
_TINY = 1e-12


class Fit:
    """Predicted against recorded first actions."""

    def __init__(self, data: Demonstrations, moments: Sequence[Moment]) -> None:
        self.data, self.moments = data, moments
        self.predicted = np.array([each.predicted for each in moments])
        self.recorded = np.array([each.recorded() for each in moments])
        self.states = np.array([each.state for each in moments])
        self.scale = action_scale(data)
        self.moving = self.recorded.std(axis=0) > 0.2 * self.scale
        self.followed = data.readings >= 0
        self.copy = np.zeros_like(self.recorded)
        self.copy[:, self.followed] = self.states[:, data.readings[self.followed]]

    def squares(self, values: Array) -> Array:
        return np.asarray(((values - self.recorded) / self.scale) ** 2)

    def error(self, values: Array) -> Array:
        return np.asarray(self.squares(values).mean(axis=0))

    def overall(self, values: Array) -> float:
        return float(self.error(values)[self.moving].mean())

    def against_chance(self, values: Array, change: Callable[[Array], Array] = np.array) -> Array:
        """The error, as a share of what the same answers give at other moments."""
        rolls = (np.roll(values, len(values) * part // 6, axis=0) for part in range(1, 6))
        chance = np.mean([self.error(change(rolled)) for rolled in rolls], axis=0)
        return np.asarray(self.error(change(values)) / (chance + _TINY))

    def fits(self, values: Array, among: Array | None = None) -> bool:
        """Absolute targets resemble any function of the state, so they must also follow in size."""
        astray = self.followed & (self.error(values) > 0.5) & (np.abs(self.slope(values) - 1) > 0.4)
        shares = np.where(astray, 1.2, np.minimum(self.against_chance(values), 1.2))
        return bool(shares[self.moving if among is None else among].mean() < _FITS)

    def slope(self, values: Array) -> Array:
        return _slope(self.recorded, values)

    def calibrated(self, values: Array) -> Array:
        """Each dimension under the best straight line."""
        centred = values - values.mean(axis=0)
        return np.asarray(centred * _slope(values, self.recorded) + self.recorded.mean(axis=0))

    def knows_more_than_state(self, values: Array) -> Array:
        """Any function of the state resembles an absolute target, even an untrained network's."""
        ours, theirs = (
            each - each.mean(axis=0) - _slope(self.copy, each) * (self.copy - self.copy.mean(0))
            for each in (values, self.recorded)
        )
        lead = _slope(ours, theirs) * ours.std(axis=0) / (theirs.std(axis=0) + _TINY)
        telling = lead > max(0.4, 3.5 / np.sqrt(len(values)))
        errors = self.error(values)
        # Chance brings one dimension this close, but not nearly all of them at once.
        close = (errors < _CLOSE) & ((errors < _CLOSE)[self.moving].mean() > 0.8)
        return np.asarray(~self.followed | telling | close | (errors < 1.3 * self.error(self.copy)))


def action_scale(data: Demonstrations) -> Array:
    """Each dimension's spread, with a floor for those that hardly move."""
    spread = data.actions.std(axis=0)
    return np.asarray(np.maximum(spread, max(1e-3 * spread.max(), _TINY)))


def _slope(x: Array, y: Array) -> Array:
    centred = x - x.mean(axis=0)
    return np.asarray(np.mean(centred * (y - y.mean(axis=0)), axis=0) / (x.var(axis=0) + 1e-30))
