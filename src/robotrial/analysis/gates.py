"""Requirements for CI. Each passes or fails only on one-sided 95% limits that clear it."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Literal

from robotrial import stats
from robotrial.analysis.arms import Arm
from robotrial.analysis.estimates import Estimate, estimate, pooled, task_weighted
from robotrial.analysis.intervals import CONFIDENCE, hull, independent_counts, sequence
from robotrial.analysis.matches import Match
from robotrial.analysis.pairing import Contrast
from robotrial.analysis.samples import Sample
from robotrial.analysis.wording import percent, points, signed, under
from robotrial.core.errors import InputError
from robotrial.core.summary import Gate, Interval
from robotrial.core.trial import NOMINAL
from robotrial.core.words import counted

_ONE_SIDED = stats.one_sided(CONFIDENCE)
_VERBS = {"pass": "passes", "fail": "fails", "undecided": "is undecided"}


def check_gates(min_rate: float | None, margin: float | None, policies: int) -> None:
    """Refuse gates that could never mean what was meant. A run calls this before any trial."""
    if min_rate is not None and not 0 < min_rate < 1:
        raise InputError(
            f"--min-rate is a fraction above 0 and below 1, such as 0.8 for 80%, not {min_rate:g}."
        )
    if margin is not None and not 0 <= margin < 1:
        raise InputError(
            f"--margin is a fraction from 0 to below 1, such as 0.05 for 5 points, not {margin:g}."
        )
    if margin is not None and policies < 2:
        raise InputError(
            "--margin needs a baseline to compare with. Add a second policy, or use --min-rate."
        )


def gated_arms(arms: Sequence[Arm], baselines: Container[str]) -> list[Arm]:
    """The candidates, or the only policy: under nominal, or else under each of its conditions."""
    candidates = [arm for arm in arms if arm.policy not in baselines] or arms
    nominal = {arm.policy for arm in candidates if arm.condition == NOMINAL.name}
    return [a for a in candidates if a.condition == NOMINAL.name or a.policy not in nominal]


def rate_gate(arm: Arm, least: float) -> Gate:
    requirement = f"success rate at least {percent(least)}{under(arm.condition)}"
    sample = arm.success
    if not sample.scored:
        return _gate(arm, requirement, "undecided", "there are no outcomes")
    low, high = _rate_limits(sample.worst)[0], _rate_limits(sample.best)[1]
    seen = (
        f"{sample.scored.successes:,}/{len(sample.scored):,} gives one-sided 95% limits of "
        f"{percent(low)} and {percent(high)}{_allowing(sample.missing)}"
    )
    return _gate(arm, requirement, _outcome((low, high), least), seen)


def margin_gate(arm: Arm, baseline: str, match: Match | None, margin: float) -> Gate:
    by = f" by more than {points(margin)}" if margin else ""
    requirement = f"no worse than {baseline}{by}{under(arm.condition)}"
    if match and not match.comparable:
        reason = f"the two are not comparable, since {match.agreement.reason}"
        return _gate(arm, requirement, "undecided", reason)
    # Easier tasks must not carry a candidate through, so unequal mixes are also weighted.
    estimators = [_pooled, task_weighted] if match and match.unequal_mix else [_pooled]
    contrast = match.contrast if match else None
    found = [one for way in estimators if (one := estimate(contrast, way, _ONE_SIDED))]
    if not (found and contrast):
        return _gate(arm, requirement, "undecided", "there are no outcomes to compare")
    low, high = limits = hull(*(one.interval for one in found))
    seen = (
        f"the difference is {signed(found[0].difference)} points, with one-sided 95% limits of "
        f"{signed(low)} and {signed(high)}{_allowing(contrast.missing)}"
    )
    return _gate(arm, requirement, _outcome(limits, -margin), seen)


def withhold(gate: Gate) -> Gate:
    """For trials that an error finding has discredited."""
    if gate.outcome != "pass":
        return gate
    text = f"{gate.policy} is undecided ({gate.requirement}): an error was found in the trials."
    return gate.model_copy(update={"outcome": "undecided", "sentence": text})


def _pooled(contrast: Contrast, confidence: float) -> Estimate:
    """Against a margin, the score interval keeps each side's error better than Newcombe's."""
    found = pooled(contrast, confidence)
    if contrast.design != "unpaired" or contrast.anytime:
        return found
    limits = stats.miettinen_nurminen(*contrast.counts(), confidence=confidence)
    return replace(found, interval=limits)


def _rate_limits(sample: Sample) -> Interval:
    if sample.anytime:
        return hull(sequence(sample, _ONE_SIDED), sample.mean)
    return stats.clopper_pearson(*independent_counts(sample, _ONE_SIDED), confidence=_ONE_SIDED)


def _outcome(limits: Interval, threshold: float) -> Literal["pass", "fail", "undecided"]:
    if limits[0] > threshold:
        return "pass"
    return "fail" if limits[1] < threshold else "undecided"


def _allowing(missing: int) -> str:
    return f", allowing for {counted(missing, 'trial')} with no outcome" if missing else ""


def _gate(
    arm: Arm, requirement: str, outcome: Literal["pass", "fail", "undecided"], reason: str
) -> Gate:
    text = f"{arm.policy} {_VERBS[outcome]} ({requirement}): {reason}."
    return Gate(policy=arm.policy, requirement=requirement, outcome=outcome, sentence=text)
