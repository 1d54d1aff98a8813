"""What each condition does to a policy, against its nominal trials on the same starts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from robotrial.analysis.arms import Arm
from robotrial.analysis.estimates import judge_all
from robotrial.analysis.pairing import Contrast, choose_design
from robotrial.core.summary import Effect
from robotrial.core.trial import NOMINAL, Condition


def effects(arms: Mapping[tuple[str, str], Arm]) -> tuple[Effect, ...]:
    """With Holm's correction over all of them."""
    varied = [
        arm
        for arm in arms.values()
        if arm.condition != NOMINAL.name and (arm.policy, NOMINAL.name) in arms
    ]
    contrasts = [_contrast(arms[arm.policy, NOMINAL.name], arm) for arm in varied]
    judged = judge_all(contrasts)
    return tuple(
        Effect(
            **dict(difference),
            policy=arm.policy,
            condition=arm.condition,
            axis=condition.axis or condition.name,
            level=condition.level,
            unit=condition.unit,
            paired=contrast.paired,
        )
        for arm, condition, contrast, difference in zip(
            varied, map(_declared, varied), contrasts, judged, strict=True
        )
    )


def _contrast(nominal: Arm, varied: Arm) -> Contrast:
    on_controls = replace(varied.success, starts=varied.controls).in_order()
    return choose_design(nominal.success, on_controls)[0]


def _declared(arm: Arm) -> Condition:
    known = {c.name: c for source in arm.entrant.sources for c in source.conditions}
    return known.get(arm.condition, Condition(arm.condition))
