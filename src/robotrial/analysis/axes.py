"""One test for each axis, on each start's mean difference from nominal over the levels."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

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
from robotrial.core.trial import NOMINAL

_HALF = 0.5 + 1e-9
_SEVERAL = 3
_ENDING = ("success", "steps", "progress", "failure", "collisions")


def sweep(nominal: Arm, levels: Sequence[Level], trials: pl.DataFrame) -> Sweep:
    """All axes of one policy, the largest drop first, with Holm's correction over them."""
    axes: dict[str, list[Level]] = {}
    order = [c.name for source in nominal.entrant.sources for c in source.conditions]
    swept = (level for level in levels if is_swept(level.condition))
    for level in sorted(swept, key=lambda level: order.index(level.condition.name)):
        axes.setdefault(level.condition.axis or "", []).append(level)
    contrasts = [axis_contrast(nominal.success, members) for members in axes.values()]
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
    unmoved = [
        name
        for name, members in axes.items()
        if members[0].condition.probe and all(_ends_alike(each, trials) for each in members)
    ]
    return whole.model_copy(update={"sentences": sweep_sentences(whole, unmoved)})


def _ends_alike(level: Level, trials: pl.DataFrame) -> bool:
    """Whether each trial ended just as its control did, which tells even at a low success rate.

    A policy that gets nowhere always ends alike, so it takes a success or several ways to fail.
    """
    pair = level.contrast
    if not pair.paired or pair.missing:
        return False
    before, after = (trials.select(_ENDING)[side.rows] for side in (pair.baseline, pair.candidate))
    telling = pair.baseline.successes > 0 or before.drop("steps").n_unique() >= _SEVERAL
    return telling and not before["steps"].has_nulls() and before.equals(after)


def axis_contrast(nominal: Sample, levels: Sequence[Level]) -> Contrast | None:
    tested = [level for level in levels if level.solvable is not False]
    if not tested:
        return None
    return choose_design(_control(nominal, tested), Sample.joined([e.sample for e in tested]))[0]


def _control(nominal: Sample, levels: Sequence[Level]) -> Sample:
    """The nominal trials that any of these levels is held against."""
    return nominal.take(np.isin(nominal.rows, np.concatenate([e.control.rows for e in levels])))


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
    control = contrast.baseline if contrast else _control(nominal.success, levels)
    start = _rate(control, NOMINAL.name, first.nominal_level)
    if contrast is None:
        tested = tested.model_copy(update={"verdict": "not_comparable"})
    interval = tested.difference_interval
    missed = max(0.0, -interval[0]) if interval and tested.verdict == "undecided" else None
    axis = AxisResult(
        **dict(tested),
        axis=first.axis or "",
        family=first.family,
        unit=first.unit,
        nominal_level=first.nominal_level,
        probe=first.probe,
        changed=max(1, len(first.parts)),
        paired=contrast is None or contrast.paired,
        starts=contrast.scored().baseline.distinct_starts if contrast else 0,
        levels=(start, *map(_level, levels)),
        breaks_at=_breaking_point(levels) if tested.verdict == "worse" else None,
        could_have_missed=0.0 if missed and not start.successes else missed,
        failures=_failure_shares(trials, contrast.candidate.scored) if contrast else {},
    )
    return axis.model_copy(update={"sentence": axis_sentence(axis)})


def _level(level: Level) -> AxisLevel:
    expert = level.expert
    facts = {
        "left_out": level.left_out,
        "expert": None if expert is None else (expert.successes, len(expert)),
        "solvable": level.solvable,
    }
    return _rate(level.sample, level.condition.name, level.condition.level).model_copy(update=facts)


def _rate(sample: Sample, condition: str, level: float | str | None) -> AxisLevel:
    scored = sample.scored
    return AxisLevel(
        condition=condition,
        level=level,
        trials=len(scored),
        successes=scored.successes,
        rate=scored.mean if len(scored) else None,
        interval=mean_interval(scored) if len(scored) else None,
        unscored=sample.missing,
    )


def _breaking_point(levels: Sequence[Level]) -> str | None:
    """The mildest level from which success stays at or below half of that level's own control.

    Named levels have no order, so there it is the worst one.
    """
    contrasts = {e.condition.name: e.contrast.scored() for e in levels if e.solvable is not False}
    kept = {
        name: each.candidate.mean / each.baseline.mean
        for name, each in contrasts.items()
        if not each.empty and each.baseline.mean
    }
    halved = [name for name, share in kept.items() if share <= _HALF]
    if not all(isinstance(each.condition.level, int | float) for each in levels):
        return min(halved, key=lambda name: kept[name], default=None)
    lasting = list(takewhile(halved.__contains__, reversed(kept)))
    return lasting[-1] if lasting else None


def _failure_shares(trials: pl.DataFrame, scored: Sample) -> dict[str, float]:
    counts = trials["failure"].gather(scored.rows).drop_nulls().value_counts()
    ordered = counts.sort("count", "failure", descending=[True, False])
    return {name: count / len(scored) for name, count in ordered.iter_rows()}
