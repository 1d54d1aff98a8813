"""What a reader should know of how a real-robot study was run."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

import scipy

from robotrial.analysis.estimates import ALPHA
from robotrial.analysis.wording import listing, percent, points
from robotrial.core.real import RealResult
from robotrial.core.records import Finding
from robotrial.core.words import counted

_SLOWEST = 0.95
"""Of the planned control rate."""
_MOST_CLIPPED = _MOST_WAITING = 0.1
_LEAST_KAPPA = 0.6


def real_findings(result: RealResult) -> Iterator[Finding]:
    for code, message in (*_of_the_record(result), *_of_the_loop(result)):
        yield Finding(code=code, severity="warning", message=message)


def _of_the_record(result: RealResult) -> Iterator[tuple[str, str]]:
    if late := [str(each.trial) for each in result.amendments if each.after_unblinding]:
        yield (
            "corrected_after_unblinding",
            f"After the policies were known, {counted(len(late), 'verdict')} changed: "
            f"trial {listing(late)}. The rates use the corrections.",
        )
    pairs = list(combinations(sorted(result.conduct, key=lambda each: each.voids), 2))
    for few, many in pairs:
        if 2 * len(pairs) * scipy.special.bdtr(few.voids, few.voids + many.voids, 0.5) < ALPHA:
            yield (
                "uneven_voids",
                f"{many.policy} had {counted(many.voids, 'attempt')} voided, and {few.policy} "
                f"{few.voids}. If those were its failures, its rate is too high.",
            )
    for each in result.agreement:
        if each.kappa is not None and each.kappa < _LEAST_KAPPA:
            yield (
                "scorers_disagree",
                f"{each.scorer} agreed with only {each.agreed} of {each.trials} verdicts "
                f"(kappa {each.kappa:.2f}). Say more exactly what counts as success.",
            )
    trend = result.drift
    if trend and trend.difference and trend.p_value is not None and trend.p_value < ALPHA:
        yield (
            "drift",
            f"Success was {points(abs(trend.difference))} "
            f"{'higher' if trend.difference > 0 else 'lower'} late in the day than early "
            f"(p = {trend.p_value:.2g}). Pairing keeps the comparison fair, but each rate "
            "depends on when it was measured.",
        )


def _of_the_loop(result: RealResult) -> Iterator[tuple[str, str]]:
    planned = result.planned_hz
    for each in result.conduct:
        if planned and each.control_hz and each.control_hz < _SLOWEST * planned:
            yield (
                "slow_control",
                f"With {each.policy}, the loop reached {each.control_hz:.1f} Hz of the planned "
                f"{planned:g}, so the robot moved more slowly than in training.",
            )
        if (clipped := each.clipped_share or 0) > _MOST_CLIPPED:
            yield (
                "actions_clipped",
                f"The limits changed {percent(clipped)} of the actions of {each.policy}. "
                "Check its units, and whether the limits are too tight for the task.",
            )
        if (waiting := each.waiting_share or 0) > _MOST_WAITING:
            yield (
                "policy_late",
                f"The robot held for {percent(waiting)} of its steps, waiting for {each.policy}. "
                "Longer chunks or a faster model would keep it moving.",
            )
