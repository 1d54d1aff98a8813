"""One level of an axis beside the policy's nominal trials, less what the expert could not do."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robotrial.analysis.arms import Arm
from robotrial.analysis.pairing import Contrast, choose_design
from robotrial.analysis.samples import Sample
from robotrial.core.trial import NOMINAL, Condition


@dataclass(frozen=True)
class Level:
    """A policy under one condition that has a nominal control."""

    arm: Arm
    condition: Condition
    sample: Sample
    """The trials that count against the policy, under the starts of their controls."""
    control: Sample
    """The policy's nominal trials on the tasks where the level runs, less the starts left out."""
    expert: Sample | None
    """The expert's scored trials at this level."""
    solvable: bool | None
    """False where the expert lost over half of its nominal successes. None without an expert."""

    @property
    def left_out(self) -> int:
        return len(self.arm.success) - len(self.sample)

    @cached_property
    def contrast(self) -> Contrast:
        return choose_design(self.control, self.sample)[0]


def declared(arm: Arm) -> Condition:
    known = {c.name: c for source in arm.entrant.sources for c in source.conditions}
    return known.get(arm.condition, Condition(arm.condition))


def is_swept(condition: Condition) -> bool:
    """Whether it is a level of an axis that is tested as a whole, unlike a delay or a WAM mode."""
    alone = condition.delay is not None or tuple(condition.changes) == ("policy_mode",)
    return condition.axis is not None and (bool(condition.parts) or not alone)


def level_of(arm: Arm, arms: Mapping[tuple[str, str], Arm]) -> Level:
    """A start that the expert solved as it was, and failed at this level, is not held against
    the policy. That choice never looks at the policy's own outcomes."""
    sample, control = _on_controls(arm), arms[arm.policy, NOMINAL.name].success
    if tasks := declared(arm).tasks:
        codes = [code for code, name in enumerate(arm.task_names) if name in tasks]
        control = control.take(np.isin(control.tasks, codes))
    experts = (
        (_on_controls(other).scored, arms[other.policy, NOMINAL.name].success.scored)
        for other in arms.values()
        if other.entrant.record.control
        and other.condition == arm.condition
        and (other.policy, NOMINAL.name) in arms
        and any(one is two for one in other.entrant.sources for two in arm.entrant.sources)
    )
    varied, nominal = next(experts, (None, None))
    if varied is None or nominal is None or not len(varied):
        return Level(arm, declared(arm), sample, control, None, None)
    could = np.isin(varied.starts, nominal.starts[nominal.values == 1])
    lost = varied.starts[could & (varied.values == 0)]
    solvable = bool(2 * len(lost) <= could.sum()) if could.any() else None
    if solvable:
        sample = sample.take(~np.isin(sample.starts, lost))
        control = control.take(~np.isin(control.starts, lost))
    return Level(arm, declared(arm), sample, control, varied, solvable)


def _on_controls(arm: Arm) -> Sample:
    return replace(arm.success, starts=arm.controls).in_order()
