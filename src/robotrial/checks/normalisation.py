"""Whether a policy's normalisation round-trips, suits the data, and leaves every input finite."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from robotrial.checks.notes import Notes, figure, named
from robotrial.checks.repairs import schemes
from robotrial.core.errors import InputError
from robotrial.core.spec import Array
from robotrial.core.user_code import explain
from robotrial.policies.members import method

ROUND_TRIP = "normalisation round trip"

_BLOWN_UP = 100.0
_NUDGE = 1e-3


@dataclass(frozen=True)
class Vector:
    """The action or the state, as rows in the policy's own terms."""

    side: str
    values: Array
    names: Sequence[str]
    stored: Mapping[str, Array]
    live: Array | None = None


def check_normalisation(notes: Notes, policy: Any, action: Vector | None, state: Vector) -> None:
    """`action` is None where a mapping puts the dataset's actions in other terms."""
    if type(policy).__module__.startswith("robotrial.policies.lerobot"):
        from robotrial.policies.lerobot.normalisation import normalisers

        policy = normalisers(policy)
    forward, back, of_state = (
        _guarded(policy, name)
        for name in ("normalise_action", "unnormalise_action", "normalise_state")
    )
    if action is None:
        notes.skipped(ROUND_TRIP, "Needs a dataset whose actions are in the policy's own terms.")
    elif forward is None or back is None:
        notes.skipped(ROUND_TRIP, "Needs the methods `normalise_action` and `unnormalise_action`.")
    else:
        _check_round_trip(notes, action, back(forward(action.values)))
    if action is not None and forward and not getattr(policy, "relative_actions", False):
        _check_statistics(notes, action, forward)
    if of_state and state.values.shape[1]:
        _check_statistics(notes, state, of_state)


def _guarded(policy: Any, name: str) -> Callable[[Array], Array] | None:
    if (function := method(policy, name)) is None:
        return None

    def call(values: Array) -> Array:
        try:
            with np.errstate(all="ignore"):
                return np.asarray(function(values.copy()), dtype=np.float64).reshape(values.shape)
        except Exception as error:
            raise InputError(
                f"`{name}` must turn rows shaped {values.shape} into the same: {explain(error)}"
            ) from error

    return call


def _check_round_trip(notes: Notes, action: Vector, returned: Array) -> None:
    values = action.values
    scale = values.std(axis=0) + 1e-3 * np.abs(values).max(axis=0) + 1e-6
    # A quantile, since clipping the rarest values is part of some schemes.
    gaps = np.quantile(np.nan_to_num(np.abs(returned - values), nan=1e30), 0.75, axis=0) / scale
    if not len(wrong := np.flatnonzero(gaps > 0.02)):
        evidence = (
            f"{len(values):,} recorded actions come back within {gaps.max():.2%} of their spread."
        )
        notes.passed(ROUND_TRIP, evidence)
        return
    worst = int(gaps.argmax())
    row = int(np.nan_to_num(np.abs(returned - values)[:, worst], nan=np.inf).argmax())
    notes.found(
        ROUND_TRIP,
        "normalisation_round_trip",
        "error" if gaps.max() > 0.1 else "warning",
        f"Normalising and un-normalising changes {named(action.names, wrong)}: "
        f"{figure(values[row, worst])} comes back as {figure(returned[row, worst])}.",
        "Use one scheme and one set of statistics, the training data's, in both directions.",
    )


def _check_statistics(notes: Notes, vector: Vector, normalise: Callable[[Array], Array]) -> None:
    name, values = f"{vector.side} statistics", vector.values
    normal = normalise(values)
    if _blows_up(notes, name, vector, normalise):
        return
    moving = values.std(axis=0) > 1e-4 * (1 + np.abs(values.mean(axis=0)))
    if not moving.any() or np.allclose(normal, values):
        notes.passed(name, f"The {vector.side} is used as it is.")
        return
    gaps = {}
    for scheme, centre, width in schemes(values, vector.stored):
        expected = ((values - centre) / np.where(width > 0, width, 1))[:, moving]
        gap = np.median(np.abs(normal[:, moving] - expected), axis=0) / expected.std(axis=0)
        gaps[float(gap.max())] = scheme
    far = moving & ((np.median(np.abs(normal), axis=0) > 2.5) | (np.ptp(normal, axis=0) < 0.05))
    if min(gaps) < 0.25:
        notes.passed(name, f"They are this dataset's {gaps[min(gaps)]}.")
        return
    worst = int(far.argmax() if far.any() else np.abs(normal * moving).max(axis=0).argmax())
    notes.found(
        name,
        "other_statistics",
        "warning" if far.any() else "note",
        f"Its {vector.side} statistics are not this dataset's: {vector.names[worst]} normalises to "
        f"{figure(normal[:, worst].min())} to {figure(normal[:, worst].max())}.",
        "If it was trained on this dataset, save it with this dataset's statistics.",
    )


def _blows_up(notes: Notes, name: str, vector: Vector, normalise: Callable[[Array], Array]) -> bool:
    values = vector.values
    centre = np.median(values, axis=0, keepdims=True)
    usual = np.median(np.nan_to_num(np.abs(normalise(values)), nan=np.inf), axis=0)
    cases = {"in the dataset": values}
    if vector.live is not None:
        cases = {"in the environment": vector.live} | cases
    elif vector.side == "state":  # a column of zeros is padding, which nothing will disturb
        nudge = _NUDGE * np.maximum(np.abs(centre), 1) * values.any(axis=0)
        cases["after a change of a thousandth"] = centre + nudge
    # Where a dimension moves widely, large values more likely mean other statistics.
    still = np.subtract(*np.quantile(values, [0.95, 0.05], axis=0)) < 10 * _NUDGE * (
        1 + abs(centre[0])
    )
    for where, rows in cases.items():
        sizes = np.nan_to_num(np.abs(normalise(rows)), nan=np.inf, posinf=np.inf)
        wrong = np.flatnonzero((sizes.max(axis=0) > _BLOWN_UP) & (still | (usual > _BLOWN_UP**2)))
        if len(wrong):
            worst = int(wrong[sizes.max(axis=0)[wrong].argmax()])
            row = int(sizes[:, worst].argmax())
            often = np.mean(sizes[:, worst] > 10 * _BLOWN_UP) > 0.5
            notes.found(
                name,
                "normalisation_blows_up",
                "error" if often and where == next(iter(cases)) else "warning",
                f"The {vector.side}'s {named(vector.names, wrong)} hardly varied in training, and "
                f"blows up when normalised: {figure(rows[row, worst])} {where} becomes "
                f"{figure(sizes[row, worst])} in size.",
                "Put a floor under its spread in the statistics, or leave the dimension out.",
            )
            return True
    return False
