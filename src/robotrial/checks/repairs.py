"""The simple changes that might turn a policy's actions into the recorded ones."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import permutations

import numpy as np

from robotrial.checks.notes import figure
from robotrial.checks.sample import Demonstrations, nearest_columns
from robotrial.core.spec import Array, Layout, Part

UNITS = (
    (np.pi / 180, "in degrees where the dataset has radians"),
    (180 / np.pi, "in radians where the dataset has degrees"),
    (1e-3, "1,000 times the dataset's, as millimetres are of metres"),
    (1e3, "a thousandth of the dataset's, as metres are of millimetres"),
    (1e-2, "100 times the dataset's, as centimetres or percentages would be"),
    (1e2, "a hundredth of the dataset's, as metres or fractions would be"),
)
"""The factor that repairs each, and what the numbers then were."""

_SCHEMES = {
    "mean and std": ("mean", "std"),
    "min and max": ("min", "max"),
    "the quantiles q01 and q99": ("q01", "q99"),
}
_IN_POLICY = "No mapping step does this: change it in the policy."


@dataclass(frozen=True)
class Repair:
    code: str
    cause: str
    """Completes "Its actions are …"."""
    fix: Callable[[Array], str]
    """From the dimensions that it explains."""
    apply: Callable[[Array], Array]
    whole: bool = False
    """It is a fault of the whole vector, so it may not spoil other dimensions."""


def schemes(values: Array, stored: Mapping[str, Array]) -> Iterator[tuple[str, Array, Array]]:
    """Each way to normalise, with its centre and half-width: as stored, then as measured."""
    low, high = np.quantile(values, [0.01, 0.99], axis=0)
    measured = {"mean": values.mean(0), "std": values.std(0), "q01": low, "q99": high}
    for statistics in (stored, measured | {"min": values.min(0), "max": values.max(0)}):
        for name, keys in _SCHEMES.items():
            if all(np.shape(statistics.get(key, ())) == values.shape[1:] for key in keys):
                a, b = (statistics[key] for key in keys)
                yield (name, a, b) if keys[0] == "mean" else (name, (a + b) / 2, (b - a) / 2)


def repairs(
    data: Demonstrations, layout: Layout, predicted: Array, recorded: Array, states: Array
) -> Iterator[Repair]:
    """In the order in which they are preferred when two explain as much."""
    yield from _grippers(data, layout)
    negated = f"Negate them. {_IN_POLICY}"
    yield Repair("action_sign", "of the opposite sign", lambda _: negated, np.negative)
    yield from _motions(data, layout, predicted, recorded, states)
    yield from _reordering(predicted, recorded, data.actions.std(axis=0))
    for factor, cause in UNITS:
        fix = _says(f"Multiply them by {figure(factor)}. {_IN_POLICY}")
        yield Repair("action_units", cause, fix, partial(np.multiply, factor))
    yield from _statistics(data)


def _says(fix: str) -> Callable[[Array], str]:
    return lambda _: fix


def _linear(gain: Array | float, offset: Array | float) -> Callable[[Array], Array]:
    return lambda values: values * gain + offset


def _statistics(data: Demonstrations) -> Iterator[Repair]:
    known = list(schemes(data.actions, data.dataset.statistics.get("action", {})))
    for name, centre, width in known:
        fix = _says(f"Un-normalise the policy's output with the training data's {name}.")
        yield Repair(
            "actions_left_normalised", "still normalised", fix, _linear(width, centre), True
        )
    for name, centre, width in known:
        fix = _says(f"They were un-normalised twice with {name}: do it once.")
        back = np.divide(1, width, out=np.zeros_like(width, dtype=float), where=width > 0)
        yield Repair("wrong_statistics", "off scale", fix, _linear(back, -centre * back), True)
    for (used, old_centre, old), (right, centre, new) in permutations(known, 2):
        if used != right:
            gain = np.divide(new, old, out=np.ones_like(new, dtype=float), where=old > 0)
            yield Repair(
                "wrong_statistics",
                f"scaled as if un-normalised with {used}",
                _says(f"Un-normalise with {right}, if that is how training normalised."),
                _linear(gain, centre - old_centre * gain),
                whole=True,
            )


def _owners(layout: Layout) -> list[Part | None]:
    return [*layout.owners()] or [None] * layout.size


def _grippers(data: Demonstrations, layout: Layout) -> Iterator[Repair]:
    """A gripper is declared, or named so, or takes only two values."""
    names, owners = data.dataset.action_names, _owners(layout)
    lows, highs = data.actions.min(axis=0), data.actions.max(axis=0)
    two_valued = ((data.actions == lows) | (data.actions == highs)).mean(axis=0) > 0.95
    for index, (low, high, part) in enumerate(zip(lows, highs, owners, strict=True)):
        declared = part.gripper if part else None
        if low == high or not (declared or two_valued[index] or "grip" in names[index].lower()):
            continue
        for ends in dict.fromkeys([(high, low), (0, 1), (1, 0), (-1, 1), (1, -1)]):
            gain, offset = np.ones(layout.size), np.zeros(layout.size)
            gain[index] = (high - low) / (ends[1] - ends[0])
            offset[index] = low - ends[0] * gain[index]
            a, b = map(figure, ends)
            step = {
                "high_closes": f"`gripper: {{open: {a}, closed: {b}}}`",
                "high_opens": f"`gripper: {{open: {b}, closed: {a}}}`",
                None: f"`gripper: {{open: {a}, closed: {b}}}` if {figure(low)} opens, and else "
                "with the two swapped",
            }[declared]
            yield Repair(
                "gripper_reversed" if ends[0] > ends[1] else "gripper_range",
                f"{'reversed' if ends[0] > ends[1] else 'on another range'}: it gives {a} for the "
                f"dataset's {figure(low)}, and {b} for its {figure(high)}",
                _says(f"Add to its mapping {step}."),
                _linear(gain, offset),
            )


def _motions(
    data: Demonstrations, layout: Layout, predicted: Array, recorded: Array, states: Array
) -> Iterator[Repair]:
    def parts(dimensions: Array) -> str:
        owners = (_owners(layout)[index] for index in dimensions)
        return ", ".join(dict.fromkeys(part.name if part else "PART" for part in owners))

    if (data.readings >= 0).any():
        yield Repair(
            "delta_for_absolute",
            "changes from the state, where the dataset has absolute targets",
            lambda dims: f"Add to its mapping `delta: {{parts: [{parts(dims)}], since: call}}`.",
            _linear(1.0, np.where(data.readings >= 0, states[:, data.readings], 0)),
        )
    near = np.where(data.readings >= 0, -1, nearest_columns(predicted, states))
    if (near >= 0).any():
        origin = np.where(near >= 0, states[:, near], 0)
        change = predicted - origin
        gain = np.sum(change * recorded, axis=0) / np.maximum(np.sum(change**2, axis=0), 1e-30)
        gain = np.where((near >= 0) & (gain > 0), gain, 1.0)

        def fix(dims: Array) -> str:
            scale = figure(1 / float(np.median(gain[dims])))
            options = f"part: {parts(dims[:1])}, measured_by: STATE_PART, scale: {scale}"
            return f"Add to its mapping `absolute: {{{options}}}`, once for each part."

        cause = "absolute targets, where the dataset has changes"
        yield Repair("absolute_for_delta", cause, fix, _linear(gain, -origin * gain))


def _reordering(predicted: Array, recorded: Array, spread: Array) -> Iterator[Repair]:
    gaps = np.mean((predicted[:, None, :] - recorded[:, :, None]) ** 2, axis=0)
    source = best_order(np.sqrt(gaps) / np.maximum(spread, 1e-3 * spread.max())[:, None])
    if (source != np.arange(len(source))).any():
        fix = _says(f"Add to its mapping `action: {np.argsort(source).tolist()}`.")
        yield Repair("action_order", "in another order", fix, lambda values: values[:, source])


def best_order(costs: Array, tie: float = 0.05) -> Array:
    """For each row its own column, at the least cost. Near ties leave a dimension in place."""
    from scipy.optimize import linear_sum_assignment

    return np.asarray(linear_sum_assignment(costs + tie * (1 - np.eye(len(costs))))[1])
