"""Error of one sign, which is small at each step and adds up over an episode."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robotrial.core.offline import Figure
from robotrial.core.spec import Array
from robotrial.offline.tally import Scored, Sheet, Sum
from robotrial.offline.yardstick import Yardstick
from robotrial.stats.resampling import ratio_interval

_LARGE = 0.1
"""Of how far an episode travels or, for a target, of the dimension's standard deviation."""
_GRAVE = 0.25
_MUCH_OF_THE_ERROR = 0.1
_MOST_NAMED = 3


class Bias(NamedTuple):
    value: float
    interval: tuple[float, float] | None
    drift: float | None


def sums(scored: Scored, yardstick: Yardstick) -> Iterator[Sum]:
    yield Sum("bias", scored.error.sum(axis=(0, 1)), scored.valid.sum())
    drift = scored.error[:, 0].sum(axis=0)
    travel = np.abs(scored.recorded[:, 0].cumsum(axis=0)).max(axis=0)
    yield Sum("drift/dimension", drift, 1)
    yield Sum("travel", travel, 1)
    weight = yardstick.action.weight * _may_add_up(yardstick)
    yield Sum("drift", np.linalg.norm(drift * weight), np.linalg.norm(travel * weight))


def enter(sheet: Sheet, yardstick: Yardstick) -> list[Bias]:
    tally, adds_up, weight = sheet.tally, _may_add_up(yardstick), yardstick.path_weight
    totals, counts = tally.columns("bias")
    values, drifts, travels = map(tally.values, ("bias", "drift/dimension", "travel"))
    biases = [
        Bias(value, ratio_interval(column, counts), drift if summed else None)
        for value, column, drift, summed in zip(values, totals.T, drifts, adds_up, strict=True)
    ]
    if weight.any():
        size = np.linalg.norm(values * weight) / np.sqrt(np.count_nonzero(weight))
        sheet.figures["bias"] = Figure(label="Normalised bias", value=size)
    sheet.enter("drift", "Drift, as a share of the travel")
    shares = np.where(adds_up, np.abs(drifts) / np.where(travels, travels, np.inf), 0)
    sizes = np.where(adds_up, shares, np.abs(values) * weight) * (weight > 0)
    flagged = [
        index
        for index in np.argsort(-sizes)
        if sizes[index] > _LARGE and _is_real(sheet, index, int(np.count_nonzero(weight)))
    ]
    if flagged:
        told = [_describe(yardstick, at, biases[at], sizes[at]) for at in flagged[:_MOST_NAMED]]
        more = f"; and {len(flagged) - _MOST_NAMED} more" if flagged[_MOST_NAMED:] else ""
        # Any fitted policy leans a little somewhere, and feedback corrects that much.
        dominant = values**2 > _MUCH_OF_THE_ERROR * tally.values("mse/dimension")
        grave = ((sizes > _GRAVE) | dominant)[flagged].any()
        # One that stays put errs to the side of whatever it leaves undone.
        grave &= not (sheet.found("copies_state") or sheet.found("skill_in_few_dimensions"))
        advice = " Check its normalisation statistics." if grave else ""
        said = f"errs to one side: {'; '.join(told)}{more}.{advice}"
        sheet.say("action_bias", said, "warning" if grave else "note")
    return biases


def _may_add_up(yardstick: Yardstick) -> Array:
    """A target's error is not carried into the next step, and a change's is."""
    unknown = np.array([part.mode is None for part in yardstick.parts]) & (yardstick.sources < 0)
    return np.asarray((yardstick.changes | unknown) & ~yardstick.grippers)


def _is_real(sheet: Sheet, index: int, tested: int) -> bool:
    """Beyond chance over all dimensions; with too few episodes to say, most of the error."""
    totals, counts = sheet.tally.columns("bias")
    if interval := ratio_interval(totals[:, index], counts, 1 - 0.05 / tested):
        return not interval[0] <= 0 <= interval[1]
    bias, mse = (sheet.tally.values(name)[index] for name in ("bias", "mse/dimension"))
    return bool(bias**2 > mse / 2)


def _describe(yardstick: Yardstick, index: int, bias: Bias, size: float) -> str:
    opening = f"{yardstick.names[index]} by {bias.value:+.3g} a step"
    if bias.drift is None:
        return f"{opening}, {size:.2g} standard deviations"
    hedge = "" if yardstick.changes[index] else ", if actions are changes,"
    return (
        f"{opening}, which{hedge} adds up to {bias.drift:+.3g} in an episode, "
        f"{size:.0%} of its travel"
    )
