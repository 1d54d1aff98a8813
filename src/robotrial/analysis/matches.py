"""A match is two arms set against each other, with all that decides how they may be compared."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from robotrial.analysis.arms import Arm
from robotrial.analysis.estimates import Estimate, estimate, task_weighted
from robotrial.analysis.merge import Merged
from robotrial.analysis.pairing import Contrast, choose_design, contrast
from robotrial.analysis.protocols import Agreement, compare_rules, read_rules
from robotrial.analysis.samples import Sample
from robotrial.analysis.stopping import Duel, StopMonitor
from robotrial.core.summary import Verdict
from robotrial.core.trial import NOMINAL

_METHODS = {"success": "exact sequential sign test", "progress": "sequential betting test"}
REVERSED: dict[Verdict, Verdict] = {"better": "worse", "worse": "better"}
_EVEN_MIX = 0.05
"""The share of one side's trials that may have to change task for the two mixes to be equal."""


@dataclass(frozen=True)
class Planned:
    """The sequential test that a run planned between two policies."""

    on: Literal["success", "progress"]
    duel: Duel
    verdict: Verdict


@dataclass(frozen=True)
class Match:
    """Every estimate is None if the two are not comparable."""

    baseline: Arm
    candidate: Arm
    agreement: Agreement
    planned: Planned | None
    contrast: Contrast
    """Of success."""
    design_reason: str

    @property
    def comparable(self) -> bool:
        return not self.agreement.differences

    @cached_property
    def success(self) -> Estimate | None:
        return self._settled("success", estimate(self.contrast if self.comparable else None))

    @cached_property
    def progress(self) -> Estimate | None:
        found = self._estimate(self.baseline.progress, self.candidate.progress)
        return self._settled("progress", found)

    @cached_property
    def time_saved(self) -> Estimate | None:
        """As a share of the arms' `longest_time`."""
        if self.baseline.longest_time != self.candidate.longest_time:
            return None
        return self._estimate(self.baseline.time_left, self.candidate.time_left)

    @cached_property
    def task_weighted(self) -> Estimate | None:
        if not self.weighable:
            return None
        sides = self.contrast.baseline, self.contrast.candidate
        if not self.contrast.missing and all(side.even_tasks for side in sides):
            return self.success
        return estimate(self.contrast, task_weighted)

    @cached_property
    def weighable(self) -> bool:
        """Whether both sides have an outcome on every task, under a plan that allows weighting."""
        scored = self.contrast.scored()
        tasks = self.contrast.baseline.by_task.keys() | self.contrast.candidate.by_task.keys()
        seen = scored.baseline.by_task.keys() == scored.candidate.by_task.keys() == tasks
        even = self.baseline.even_plan and self.candidate.even_plan
        return self.comparable and seen and (even or not self.contrast.anytime)

    @cached_property
    def unequal_mix(self) -> bool:
        """Whether the two sides spread their trials differently over the tasks."""
        sides = self.contrast.baseline, self.contrast.candidate
        one, other = ({t: len(s) / len(side) for t, s in side.by_task.items()} for side in sides)
        moved = sum(abs(one[task] - other[task]) for task in one if task in other) / 2
        return self.comparable and moved > _EVEN_MIX

    def _estimate(self, baseline: Sample | None, candidate: Sample | None) -> Estimate | None:
        if baseline is None or candidate is None or not self.comparable:
            return None
        return estimate(contrast(baseline, candidate, self.contrast.paired))

    def _settled(self, measure: str, found: Estimate | None) -> Estimate | None:
        if found is None or self.planned is None or self.planned.on != measure:
            return found
        return replace(
            found,
            p_value=self.planned.duel.p_value,
            settled=self.planned.verdict,
            method=f"{_METHODS[measure]}, confidence sequence",
        )


class Matchmaker:
    """Sets any two arms against each other."""

    def __init__(self, merged: Merged) -> None:
        self._rules = read_rules(merged)
        self._planned = _replay(merged)

    def agreement(self, baseline: Arm, candidate: Arm) -> Agreement:
        """Its words name the candidate's value first, as a verdict names the candidate."""
        return compare_rules(self._rules[candidate.policy], self._rules[baseline.policy])

    def match(self, baseline: Arm, candidate: Arm) -> Match:
        planned = self._planned.get((baseline.policy, candidate.policy))
        return Match(
            baseline,
            candidate,
            self.agreement(baseline, candidate),
            planned if baseline.condition == NOMINAL.name else None,
            *choose_design(baseline.success, candidate.success),
        )


def baselines(merged: Merged) -> dict[str, str]:
    """Whom each policy is compared with.

    Simulated and real rates do not compare. So where both are here, the other layer's policies
    meet the baseline's namesake among them, or else their first. A blind study meets nobody.
    """
    entrants = {name: e for name, e in merged.entrants.items() if not e.record.control}
    against = {name: name for name in entrants}
    seen = {name: e for name, e in entrants.items() if not e.sources[0].blind}
    against |= dict.fromkeys(seen, merged.baseline)
    home = merged.entrants[merged.baseline].sources[0].layer
    others = [name for name, e in seen.items() if e.sources[0].layer not in (None, home)]
    # Of just two policies, the reader is told outright that they cannot be compared.
    if home and others and len(seen) > 2:
        own = {new: old for names in merged.names for old, new in names.items()}
        first = next((name for name in others if own[name] == own[merged.baseline]), others[0])
        against |= dict.fromkeys(others, first)
    return against


def _replay(merged: Merged) -> dict[tuple[str, str], Planned]:
    """By (baseline, candidate), either way round. A test no longer holds once runs are pooled."""
    planned = {}
    for source, names in zip(merged.evidence, merged.names, strict=True):
        if source.stopping is None:
            continue
        on, baseline = source.stopping.on, source.stopping.baseline
        for candidate, duel in StopMonitor.replay(source, source.stopping).duels.items():
            pair = names[baseline], names[candidate]
            if all(len(merged.entrants[name].sources) == 1 for name in pair):
                planned[pair] = Planned(on, duel, duel.verdict)
                planned[pair[1], pair[0]] = Planned(
                    on, duel, REVERSED.get(duel.verdict, "undecided")
                )
    return planned
