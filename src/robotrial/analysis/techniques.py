"""A claim about a technique, from checkpoints that differ only in their training seed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from robotrial import stats
from robotrial.analysis.arms import Arm
from robotrial.analysis.attribution import attribute, credit, factors
from robotrial.analysis.estimates import Estimate, estimate, judge, unmeasured, weakest
from robotrial.analysis.matches import Matchmaker
from robotrial.analysis.pairing import choose_design
from robotrial.analysis.samples import Sample
from robotrial.analysis.wording import change, listing
from robotrial.core.records import REPLICATE_FACTOR
from robotrial.core.summary import Difference, TechniqueComparison

Technique = list[Arm]


def compare_techniques(
    nominal: Sequence[Arm], baseline: str, matchmaker: Matchmaker
) -> tuple[TechniqueComparison, ...]:
    """Each technique against the baseline's, or against the first if the baseline has no seeds."""
    found = sorted(_replicated(nominal), key=lambda t: baseline not in [arm.policy for arm in t])
    if not found:
        return ()
    reference, *others = found
    reasons = [_obstacle([*reference, *other], matchmaker) for other in others]
    estimates = [
        None if reason else _estimate(reference, other)
        for other, reason in zip(others, reasons, strict=True)
    ]
    return tuple(
        _describe(reference, other, unmeasured("not_comparable") if reason else judged, reason)
        for other, reason, judged in zip(others, reasons, judge(estimates), strict=True)
    )


def _replicated(arms: Sequence[Arm]) -> list[Technique]:
    """Techniques with two training seeds or more. A seed counts once."""
    groups: dict[frozenset[tuple[str, str]], dict[object, Arm]] = {}
    for arm in arms:
        known = factors(arm.entrant)
        seed = known.pop(REPLICATE_FACTOR, None)
        if seed is not None and arm.success.scored:
            recipe = frozenset((name, repr(value)) for name, value in known.items())
            groups.setdefault(recipe, {}).setdefault(seed, arm)
    return [list(seeds.values()) for seeds in groups.values() if len(seeds) > 1]


def _obstacle(arms: Sequence[Arm], matchmaker: Matchmaker) -> str:
    return next(filter(None, (matchmaker.agreement(arms[0], arm).reason for arm in arms)), "")


def _estimate(baseline: Technique, candidate: Technique) -> Estimate | None:
    """It must hold over seeds and over starts: many seeds cannot make up for a few starts."""
    over_starts = estimate(choose_design(_together(baseline), _together(candidate))[0])
    if over_starts is None:
        return None
    one, other = ([arm.success for arm in side] for side in (baseline, candidate))
    cases = [
        _over_seeds([s.scored for s in one], [s.scored for s in other]),
        _over_seeds([s.best for s in one], [s.worst for s in other]),
        _over_seeds([s.worst for s in one], [s.best for s in other]),
        over_starts,
    ]
    return weakest(cases)


def _over_seeds(baseline: Sequence[Sample], candidate: Sequence[Sample]) -> Estimate:
    found = stats.replicate_difference(
        [sample.successes for sample in baseline],
        [len(sample) for sample in baseline],
        [sample.successes for sample in candidate],
        [len(sample) for sample in candidate],
    )
    return Estimate(*found, "Welch's t test over training seeds")


def _together(technique: Technique) -> Sample:
    return Sample.joined([arm.success for arm in technique])


def _describe(
    baseline: Technique, candidate: Technique, judged: Difference, obstacle: str
) -> TechniqueComparison:
    old, new = ([arm.policy for arm in side] for side in (baseline, candidate))
    found = attribute(baseline[0].entrant, candidate[0].entrant)
    found = replace(found, differs_in=found.changed)
    subject, other = f"the technique of {listing(new)}", f"that of {listing(old)}"
    seeds = f"Over {len(new)} and {len(old)} training seeds"
    if judged.difference is None:
        text = f"{seeds}, {subject} cannot be compared with {other}: {obstacle or 'no outcomes'}."
    else:
        claim = f"is {judged.verdict} than {other}"
        if judged.verdict == "undecided":
            claim = f"against {other} is undecided"
        figures = change(judged.difference, judged.difference_interval)
        text = f"{seeds}, {subject} {claim}: {figures}. {credit(found)}"
    return TechniqueComparison(
        **dict(judged),
        baseline=tuple(old),
        candidate=tuple(new),
        differs_in=found.changed,
        sentence=text,
    )
