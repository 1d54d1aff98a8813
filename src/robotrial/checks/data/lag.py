"""How many rows the state is behind the action.

Row t holds the state before action t, so the effect shows in row t + 1 or later: a lag of 1 or
more. A controller that takes several rows to get there is normal. A state that gets there first
is not.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from robotrial.checks.data.answers import Answer
from robotrial.core.dataset import Dataset, Episode
from robotrial.core.records import Finding
from robotrial.core.spec import Array
from robotrial.core.words import counted
from robotrial.datasets.faults import Fault, Faults

_NAME = "State against action"
_MOST_ROWS = 5000
_FOLLOWS = {True: 0.15, False: 0.4}
"""The misfit below which a dimension counts as following a target, or a change."""
_CLEARLY = 0.7
"""One lag beats another when its misfit is under this share of the other's."""
_REALIGN = "Shift the columns so that each row holds the state before its action."
_AHEAD = Fault(
    "state_before_action",
    "error",
    "The state moves before the action that causes it in {}",
    "episode",
    f"A policy can read the action off its input. {_REALIGN}",
)
_UNEVEN = Fault(
    "uneven_lag",
    "warning",
    "The state's lag is unlike the others' in {}",
    "episode",
    "Their rows may be shifted, or they were recorded with another controller.",
)
_ASTRAY = Fault(
    "state_off_target",
    "note",
    "The state stays far from its target in {}",
    "dimension",
    "That is usual for a hand that grips. Otherwise, check their units and order.",
)


@dataclass(frozen=True)
class _Misfit:
    """Of each pair of dimensions at each lag, as sums that add up over episodes."""

    apart: Array
    spread: Array

    def __add__(self, other: _Misfit) -> _Misfit:
        return _Misfit(self.apart + other.apart, self.spread + other.spread)

    def of(self, dims: Array) -> Array:
        """By lag: 0 for a perfect fit, 1 for none."""
        return np.asarray(self.apart[:, dims].sum(axis=1) / self.spread[:, dims].sum(axis=1))


class Lag:
    """A sample decides which dimensions follow the action and how; then each episode is timed."""

    def __init__(self, dataset: Dataset, sample: Iterable[Episode]) -> None:
        self._names, self._hz = dataset.action_names, dataset.spec.control_hz
        self._pairs = _pairs(dataset)
        self._faults = Faults()
        self._lags: list[tuple[str, Array]] = []
        self._dims: Array = np.array([], dtype=int)
        vectors = [each for each in map(self._paired, sample) if each]
        if not vectors:
            return
        length = int(np.median([len(action) for action, _ in vectors]))
        self._reach = max(1, min(max(12, round((self._hz or 0) / 2)), (length - 2) // 4))
        self._action, self._state = (np.concatenate(each) for each in zip(*vectors, strict=True))
        changes = np.concatenate([np.diff(state, axis=0) for _, state in vectors])
        self._scales = self._action.std(axis=0), changes.std(axis=0)
        fits = {absolute: self._following(vectors, absolute) for absolute in (True, False)}
        self._absolute = len(fits[True]) >= len(fits[False])
        self._dims = fits[self._absolute]

    def add(self, episode: Episode) -> None:
        vectors = self._paired(episode) if len(self._dims) else None
        if vectors and (misfit := self._misfit(*vectors, self._absolute)):
            curve = misfit.of(self._dims)
            if np.isfinite(curve).all():
                self._lags.append((episode.id, curve.astype(np.float32)))

    def answer(self) -> Answer:
        if not self._lags:
            return Answer.skipped(_NAME, "a state that follows the action")
        overall = np.mean([curve for _, curve in self._lags], axis=0)
        usual = int(np.median([curve.argmin() for _, curve in self._lags]))
        for name, curve in self._lags:
            self._judge(name, curve, usual, self._is_ahead(overall))
        lag = usual - self._reach
        seconds = f" ({abs(lag) / self._hz:.2g} s)" if self._hz and lag else ""
        evidence = (
            f"The state is {counted(abs(lag), 'row')}{seconds} "
            f"{'ahead of' if lag < 0 else 'behind'} the action, in {len(self._dims)} of "
            f"{counted(len(self._names), 'dimension')}."
        )
        if not self._absolute:
            return Answer(_NAME, evidence, self._faults.findings)
        self._compare_levels()
        errors = self._action - self._state
        explained = 1 - (errors**2).sum() / (self._action.var(axis=0).sum() * len(errors))
        if explained > 0:
            evidence += f" Copying the state gives R² = {explained:.2f}."
        return Answer(
            _NAME, evidence, [*self._faults.findings, *_no_lag(lag, errors[:, self._dims])]
        )

    def _paired(self, episode: Episode) -> tuple[Array, Array] | None:
        if episode.action is None or episode.state is None or not self._pairs:
            return None
        action = episode.unpadded(episode.action)[:_MOST_ROWS, list(self._pairs)]
        state = episode.unpadded(episode.state)[:_MOST_ROWS, list(self._pairs.values())]
        usable = len(action) > 1 and np.isfinite(action).all() and np.isfinite(state).all()
        return (action, state) if usable else None

    def _following(self, vectors: list[tuple[Array, Array]], absolute: bool) -> Array:
        misfits = [each for pair in vectors if (each := self._misfit(*pair, absolute))]
        if not misfits:
            return self._dims
        total = sum(misfits[1:], misfits[0])
        return np.flatnonzero((total.apart / total.spread).min(axis=0) < _FOLLOWS[absolute])

    def _misfit(self, action: Array, state: Array, absolute: bool) -> _Misfit | None:
        """Every lag is tried on the same actions: those far enough from both ends."""
        rows = len(action) - 1 - 2 * self._reach
        if rows < 4:
            return None
        cause = action[1 + self._reach :][:rows].T / self._scales[0][:, None]
        effect = (
            state[1:] / self._scales[0] if absolute else np.diff(state, axis=0) / self._scales[1]
        )
        effects = sliding_window_view(effect, rows, axis=0)
        spread = cause.var(axis=1) + effects.var(axis=2)
        return _Misfit(rows * (effects - cause).var(axis=2), rows * spread)

    def _is_ahead(self, curve: Array) -> bool:
        """A target may be reached within its own row's rounding; a change cannot precede itself."""
        possible = self._reach + (0 if self._absolute else 1)
        fits = curve.min() < _FOLLOWS[self._absolute]
        return bool(fits and curve[:possible].min() < _CLEARLY * curve[possible:].min())

    def _judge(self, name: str, curve: Array, usual: int, all_ahead: bool) -> None:
        best = int(curve.argmin())
        lag, usual_lag = best - self._reach, usual - self._reach
        far = abs(best - usual) > max(2, 0.75 * usual_lag)
        clear = curve[best] < min(_FOLLOWS[self._absolute], curve[usual] / 3)
        # One short episode can seem ahead by chance, so it must also stand out from the rest.
        if self._is_ahead(curve) and (all_ahead or (clear and len(curve) > 12)):
            self._faults.add(_AHEAD, name, f"a lag of {lag}")
        elif far and clear:
            self._faults.add(_UNEVEN, name, f"{lag} rows, not {usual_lag}")

    def _compare_levels(self) -> None:
        gaps = np.abs(self._action - self._state).mean(axis=0)
        ranges = np.ptp(self._action, axis=0)
        for dim, source in enumerate(self._pairs):
            if gaps[dim] > 5 * np.median(gaps[self._dims]) and gaps[dim] > 0.2 * ranges[dim] > 0:
                self._faults.add(_ASTRAY, self._names[source], f"by {gaps[dim]:.2g} on average")


def _no_lag(lag: int, errors: Array) -> list[Finding]:
    if lag:
        return []
    if not errors.any():
        message = (
            "The action is a copy of the same row's state: a policy that learns it will never "
            "move. Record the commands, or take the next row's state as the action."
        )
        return [Finding(code="action_is_state", severity="error", message=message)]
    message = (
        "The state is at its target in the action's own row: it was probably recorded after the "
        f"action. {_REALIGN}"
    )
    return [Finding(code="state_after_action", severity="warning", message=message)]


def _pairs(dataset: Dataset) -> dict[int, int]:
    """Action dimension to the state dimension that may show it: as declared, named, or placed."""
    action, state = dataset.spec.action, dataset.spec.state
    if action is None or state is None:
        return {}
    places = {part.name: place.start for part, place in state.slices()}
    declared = {
        place.start + offset: places[part.measured_by] + offset
        for part, place in action.slices()
        if part.measured_by in places
        for offset in range(min(part.size, state.size - places[part.measured_by]))
    }
    named = {
        dim: dataset.state_names.index(name)
        for dim, name in enumerate(dataset.action_names)
        if dataset.state_names.count(name) == 1
    }
    if declared or 2 * len(named) > action.size:
        return declared or named
    return {dim: dim for dim in range(min(action.size, state.size))}
