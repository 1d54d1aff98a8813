"""Several sources become one trial table, in which each name means one policy."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import polars as pl

from robotrial.analysis.starts import identify_starts
from robotrial.core.errors import InputError, unknown
from robotrial.core.evidence import TRIAL_COLUMNS, Evidence
from robotrial.core.records import Finding, PolicyRecord
from robotrial.core.selection import SELECTION_STARTS
from robotrial.core.summary import Source
from robotrial.core.words import counted

_STATUS_RANK = {"scored": 0, "unscored": 1, "pending": 2, "skipped": 3}

_MOST_CHUNKS = 16
"""Joining the sources' columns costs a copy, but rows are slow to pick from many pieces."""


@dataclass(frozen=True)
class Entrant:
    """One policy of the summary, and the sources that hold its trials."""

    record: PolicyRecord
    sources: tuple[Evidence, ...]

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def anytime(self) -> bool:
        """Whether the number of trials may have depended on their outcomes."""
        return len(self.sources) > 1 or self.sources[0].stopping is not None


@dataclass(frozen=True)
class Merged:
    """All sources under one set of names."""

    trials: pl.DataFrame
    starts: pl.DataFrame
    """Row for row with `trials`: see `identify_starts`."""
    entrants: dict[str, Entrant]
    evidence: tuple[Evidence, ...]
    names: tuple[dict[str, str], ...]
    """For each source, its own name for a policy to the summary's."""
    sources: tuple[Source, ...]
    baseline: str
    findings: tuple[Finding, ...]


def merge(sources: Sequence[Evidence], baseline: str | None) -> Merged:
    """Pool what is known to be one policy under one protocol, and keep the rest apart."""
    _check(sources)
    labels = _labels(sources)
    entrants, names = _name_policies(sources, labels)
    trials = pl.concat(
        [_renamed(source, index, names[index]) for index, source in enumerate(sources)],
        rechunk=len(sources) > _MOST_CHUNKS,
    ).with_columns(row=pl.int_range(pl.len(), dtype=pl.Int64))
    starts = identify_starts(trials, sources)
    findings: list[Finding] = []
    pooled = [entrant for entrant in entrants.values() if len(entrant.sources) > 1]
    if pooled:
        trials, reruns = _count_reruns_once(trials, starts)
        findings = [_pooled_finding(entrant, reruns[entrant.name]) for entrant in pooled]
    return Merged(
        trials=trials,
        starts=starts,
        entrants=entrants,
        evidence=tuple(sources),
        names=names,
        sources=tuple(map(_describe, sources, labels, names)),
        baseline=_choose_baseline(baseline, sources, names, entrants),
        findings=tuple(findings),
    )


def _check(sources: Sequence[Evidence]) -> None:
    if not sources:
        raise InputError("There are no outcomes to analyse. Name a run folder or a results file.")
    for source in sources:
        if (source.trials["status"] == "skipped").all():
            raise InputError(f"{source.name} has no outcomes. Fill in or run its trials first.")
        if not source.trials["progress"].is_between(0, 1).all():
            raise InputError(f"{source.name} has progress outside 0 to 1. Give it as a fraction.")
    for one, other in combinations(sources, 2):
        if one.folder and other.folder:
            same = one.folder.resolve() == other.folder.resolve()
        else:
            same = one.name == other.name and one.trials.equals(other.trials)
        if same:
            raise InputError(f"{other.name} is given twice. Name each source once.")


def _labels(sources: Sequence[Evidence]) -> list[str]:
    uses = Counter(source.name for source in sources)
    return [
        source.name if uses[source.name] == 1 else f"{source.name} #{number}"
        for number, source in enumerate(sources, 1)
    ]


def _name_policies(
    sources: Sequence[Evidence], labels: list[str]
) -> tuple[dict[str, Entrant], tuple[dict[str, str], ...]]:
    groups: list[tuple[PolicyRecord, list[int]]] = []
    for index, source in enumerate(sources):
        for record in source.policies:
            for known, members in groups:
                if _same_policy(known, record) and _same_protocol(sources[members[0]], source):
                    members.append(index)
                    break
            else:
                groups.append((record, [index]))
    uses = Counter(record.name for record, _ in groups)
    entrants: dict[str, Entrant] = {}
    names: tuple[dict[str, str], ...] = tuple({} for _ in sources)
    for record, members in groups:
        name = record.name
        while name in entrants or (name in uses and (name != record.name or uses[name] > 1)):
            name = f"{name} ({labels[members[0]]})"
        renamed = record.model_copy(update={"name": name})
        entrants[name] = Entrant(renamed, tuple(sources[index] for index in members))
        for index in members:
            names[index][record.name] = name
    return entrants, names


def _same_policy(one: PolicyRecord, other: PolicyRecord) -> bool:
    facts = ("name", "identity", "action_steps", "ensemble", "mapping")
    return one.identity is not None and all(getattr(one, f) == getattr(other, f) for f in facts)


def _same_protocol(one: Evidence, other: Evidence) -> bool:
    known = one.protocol.environment is not None
    alike = one.protocol == other.protocol and one.layer == other.layer
    return known and alike and _picks_a_checkpoint(one) == _picks_a_checkpoint(other)


def _picks_a_checkpoint(source: Evidence) -> bool:
    """Pooling such trials with fresh ones would carry the pick's luck into its confirmation."""
    return any(finding.code == SELECTION_STARTS for finding in source.findings)


def _renamed(source: Evidence, index: int, names: dict[str, str]) -> pl.DataFrame:
    trials = source.trials.select(*TRIAL_COLUMNS)
    if not trials["trial"].is_sorted():
        trials = trials.sort("trial", maintain_order=True)
    changed = {old: new for old, new in names.items() if old != new}
    if changed:
        trials = trials.with_columns(pl.col("policy").replace(changed))
    return trials.with_columns(source=pl.lit(index, dtype=pl.Int64))


def _count_reruns_once(
    trials: pl.DataFrame, starts: pl.DataFrame
) -> tuple[pl.DataFrame, Counter[str]]:
    """Of trials that several runs share, keep the first with an outcome and skip the others."""
    rank = pl.col("status").replace_strict(_STATUS_RANK)
    keeper = pl.col("source").sort_by(rank, "source").first()
    rerun = trials.with_columns(starts["start_id"]).select(
        pl.col("seed").is_not_null()
        & (pl.col("source") != keeper.over("policy", "condition", "seed", "start_id"))
    )[:, 0]
    dropped = trials["policy"].filter(rerun & (trials["status"] == "scored"))
    return trials.with_columns(
        status=pl.when(rerun).then(pl.lit("skipped")).otherwise("status"),
        success=pl.when(~rerun).then("success"),
    ), Counter(dropped)


def _pooled_finding(entrant: Entrant, reruns: int) -> Finding:
    once = f" It counts {counted(reruns, 'trial')} that ran again only once." if reruns else ""
    return Finding(
        code="pooled_runs",
        severity="note",
        message=f"The result of {entrant.name} pools {len(entrant.sources)} runs.{once} Adding a "
        "run is a second look at the data, so its tests and intervals are the wider kind that "
        "stay valid however often one looks.",
    )


def _describe(source: Evidence, label: str, names: dict[str, str]) -> Source:
    return Source(
        name=label,
        folder=source.folder,
        layer=source.layer,
        policies=tuple(p.model_copy(update={"name": names[p.name]}) for p in source.policies),
        protocol=source.protocol,
        provenance=source.provenance,
    )


def _choose_baseline(
    asked: str | None,
    sources: Sequence[Evidence],
    names: Sequence[dict[str, str]],
    entrants: dict[str, Entrant],
) -> str:
    choices = [name for name, each in entrants.items() if not each.sources[0].blind] or [*entrants]
    if asked is not None:
        if asked not in choices:
            raise unknown("baseline", asked, choices)
        return asked
    for source, own in zip(sources, names, strict=True):
        declared = source.baseline or (source.stopping.baseline if source.stopping else None)
        if declared is not None:
            if declared not in own:
                raise unknown("baseline", declared, own)
            return own[declared]
    return choices[0]
