"""Each candidate against the baseline, and the groups that cannot be told apart."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl

from robotrial import stats
from robotrial.analysis.arms import Arm
from robotrial.analysis.attribution import Attribution, attribute, credit, in_words, scripted
from robotrial.analysis.estimates import ALPHA, judge, judge_all, relative_lift, unmeasured
from robotrial.analysis.matches import REVERSED, Match, Matchmaker
from robotrial.analysis.pairing import Contrast
from robotrial.analysis.sentences import sentence, sought_difference
from robotrial.core.summary import Comparison, Difference, Disagreement, TaskDifference

MOST_DISAGREEMENTS = 100
_FEWEST_FOR_LETTERS = 3
_ONE_CHECKPOINT = "One checkpoint a side supports a claim about these two, not about a technique."


def compare(matches: Sequence[Match], trials: pl.DataFrame) -> list[Comparison]:
    """Holm's correction runs over the matches, for each measure apart."""
    tested = [match for match in matches if match.comparable and not match.contrast.empty]
    awaited = sum(match.success is None for match in tested)
    measures = zip(
        judge([match.success for match in matches], awaited),
        judge([match.task_weighted for match in matches], awaited),
        judge([match.progress for match in matches], awaited),
        judge([match.time_saved for match in matches], awaited),
        strict=True,
    )
    comparisons = []
    for match, (success, weighted, progress, time_saved) in zip(matches, measures, strict=True):
        found = _outline(match, success if match.comparable else unmeasured("not_comparable"))
        if match.success:
            lift, lift_interval = relative_lift(match.contrast)
            undecided = success.verdict == "undecided"
            details = {
                "relative_lift": lift,
                "relative_lift_interval": lift_interval,
                "task_weighted": weighted if match.task_weighted else None,
                "progress": progress if match.progress else None,
                "time_to_success": _as_time(time_saved, match.baseline.longest_time),
                "by_task": _by_task(match, success),
                "trials_needed": _trials_needed(match, len(tested)) if undecided else None,
                "disagreements": _disagreements(match, trials),
            }
            found = found.model_copy(update=details)
        comparisons.append(found.model_copy(update={"sentence": sentence(match, found)}))
    return comparisons


def _outline(match: Match, success: Difference) -> Comparison:
    factors = attribute(match.baseline.entrant, match.candidate.entrant)
    scored = match.contrast.scored()
    counted = match.success and scored.design == "paired"
    baseline_only, candidate_only, _ = scored.cells() if counted else (None, None, None)
    stopped = match.planned if match.planned and match.planned.verdict != "undecided" else None
    return Comparison(
        **dict(success),
        baseline=match.baseline.policy,
        candidate=match.candidate.policy,
        condition=match.candidate.condition,
        paired=match.contrast.paired,
        design=match.contrast.design,
        design_reason=match.design_reason,
        method=match.success.method if match.success else "none",
        sentence="",
        differs_in=(*match.agreement.differences, *factors.differs_in),
        unknown_factors=factors.unknown,
        unknown_protocol=match.agreement.unknown,
        attribution=_credit(match, factors),
        baseline_only=baseline_only,
        candidate_only=candidate_only,
        stopped_after=stopped.duel.pairs if stopped else None,
    )


def _credit(match: Match, factors: Attribution) -> str:
    if not match.comparable:
        return "The protocols differ, so nothing can be credited to the policies."
    parts = [credit(factors)]
    if match.agreement.unknown:
        parts.append(f"Not known to be the same: {in_words(match.agreement.unknown)}.")
    if not (scripted(match.baseline.entrant) and scripted(match.candidate.entrant)):
        parts.append(_ONE_CHECKPOINT)
    return " ".join(parts)


def _as_time(saved: Difference, longest: float) -> Difference | None:
    if saved.difference is None or saved.difference_interval is None:
        return None
    low, high = saved.difference_interval
    update = {
        "difference": 0 - saved.difference * longest,
        "difference_interval": (-high * longest, -low * longest),
    }
    return saved.model_copy(update=update)


def _by_task(match: Match, success: Difference) -> tuple[TaskDifference, ...]:
    tasks = dict(match.contrast.by_task())
    alone = len(match.contrast.baseline.by_task) == len(match.contrast.candidate.by_task) == 1
    found = [success] if alone else judge_all(tasks.values())
    return tuple(
        TaskDifference(**dict(difference), task=match.baseline.task_names[task])
        for task, difference in zip(tasks, found, strict=False)
    )


def _trials_needed(match: Match, comparisons: int) -> int:
    """For 80% power, were the rates as seen, in a study with as many comparisons."""
    scored = match.contrast.scored()
    baseline = scored.baseline.mean
    gap = sought_difference(scored.candidate.mean - baseline)
    candidate = baseline + gap if 0 <= baseline + gap <= 1 else baseline - gap
    correlation = _correlation(scored) if scored.paired else None
    return stats.trials_for_difference(
        baseline, candidate, correlation=correlation, confidence=1 - ALPHA / comparisons
    )


def _correlation(scored: Contrast) -> float:
    """Never below 0: a shared start does not make one policy fail because the other succeeds."""
    one, other = scored.baseline.start_means, scored.candidate.start_means
    spread = float(one.std() * other.std())
    together = float((one * other).mean() - one.mean() * other.mean())
    return float(np.clip(together / spread, 0, 1)) if spread else 0.0


def _disagreements(match: Match, trials: pl.DataFrame) -> tuple[Disagreement, ...]:
    if not match.contrast.paired:
        return ()
    first = match.contrast.scored().without_repeats()
    baseline, candidate = first.baseline, first.candidate
    split = np.flatnonzero(baseline.values != candidate.values)
    split = split[np.argsort(baseline.rows[split])[:MOST_DISAGREEMENTS]]
    rows = baseline.rows[split], candidate.rows[split]
    return tuple(
        Disagreement(
            task=task,
            start=start,
            winner=(match.baseline if baseline_won else match.candidate).policy,
            baseline_row=baseline_row,
            candidate_row=candidate_row,
        )
        for (task, start, baseline_won), baseline_row, candidate_row in zip(
            trials.select("task", "start", "success")[rows[0]].iter_rows(),
            rows[0].tolist(),
            rows[1].tolist(),
            strict=True,
        )
    )


def all_pairs(
    arms: Sequence[Arm], matchmaker: Matchmaker, comparisons: Sequence[Comparison]
) -> dict[tuple[str, str], Difference]:
    """The second of each pair less the first, either way round, with Holm's correction over all."""
    # Holm over all pairs now and then separates two that Holm against the baseline does not.
    undecided = [
        {each.baseline, each.candidate}
        for each in comparisons
        if each.verdict == "undecided" and arms and each.condition == arms[0].condition
    ]
    pairs = list(combinations(arms, 2))
    tests = {}
    for (one, other), found in zip(
        pairs, judge([matchmaker.match(*pair).success for pair in pairs]), strict=True
    ):
        held = {"verdict": "undecided"} if {one.policy, other.policy} in undecided else {}
        kept = tests[one.policy, other.policy] = found.model_copy(update=held)
        tests[other.policy, one.policy] = _reversed(kept)
    return tests


def _reversed(found: Difference) -> Difference:
    if found.difference is None or found.difference_interval is None:
        return found
    low, high = found.difference_interval
    return Difference(
        difference=-found.difference,
        difference_interval=(-high, -low),
        p_value=found.p_value,
        verdict=REVERSED.get(found.verdict, found.verdict),
    )


def letters(
    arms: Sequence[Arm], matchmaker: Matchmaker, comparisons: Sequence[Comparison]
) -> dict[str, str]:
    """By policy, for arms under one condition. None unless every pair can be compared."""
    scored = [arm for arm in arms if arm.success.scored]
    if len(scored) < _FEWEST_FOR_LETTERS:
        return {}
    ranked = sorted(scored, key=lambda arm: -arm.success.scored.mean)
    if any(matchmaker.agreement(*pair).differences for pair in combinations(ranked, 2)):
        return {}
    tests, names = all_pairs(ranked, matchmaker, comparisons), [arm.policy for arm in ranked]
    different = [pair for pair in combinations(names, 2) if tests[pair].verdict != "undecided"]
    return stats.letter_groups(names, different)
