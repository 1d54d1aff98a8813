"""What the first screen is written from. Simulation and the robot are never in one group."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from robotrial.analysis.settings import Setting
from robotrial.core.evidence import Evidence
from robotrial.core.overview import Recipe, Topic
from robotrial.core.records import Finding, PolicyRecord
from robotrial.core.summary import Comparison, Difference, Result, Summary

PairTests = Callable[[Sequence[str]], Mapping[tuple[str, str], Difference]]
"""From policies to the second of each pair less the first, corrected over all pairs."""


@dataclass(frozen=True)
class Entry:
    """One policy's main result."""

    name: str
    """Its source's own name for it, where that is enough to tell it from the rest of its group."""
    record: PolicyRecord
    result: Result
    source: Evidence

    @property
    def rate(self) -> float:
        return self.result.rate or 0.0


@dataclass(frozen=True)
class Group:
    """The policies that were tried in one kind of place, and the comparisons among them."""

    topic: Topic
    entries: tuple[Entry, ...]
    comparisons: tuple[Comparison, ...]

    @property
    def blind(self) -> bool:
        return self.entries[0].source.blind

    @property
    def scored(self) -> list[Entry]:
        """The highest rate first."""
        return sorted((e for e in self.entries if e.result.trials), key=lambda e: -e.rate)

    def entry(self, policy: str) -> Entry:
        return next(each for each in self.entries if each.result.policy == policy)

    @property
    def contest(self) -> Comparison | None:
        """The comparison that matters most: the best candidate against the baseline."""
        measured = (each for each in self.comparisons if each.difference is not None)
        return max(measured, key=lambda each: each.difference or 0, default=None)


@dataclass(frozen=True)
class Dossier:
    """The summary so far, and what it does not carry."""

    summary: Summary
    evidence: Sequence[Evidence] = ()
    names: Sequence[Mapping[str, str]] = ()
    """For each source, its own name for a policy to the summary's."""
    settings: Sequence[Setting] = ()
    pair_tests: PairTests = lambda _: {}
    min_rate: float | None = None
    margin: float | None = None

    @cached_property
    def groups(self) -> list[Group]:
        """The robot first, as it outranks any simulation. A blind study is a group of its own."""
        results: dict[str, Result] = {}
        for result in self.summary.results:  # nominal comes first, where there is one
            results.setdefault(result.policy, result)
        members: dict[tuple[Topic, str | None], list[tuple[PolicyRecord, Result, Evidence]]] = {}
        for source, names in zip(self.evidence, self.names, strict=True):
            for record in source.policies:
                if names[record.name] in results:
                    result = results.pop(names[record.name])
                    key = _topic(source), result.policy if source.blind else None
                    members.setdefault(key, []).append((record, result, source))
        groups = [self._group(topic, found) for (topic, _), found in members.items()]
        return sorted(groups, key=lambda group: group.topic != "real")

    def group(self, topic: Topic) -> Group | None:
        return next((each for each in self.groups if each.topic == topic), None)

    @cached_property
    def robot_study(self) -> Recipe | None:
        """Of a study here that also describes trials on a robot."""
        return next((each for each in self.recipes if each.robot), None)

    @cached_property
    def recipes(self) -> list[Recipe]:
        """Those of runs first."""
        measured = (*self.summary.offline, *self.summary.checks)
        kept = [*(each.recipe for each in self.evidence), *(each.recipe for each in measured)]
        return [each for each in kept if each]

    @cached_property
    def pipeline_errors(self) -> list[Finding]:
        """Those between the data and a policy or an environment, rather than in the data alone."""
        checked = (each for each in self.summary.checks if each.policy or each.environment)
        return [f for each in checked for f in each.findings if f.severity == "error"]

    def _group(self, topic: Topic, found: Sequence[tuple[PolicyRecord, Result, Evidence]]) -> Group:
        uses = Counter(record.name for record, _, _ in found)
        entries = tuple(
            Entry(record.name if uses[record.name] == 1 else result.policy, record, result, source)
            for record, result, source in found
        )
        arms = {(each.result.policy, each.result.condition) for each in entries}
        comparisons = tuple(
            each
            for each in self.summary.comparisons
            if {(each.baseline, each.condition), (each.candidate, each.condition)} <= arms
        )
        return Group(topic, entries, comparisons)


def _topic(source: Evidence) -> Topic:
    if source.console and source.console.mode == "rehearsal":
        return "rehearsal"
    return source.layer or "trials"
