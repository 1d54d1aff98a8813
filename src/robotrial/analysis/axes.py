"""One test for each axis, on each start's mean difference from nominal over the levels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from robotrial import stats
from robotrial.analysis.arms import Arm
from robotrial.analysis.axis_sentences import axis_sentence, sweep_sentences
from robotrial.analysis.estimates import Estimate, estimate, judge, pooled
from robotrial.analysis.interactions import interactions
from robotrial.analysis.intervals import mean_interval
from robotrial.analysis.levels import Level, is_swept
from robotrial.analysis.pairing import Contrast, choose_design
from robotrial.analysis.samples import Sample
from robotrial.core.summary import AxisLevel, AxisResult, Difference, Sweep


def sweep(nominal: Arm, levels: Sequence[Level], trials: pl.DataFrame) -> Sweep:
    """All axes of one policy, the largest drop first, with Holm's correction over them."""
    axes: dict[str, list[Level]] = {}
    order = [c.name for source in nominal.entrant.sources for c in source.conditions]
    swept = (level for level in levels if is_swept(level.condition))
    for level in sorted(swept, key=lambda level: order.index(level.condition.name)):
        axes.setdefault(level.condition.axis or "", []).append(level)
    contrasts = [_contrast(nominal.success, members) for members in axes.values()]
    estimates = [estimate(contrast, over_levels) for contrast in contrasts]
    awaited = sum(c is not None and e is None for c, e in zip(contrasts, estimates, strict=True))
    judged = zip(axes.values(), contrasts, judge(estimates, awaited), strict=True)
    found = [_axis(nominal, *each, trials) for each in judged]
    found.sort(key=lambda axis: np.inf if axis.difference is None else axis.difference)
    scored = nominal.success.scored
    whole = Sweep(
        policy=nominal.policy,
        nominal_rate=scored.mean if len(scored) else None,
        nominal_failures=_failure_shares(trials, scored),
        axes=tuple(found),
        interactions=interactions(nominal, levels),
    )
    return whole.model_copy(update={"sentences": sweep_sentences(whole)})


def _contrast(nominal: Sample, levels: Sequence[Level]) -> Contrast | None:
    samples = [level.sample for level in levels if level.solvable is not False]
    if not samples:
        return None
    excused = min(level.left_out for level in levels if level.solvable is not False)
    return choose_design(nominal, Sample.joined(samples), excused)[0]


def over_levels(contrast: Contrast, confidence: float) -> Estimate:
    """The candidate holds the trials of all levels."""
    if not (contrast.paired and contrast.clustered):
        return pooled(contrast, confidence)
    control, varied = contrast.baseline, contrast.candidate
    differences = varied.start_means - control.start_means
    if contrast.anytime:
        interval = stats.mean_sequence(differences, bounds=(-1, 1), confidence=confidence)
        p_value = stats.anytime_p_value(differences)
        return Estimate(float(differences.mean()), interval, p_value, "anytime-valid test")
    found = stats.paired_mean_difference(differences, confidence=confidence)
    # Flipping signs errs where levels vary independently, since one control then stands against
    # a mean; relabelling errs where the levels move as one. The larger p-value holds in both.
    counts = control.start_sums, control.start_sizes, varied.start_sums, varied.start_sizes
    p_value = max(found.p_value, stats.relabelling_test(*counts))
    return Estimate(found.difference, found.interval, p_value, "sign-flip and relabelling tests")


def _axis(
    nominal: Arm,
    levels: Sequence[Level],
    contrast: Contrast | None,
    tested: Difference,
    trials: pl.DataFrame,
) -> AxisResult:
    first = levels[0].condition
    described = tuple(map(_level, levels))
    if contrast is None:
        tested = tested.model_copy(update={"verdict": "not_comparable"})
    interval = tested.difference_interval
    missed = max(0.0, -interval[0]) if interval and tested.verdict == "undecided" else None
    scored = nominal.success.scored
    axis = AxisResult(
        **dict(tested),
        axis=first.axis or "",
        family=first.family,
        unit=first.unit,
        nominal_level=getattr(first, "nominal_level", None),
        probe=first.probe,
        changed=max(1, len(first.parts)),
        paired=contrast is None or contrast.paired,
        starts=contrast.scored().baseline.distinct_starts if contrast else 0,
        levels=described,
        breaks_at=_breaking_point(described, scored.mean) if tested.verdict == "worse" else None,
        could_have_missed=None if missed is None else min(missed, scored.mean),
        failures=_failure_shares(trials, contrast.candidate.scored) if contrast else {},
    )
    return axis.model_copy(update={"sentence": axis_sentence(axis)})


def _level(level: Level) -> AxisLevel:
    scored, expert = level.sample.scored, level.expert
    return AxisLevel(
        condition=level.condition.name,
        level=level.condition.level,
        trials=len(scored),
        successes=scored.successes,
        rate=scored.mean if len(scored) else None,
        interval=mean_interval(scored) if len(scored) else None,
        unscored=level.sample.missing,
        left_out=level.left_out,
        expert=None if expert is None else (expert.successes, len(expert)),
        solvable=level.solvable,
    )


def _breaking_point(levels: Sequence[AxisLevel], nominal: float) -> str | None:
    """The mildest level from which success stays at or below half of nominal.

    Named levels have no order, so there it is the worst one.
    """
    rates = {
        each.condition: each.rate
        for each in levels
        if each.rate is not None and each.solvable is not False
    }
    if not all(isinstance(each.level, int | float) for each in levels):
        worst = min(rates, key=lambda name: rates[name])
        return worst if rates[worst] <= nominal / 2 else None
    broken = None
    for name in reversed(rates):
        if rates[name] > nominal / 2:
            break
        broken = name
    return broken


def _failure_shares(trials: pl.DataFrame, scored: Sample) -> dict[str, float]:
    counts = trials["failure"].gather(scored.rows).drop_nulls().value_counts()
    ordered = counts.sort("count", "failure", descending=[True, False])
    return {name: count / len(scored) for name, count in ordered.iter_rows()}
