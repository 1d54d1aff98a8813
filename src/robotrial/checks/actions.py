"""Whether a policy's actions are on the data's scale, and which repair explains them if not.

A cause is named only where its repair does what a weak, noisy or untrained policy gives no
repair the chance to do.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robotrial.checks.fit import Fit
from robotrial.checks.notes import Notes, Picture, figure, named, span
from robotrial.checks.pictures import chart
from robotrial.checks.repairs import Repair, repairs
from robotrial.checks.sample import FEWEST_MOMENTS
from robotrial.core.records import Severity
from robotrial.core.spec import Array, Layout

ACTIONS, COPYING, TIMING = "action scale", "copies the state", "action timing"

_LONGEST_SHIFT = 10
_TINY = 1e-12


@dataclass(frozen=True)
class _Explanation:
    repair: Repair
    dimensions: Array
    values: Array
    gain: float


def check_actions(notes: Notes, fit: Fit, layout: Layout, binding: Callable[[], bool]) -> bool:
    """Returns whether the policy fits the data.

    Another convention is an error only if the dataset's is `binding`.
    """
    if len(fit.moments) < FEWEST_MOMENTS // 2 or not fit.moving.any():
        notes.skipped(ACTIONS, f"Needs {FEWEST_MOMENTS // 2} readable steps whose actions differ.")
        return False
    explanations, repaired = _explain(fit, layout)
    if explanations and _all_is_well(fit, repaired):
        for each in explanations:
            _report(notes, fit, each, each.repair.whole or binding())
        for name in (COPYING, TIMING):
            notes.skipped(name, "Needs actions on the dataset's scale.")
        return False
    if _check_copying(notes, fit):
        notes.skipped(TIMING, "A copy of the state lags by itself.")
    elif _check_timing(notes, fit):
        notes.skipped(ACTIONS, "Needs actions that are in step with the dataset's.")
        return False
    return _check_scale(notes, fit)


def _all_is_well(fit: Fit, repaired: Array) -> bool:
    """Among many dimensions of a poor policy, some repair suits a few by chance."""
    rest = fit.moving & (repaired == fit.predicted).all(axis=0)
    if 2 * rest.sum() >= fit.moving.sum() and not fit.fits(repaired, rest):
        return False
    return fit.fits(repaired) and bool(np.median(fit.error(repaired)[fit.moving]) < 1)


def _explain(fit: Fit, layout: Layout) -> tuple[list[_Explanation], Array]:
    """The fewest repairs that account for the dimensions that are off, the most telling first."""
    candidates = [
        (repair, repair.apply(fit.predicted), explained)
        for repair in repairs(fit.data, layout, fit.predicted, fit.recorded, fit.states)
        if (explained := _explained(fit, repair)).any()
    ]
    chosen: list[_Explanation] = []
    repaired = fit.predicted.copy()
    left, before = fit.moving.copy(), fit.error(fit.predicted)
    while True:
        options = []
        for repair, values, explained in candidates:
            if len(dims := np.flatnonzero(explained & left)):
                gain = np.log(before[dims] / (fit.error(values)[dims] + 1e-4))
                options.append(_Explanation(repair, dims, values, float(gain.sum())))
        if not options:
            return chosen, repaired
        most = max(each.gain for each in options)
        best = next(each for each in options if each.gain >= most - 0.05 * abs(most))
        chosen.append(best)
        settled = fit.moving if best.repair.whole else best.dimensions
        repaired[:, settled], left[settled] = best.values[:, settled], False


def _explained(fit: Fit, repair: Repair) -> Array:
    """Which dimensions the repair accounts for."""
    values = repair.apply(fit.predicted)
    before, after = fit.error(fit.predicted), fit.error(values)
    spoils = (after > 1.5 * before + 0.01)[fit.moving].mean() > 0.25
    if repair.whole and (spoils or fit.overall(fit.predicted) < 1.5 * fit.overall(values)):
        return np.zeros(len(before), dtype=bool)
    drops = np.sqrt(fit.squares(fit.predicted)) - np.sqrt(fit.squares(values))
    sure = drops.mean(axis=0) > 3 * drops.std(axis=0) / np.sqrt(len(drops))
    # Shrinking helps any noisy policy, but only a real repair brings the slope toward 1.
    tilt, tilt_before = (np.abs(fit.slope(each) - 1) for each in (values, fit.predicted))
    helps = (before > 3 * after) | (
        repair.whole & (before > 1.5 * after) & (tilt_before > 2 * tilt)
    )
    near_best = after < 2 * fit.error(fit.calibrated(values)) + 0.05 * before
    matches = (after < 0.8) & (tilt < 0.4) & (fit.against_chance(fit.predicted, repair.apply) < 0.6)
    explained = fit.moving & (before > 0.003) & sure & helps & near_best & matches
    return np.asarray(explained & fit.knows_more_than_state(values))


def _report(notes: Notes, fit: Fit, found: _Explanation, binding: bool) -> None:
    dims, repair = found.dimensions, found.repair
    before, after = (float(fit.error(each)[dims].mean()) for each in (fit.predicted, found.values))
    clear = len(fit.moments) >= FEWEST_MOMENTS and before > max(0.25, 5 * after)
    severity: Severity = "error" if binding and clear else "warning"
    doubt = "" if binding else " No replay showed that the environment takes the dataset's way."
    which = "" if len(dims) == fit.moving.sum() else f" in {_names(fit, dims)}"
    evidence = (
        f"Its actions{which} are {repair.cause}. Repairing that cuts the error on "
        f"{len(fit.moments)} recorded steps from {_spreads(before)} to {_spreads(after)} of the "
        "data's spread."
    )
    picture = _scatter(fit, int(dims[fit.error(fit.predicted)[dims].argmax()]), found.values)
    notes.found(ACTIONS, repair.code, severity, evidence, repair.fix(dims) + doubt, picture)


def _check_scale(notes: Notes, fit: Fit) -> bool:
    """What can be said of actions that no repair explains."""
    low, high = fit.data.actions.min(axis=0), fit.data.actions.max(axis=0)
    margin = 0.25 * (high - low)
    outside = ((fit.predicted < low - margin) | (fit.predicted > high + margin)).mean(axis=0) > 0.5
    errors, line = fit.error(fit.predicted) * fit.moving, fit.calibrated(fit.predicted)
    slope, worst = fit.slope(fit.predicted), int(errors.argmax())
    follows = (fit.error(line) < 0.25) & fit.knows_more_than_state(line)
    bias = np.abs(np.mean(fit.predicted - fit.recorded, axis=0)) / fit.scale
    mirrored = np.abs(slope + 1) < 0.3
    off = (slope > 0) & ((slope < 0.3) | (slope > 1.5) | (bias > 0.5)) | mirrored
    off &= fit.moving & follows
    if 2 * off.sum() < fit.moving.sum():  # a learner misses a few dimensions of a few episodes
        off &= (slope > 3) & (errors > 4) | (bias > 3) | mirrored
    measured = f"error on {len(fit.moments)} recorded steps"
    size = f"{_spreads(fit.overall(fit.predicted))} of the data's spread"
    if off.any() and fit.fits(np.where(off, line, fit.predicted)):
        worst = int((errors * off).argmax())
        offset = float(np.mean(fit.predicted[:, worst] - slope[worst] * fit.recorded[:, worst]))
        evidence = (
            f"Its actions in {_names(fit, np.flatnonzero(off))} follow the recorded ones on "
            f"another scale: {_names(fit, [worst])} is {figure(slope[worst])} × recorded "
            f"{'−' if offset < 0 else '+'} {figure(abs(offset))}."
        )
        fix = "Look for another dataset's statistics or unit. Early checkpoints also shrink."
        if mirrored[worst]:
            fix = "Look for an axis or a joint that runs the other way."
        notes.found(
            ACTIONS, "actions_off_scale", "warning", evidence, fix, _scatter(fit, worst, line)
        )
        return False
    if (stray := outside & fit.moving).any() or not fit.fits(fit.predicted):
        worst = int((errors * stray).argmax()) if stray.any() else worst
        gives = fit.predicted[:, worst]
        evidence = (
            f"It does not fit the data, and no simple repair explains that. Its {measured} is "
            f"{size}; {_names(fit, [worst])} is {span(gives.min(), gives.max())} where the dataset "
            f"has {span(low[worst], high[worst])}."
        )
        fix = "Check that the weights are loaded, and that this is what it was trained on."
        if stray.any() and np.abs(gives).max() < 5:
            fix += " Actions that were left normalised would also be this small."
        elif fit.followed[worst] and fit.error(fit.copy + fit.predicted)[worst] < 0.5:
            fix += " Changes from the state, given for targets, would also look like this."
        notes.found(ACTIONS, "policy_does_not_fit", "warning", evidence, fix, _scatter(fit, worst))
        return False
    notes.passed(ACTIONS, f"Its {measured} is {size}, and no repair lowers that.")
    return True


def _check_copying(notes: Notes, fit: Fit) -> bool:
    """Returns whether it copies the state."""
    lead = fit.error(fit.copy)
    dims = fit.followed & fit.moving & (lead > 1e-6)
    if not dims.any():
        notes.skipped(COPYING, "Needs absolute actions that lead a dimension of the state.")
        return False
    own = np.mean(((fit.predicted - fit.copy) / fit.scale) ** 2, axis=0)
    share = float(np.sqrt(own[dims].sum() / lead[dims].sum()))
    evidence = f"Its actions lie {share:.0%} as far from the state as the recorded ones do."
    if share > 0.25:
        notes.passed(COPYING, evidence)
        return False
    explained = 1 - float(fit.error(fit.predicted)[dims].mean())
    notes.found(
        COPYING,
        "policy_copies_state",
        "warning",
        f"It copies the state, although its R² is {explained:.2f}. {evidence}",
        "It will hardly move, unless later actions of its chunks do. Train on changes from the "
        "state, or drop the state from its inputs.",
    )
    return True


def _check_timing(notes: Notes, fit: Fit) -> bool:
    """Returns whether the actions are shifted."""
    # A policy that stays part of the way at the state also resembles earlier actions.
    lead = fit.recorded - fit.copy
    share = np.sum((fit.predicted - fit.copy) * lead, axis=0) / (np.sum(lead**2, axis=0) + 1e-30)
    timid = np.where(fit.followed, fit.copy + share * lead, fit.recorded)
    errors = {}
    for shift in range(-_LONGEST_SHIFT, _LONGEST_SHIFT + 1):
        later = np.array([each.recorded(shift) for each in fit.moments])
        if (rows := np.isfinite(later).all(axis=1)).sum() >= max(len(rows), FEWEST_MOMENTS) / 2:
            now, then = (
                np.mean(((fit.predicted - each) / fit.scale)[rows][:, fit.moving] ** 2)
                for each in (timid, later)
            )
            errors[shift] = (float(then / (now + _TINY)), float(then), float(now))
    shift = min(errors, key=errors.__getitem__)
    ratio, then, now = errors[shift]
    if not shift or ratio > 0.25 or then > 0.5 or now < 1e-6:
        notes.passed(
            TIMING, f"No shift of up to {_LONGEST_SHIFT} steps fits much better than none."
        )
        return False
    steps = f"{abs(shift)} step{'s' * (abs(shift) > 1)} {'later' if shift > 0 else 'earlier'}"
    notes.found(
        TIMING,
        "actions_shifted",
        "warning",
        f"Its actions are those recorded {steps}: the error is {_spreads(then)} of the data's "
        f"spread against those, and {_spreads(fit.overall(fit.predicted))} with no shift.",
        "Check which row training paired with each observation, and where the chunk is cut.",
    )
    return True


def _names(fit: Fit, dimensions: Array | list[int]) -> str:
    return named(fit.data.dataset.action_names, dimensions)


def _spreads(mean_square: float) -> str:
    return f"{np.sqrt(mean_square):,.0%}"


def _scatter(fit: Fit, dimension: int, repaired: Array | None = None) -> Picture:
    x, name = fit.recorded[:, dimension], _names(fit, [dimension])
    series = {"equal": (np.sort(x), np.sort(x)), "as given": (x, fit.predicted[:, dimension])}
    if repaired is not None:
        series["repaired"] = (x, repaired[:, dimension])
    png = chart(series, f"recorded {name}", "the policy's", ".")
    return Picture(png, f"Predicted against recorded {name}.")
