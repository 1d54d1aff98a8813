"""What each condition does to a policy, against its nominal trials on the same starts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import polars as pl

from robotrial.analysis.arms import Arm
from robotrial.analysis.axes import sweep
from robotrial.analysis.estimates import judge_all
from robotrial.analysis.levels import Level, is_swept, level_of
from robotrial.core.summary import AxisResult, Difference, Effect, Sweep
from robotrial.core.trial import NOMINAL


def effects(
    arms: Mapping[tuple[str, str], Arm], trials: pl.DataFrame
) -> tuple[tuple[Effect, ...], tuple[Sweep, ...]]:
    """Every condition against nominal, and each policy's axes as wholes.

    Conditions that stand alone share Holm's correction. A level of an axis gets a verdict only
    where its axis has one, and then with Holm's correction over that axis's levels.
    """
    levels = [
        level_of(arm, arms)
        for arm in arms.values()
        if arm.condition != NOMINAL.name
        and (arm.policy, NOMINAL.name) in arms
        and not arm.entrant.record.control
    ]
    found = _judged([level for level in levels if not is_swept(level.condition)])
    sweeps = []
    for policy in dict.fromkeys(level.arm.policy for level in levels):
        own = [level for level in levels if level.arm.policy == policy]
        if any(is_swept(level.condition) for level in own):
            sweeps.append(sweep(arms[policy, NOMINAL.name], own, trials))
            for axis in sweeps[-1].axes:
                members = [level for level in own if level.condition.axis == axis.axis]
                found += [_within(axis, effect) for effect in _judged(members)]
    return tuple(found), tuple(sweeps)


def _judged(levels: Sequence[Level]) -> list[Effect]:
    return list(map(_effect, levels, judge_all(level.contrast for level in levels)))


def _effect(level: Level, difference: Difference) -> Effect:
    condition = level.condition
    if level.solvable is False:
        difference = difference.model_copy(update={"p_value": None, "verdict": "not_comparable"})
    return Effect(
        **dict(difference),
        policy=level.arm.policy,
        condition=condition.name,
        axis=condition.axis or condition.name,
        level=condition.level,
        unit=condition.unit,
        paired=level.contrast.paired,
    )


def _within(axis: AxisResult, effect: Effect) -> Effect:
    if effect.p_value is None:
        return effect
    verdict = effect.verdict if axis.verdict in ("better", "worse") else "undecided"
    p_value = max(effect.p_value, 1.0 if axis.p_value is None else axis.p_value)
    return effect.model_copy(update={"p_value": p_value, "verdict": verdict})
