"""From stored trials to the summary."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from robotrial.analysis.arms import Arm, split_arms
from robotrial.analysis.comparisons import all_pairs, compare, letters
from robotrial.analysis.effects import effects
from robotrial.analysis.findings import trial_findings
from robotrial.analysis.gates import check_gates, gated_arms, margin_gate, rate_gate, withhold
from robotrial.analysis.layers import with_layers
from robotrial.analysis.levels import declared, is_swept
from robotrial.analysis.matches import Match, Matchmaker, baselines
from robotrial.analysis.merge import merge
from robotrial.analysis.overview import Dossier, overview
from robotrial.analysis.real import real_results
from robotrial.analysis.results import describe
from robotrial.analysis.sentences import cautions
from robotrial.analysis.settings import settings
from robotrial.analysis.techniques import compare_techniques
from robotrial.core.checks import CheckResult
from robotrial.core.errors import InputError
from robotrial.core.evidence import Evidence, trial_table
from robotrial.core.layers import LayerResult
from robotrial.core.summary import Comparison, Gate, Result, Summary
from robotrial.core.trial import NOMINAL


@dataclass(frozen=True)
class Analysis:
    """The summary, and the trials behind it."""

    summary: Summary
    trials: pl.DataFrame
    """Every source's `TRIAL_COLUMNS` under the summary's policy names, with `row` (0 to n - 1)
    and `source` (an index into `summary.sources`)."""
    evidence: tuple[Evidence, ...]
    """The sources as they were read, in the same order."""
    arms: Mapping[tuple[str, str], Arm] = field(default_factory=dict)
    """By (policy, condition), controls too."""


def analyse(
    sources: Sequence[Evidence],
    measured: Sequence[LayerResult] = (),
    *,
    baseline: str | None = None,
    min_rate: float | None = None,
    margin: float | None = None,
) -> Analysis:
    """Rates, comparisons, gates and findings, as a pure function of the sources.

    The baseline is the one given, else the one that a source declares, else the first policy.
    `min_rate` and `margin` are fractions; docs/comparing.md says what they require.
    """
    if measured and not sources:
        if (baseline, min_rate, margin) != (None, None, None):
            raise InputError("A baseline and gates are about trials, and these results have none.")
        nothing = trial_table(pl.DataFrame(schema={"policy": pl.String, "success": pl.Boolean}))
        trials = nothing.with_columns(row=pl.col("trial"), source=pl.col("trial"))
        summary = with_layers(Summary(complete=True, results=()), measured)
        return Analysis(_with_overview(Dossier(summary)), trials, ())
    merged = merge(sources, baseline)
    by_name = split_arms(merged)
    arms = [arm for arm in by_name.values() if not arm.entrant.record.control]
    check_gates(min_rate, margin, len({arm.policy for arm in arms}))
    matchmaker = Matchmaker(merged)
    against = baselines(merged)
    matches = [
        matchmaker.match(by_name[against[arm.policy], arm.condition], arm)
        for arm in arms
        if arm.policy != against[arm.policy] and (against[arm.policy], arm.condition) in by_name
    ]
    # The levels of axes are a family apart, or they would blunt the nominal comparison.
    swept = [match for match in matches if _is_varied(match)]
    plain = [match for match in matches if not _is_varied(match)]
    comparisons = [*compare(plain, merged.trials), *compare(swept, merged.trials)]
    level_effects, sweeps = effects(by_name, merged.trials)
    real, real_findings = real_results(merged)
    findings = [
        *real_findings,
        *(finding for source in sources for finding in source.findings),
        *merged.findings,
        *trial_findings(merged, arms),
        *(f for pair in zip(plain, comparisons, strict=False) for f in cautions(*pair)),
    ]
    gates = _gates(arms, matches, against, min_rate, margin)
    of_pipeline = (r for r in measured if isinstance(r, CheckResult) and r.environment)
    doubts = (*findings, *(finding for result in of_pipeline for finding in result.findings))
    discredited = any(finding.severity == "error" for finding in doubts)
    nominal = [arm for arm in arms if arm.condition == NOMINAL.name]
    summary = Summary(
        complete=not any(arm.success.missing for arm in by_name.values()),
        results=tuple(_results(arms, merged.trials, matchmaker, comparisons)),
        comparisons=tuple(comparisons),
        techniques=compare_techniques(nominal, merged.baseline, matchmaker),
        effects=level_effects,
        axes=sweeps,
        gates=tuple(map(withhold, gates) if discredited else gates),
        real=real,
        findings=tuple(findings),
        sources=merged.sources,
    )
    tried = settings(summary, merged.names)
    dossier = Dossier(
        with_layers(summary, measured, tried),
        merged.evidence,
        merged.names,
        tried,
        lambda names: all_pairs([a for a in nominal if a.policy in names], matchmaker, comparisons),
        min_rate,
        margin,
    )
    return Analysis(_with_overview(dossier), merged.trials, merged.evidence, by_name)


def _with_overview(dossier: Dossier) -> Summary:
    return dossier.summary.model_copy(update={"overview": overview(dossier)})


def _is_varied(match: Match) -> bool:
    condition = declared(match.candidate)
    return is_swept(condition) or "policy_mode" in condition.changes


def _results(
    arms: list[Arm], trials: pl.DataFrame, matchmaker: Matchmaker, comparisons: list[Comparison]
) -> Iterator[Result]:
    for condition in dict.fromkeys(arm.condition for arm in arms):
        rivals = [arm for arm in arms if arm.condition == condition]
        groups = letters(rivals, matchmaker, [c for c in comparisons if c.condition == condition])
        yield from (describe(arm, trials, groups.get(arm.policy)) for arm in rivals)


def _gates(
    arms: list[Arm],
    matches: list[Match],
    against: Mapping[str, str],
    min_rate: float | None,
    margin: float | None,
) -> Iterator[Gate]:
    by_candidate = {(m.candidate.policy, m.candidate.condition): m for m in matches}
    for arm in gated_arms(arms, set(against.values())):
        if min_rate is not None:
            yield rate_gate(arm, min_rate)
        if margin is not None:
            match = by_candidate.get((arm.policy, arm.condition))
            yield margin_gate(arm, against[arm.policy], match, margin)
