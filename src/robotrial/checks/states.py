"""Whether live states look like those at the dataset's starts, and what would make them so."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from robotrial.checks.notes import Notes, figure, named, span
from robotrial.checks.repairs import UNITS, best_order
from robotrial.core.spec import Array

LIVE_STATE = "live state"

_OFF, _CLOSE = 0.75, 0.2
"""Misfits, in units of each dimension's spread over the dataset."""
_AT_SOURCE = "No mapping step does this: change it in the environment or the policy."


@dataclass(frozen=True)
class States:
    """Rows in the terms in which the policy gets them."""

    live: Array
    starts: Array
    everywhere: Array
    names: Sequence[str]
    paired: bool
    """Whether the first rows of `starts` are the very starts of `live`."""

    @property
    def scale(self) -> Array:
        floor = np.maximum(0.02 * np.abs(self.everywhere.mean(axis=0)), 0.01)
        return np.asarray(np.maximum(self.everywhere.std(axis=0), floor))

    def misfit(self, values: Array) -> Array:
        if self.paired:
            return np.asarray(np.abs(values - self.starts[: len(values)]).mean(axis=0) / self.scale)
        # A few recorded starts do not show how far the starts range.
        unseen = 4 * self.everywhere.std(axis=0) / len(self.starts) ** 2
        return np.asarray(np.maximum(_beyond(values, self.starts) - unseen, 0) / self.scale)


@dataclass(frozen=True)
class _Repair:
    code: str
    cause: str
    """Completes "The live state's x, y …"."""
    fix: str
    dimensions: Array
    values: Array


def _beyond(values: Array, among: Array) -> Array:
    gaps = np.maximum(among.min(axis=0) - values, values - among.max(axis=0))
    return np.asarray(np.median(np.maximum(gaps, 0), axis=0))


def check_states(notes: Notes, states: States, harmful: bool) -> None:
    """A mismatch is an error only if it is `harmful`."""
    if not np.isfinite(states.live).all():
        wrong = named(states.names, np.flatnonzero(~np.isfinite(states.live).all(axis=0)))
        evidence = f"The live state is not finite in {wrong}."
        notes.found(LIVE_STATE, "state_not_finite", "warning", evidence, "Check the sensors.")
        return
    sizes = np.abs(states.starts).mean(axis=0) / states.scale
    if not states.live.any() and sizes.max() > _OFF:
        example = _example(states, int(sizes.argmax()), states.starts)
        evidence = f"The live state is all zeros: {example} at its starts."
        fix = "Check that the environment fills it in, and that the mapping picks the right parts."
        notes.found(LIVE_STATE, "state_all_zeros", "error" if harmful else "warning", evidence, fix)
        return
    misfit, reported = states.misfit(states.live), False
    left = misfit > _OFF
    for repair in _repairs(states, left.copy()) if left.any() else ():
        dims = repair.dimensions
        if left[dims].any() and (states.misfit(repair.values)[dims] < _CLOSE).all():
            clear = misfit[dims].max() > 2 * _OFF and len(states.starts) >= 5
            guess = repair.code == "state_sign" and not states.paired
            example = _example(states, int(dims[misfit[dims].argmax()]), states.starts)
            notes.found(
                LIVE_STATE,
                repair.code,
                "error" if harmful and clear and not guess else "warning",
                f"The live state {repair.cause} in {named(states.names, dims)}: "
                f"{example} at its starts.",
                repair.fix,
            )
            left[dims], reported = False, True
    reach = _beyond(states.live, states.everywhere) / states.scale
    if len(stray := np.flatnonzero(left & (reach > 2))):
        evidence = (
            f"The live state leaves the dataset's range in {named(states.names, stray)}: "
            f"{_example(states, int(stray[reach[stray].argmax()]), states.everywhere)}."
        )
        fix = "No change of order, sign or unit explains it. Compare the origins and start poses."
        notes.found(LIVE_STATE, "state_unlike_dataset", "warning", evidence, fix)
    elif len(odd := np.flatnonzero(left & (states.paired | ~states.live.any(axis=0)))):
        evidence = (
            f"The live state starts elsewhere than the dataset's in {named(states.names, odd)}: "
            f"{_example(states, int(odd[misfit[odd].argmax()]), states.starts)} at its starts."
        )
        fix = "Look for a sensor that is not read, a reversed gripper, or another start pose."
        notes.found(LIVE_STATE, "state_unlike_dataset", "warning", evidence, fix)
    elif not reported:
        notes.passed(
            LIVE_STATE, f"At {len(states.live)} starts it lies in or near the dataset's range."
        )


def _example(states: States, index: int, among: Array) -> str:
    ours, theirs = (
        span(each[:, index].min(), each[:, index].max()) for each in (states.live, among)
    )
    return f"{states.names[index]} is {ours}, and the dataset has {theirs}"


def _repairs(states: States, off: Array) -> Iterator[_Repair]:
    """The most specific first."""
    live, zero = states.live, ~states.live.any(axis=0)
    yield from _quaternions(states)
    yield from _reordering(states, off)
    yield from _units(states, off & ~zero)
    if (flipped := off & (states.misfit(-live) < _CLOSE)).any():
        fix = "For a rotation, try `state_rotation` with and without `shortest`. Else negate it."
        yield _Repair("state_sign", "has the opposite sign", fix, np.flatnonzero(flipped), -live)


def _quaternions(states: States) -> Iterator[_Repair]:
    step = "Add to the policy's mapping `state_rotation: {}`."
    orders = {0: "", -1: "quat_xyzw", 1: "quat_wxyz"}
    for first in range(states.live.shape[1] - 3):
        dims = np.arange(first, first + 4)
        lengths = np.linalg.norm(np.vstack([states.live, states.starts])[:, dims], axis=1)
        if not np.allclose(lengths, 1, atol=1e-3):
            continue
        for sign, shift in ((-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)):
            values = states.live.copy()
            values[:, dims] = sign * np.roll(values[:, dims], shift, axis=1)
            if shift:
                cause = f"has a quaternion in another order than the dataset's {orders[shift][5:]}"
                cause += ", and negated," if sign < 0 else ""
                yield _Repair("quaternion_order", cause, step.format(orders[shift]), dims, values)
            else:
                fix = (
                    "It is the same rotation, but not to a network. `state_rotation` with "
                    "`shortest: true` makes w positive: add or remove that in the policy's mapping."
                )
                yield _Repair("quaternion_sign", "has a negated quaternion", fix, dims, values)


def _reordering(states: States, off: Array) -> Iterator[_Repair]:
    size = len(off)
    columns = (np.repeat(states.live[:, [index]], size, axis=1) for index in range(size))
    costs = np.array([states.misfit(column) for column in columns]).T
    if not states.paired:  # among the places where a column would fit, the likeliest
        apart = np.abs(states.starts.mean(axis=0)[:, None] - states.live.mean(axis=0))
        costs = costs + 0.1 * apart / states.scale[:, None]
    source = best_order(costs, _CLOSE)
    moved = np.flatnonzero(source != np.arange(size))
    if off[moved].any() and (states.misfit(states.live)[moved] > _CLOSE).sum() >= 2:
        fix = f"Add to the policy's mapping `state: {source.tolist()}`."
        yield _Repair("state_order", "is in another order", fix, moved, states.live[:, source])


def _units(states: States, off: Array) -> Iterator[_Repair]:
    """Anything small enough lands in a range around zero, so the size has to agree as well."""
    ours, theirs = (np.sqrt(np.mean(x**2, axis=0)) + 1e-30 for x in (states.live, states.starts))
    factors = np.array([factor for factor, _ in UNITS])
    gaps = np.abs(np.log(factors[:, None] * ours / theirs))
    for index in np.argsort(np.median(gaps[:, off], axis=1)) if off.any() else ():
        factor, cause = UNITS[index]
        values = states.live * factor
        fitting = off & (states.misfit(values) < _CLOSE)
        if (fitting & (gaps[index] < np.log(1.5))).any():
            fix = f"Multiply it by {figure(factor)}. {_AT_SOURCE}"
            yield _Repair("state_units", f"is {cause},", fix, np.flatnonzero(fitting), values)
