"""What was found: one short claim for each kind of evidence, the strongest kind first."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from robotrial.analysis.layer_sentences import checks_sentence, offline_doubts, offline_sentences
from robotrial.analysis.overview.dossier import Dossier, Group
from robotrial.analysis.sentences import reversed_by_weighting
from robotrial.analysis.settings import comparable_errors
from robotrial.analysis.wording import change, count, listing, score, three_digits, under
from robotrial.core.offline import OfflineResult
from robotrial.core.overview import Claim, Tone
from robotrial.core.probes import CausalVerdict, WorldResult
from robotrial.core.summary import Comparison, Summary

_MOST_NAMED = 3
_ROUNDING = 5e-4
_RELATIONS = {
    "better": "Better than",
    "worse": "Worse than",
    "undecided": "Undecided against",
    "not_comparable": "Not comparable with",
}
_USES: dict[CausalVerdict, str] = {
    "uses_future": "acts from the future that it imagines",
    "sensitive": "reacts to its imagined future, but is not shown to follow it",
    "no_effect": "acts the same whatever future it is given",
    "no_path": "does not act from its imagined future, by design",
    "undecided": "may or may not use its imagined future",
    "not_supported": "offers no way to test whether it uses its imagined future",
}


def claims(dossier: Dossier) -> Iterator[Claim]:
    summary = dossier.summary
    checks = list(_of_checks(summary))
    if dossier.pipeline_errors:  # which puts everything below it in doubt
        yield checks.pop()
    for group in dossier.groups:
        yield _of_trials(group)
        own = {entry.result.policy for entry in group.entries}
        if techniques := [each.sentence for each in summary.techniques if each.baseline[0] in own]:
            yield Claim(topic=group.topic, sentence=_first(techniques, 1))
    sweeps = sorted(summary.axes, key=lambda sweep: -(sweep.nominal_rate or 0))
    sweeps = [each for each in sweeps if each.nominal_rate] or sweeps  # 0% has nothing to lose
    if swept := [sweep.sentences[0] for sweep in sweeps if sweep.sentences]:
        yield Claim(topic="axes", sentence=_first(swept))
    if summary.world:
        yield Claim(topic="world", sentence=_first([_of_world(each) for each in summary.world]))
    if summary.offline:
        sentences = [_of_errors(each) for each in comparable_errors(summary.offline)]
        yield Claim(topic="offline", sentence=_first(sentences))
    yield from checks


def _first(sentences: Sequence[str], most: int = 2) -> str:
    rest = len(sentences) - most
    return " ".join(sentences[:most]) + f" ({rest} more in the full results.)" * (rest > 0)


def _of_checks(summary: Summary) -> Iterator[Claim]:
    if summary.checks:
        failed = any(f.severity == "error" for each in summary.checks for f in each.findings)
        sentence = checks_sentence(summary.checks)
        yield Claim(topic="checks", sentence=sentence, tone="error" if failed else None)


def _of_trials(group: Group) -> Claim:
    def claim(sentence: str, *policies: str, tone: Tone | None = None) -> Claim:
        return Claim(topic=group.topic, sentence=sentence, tone=tone, policies=policies)

    if not (scored := group.scored):
        return claim("No trial has an outcome yet.")
    best = scored[0].result
    if group.blind:
        return claim(f"Still blind. All policies together score {score(best)}.", best.policy)
    contest = group.contest
    if contest is None:
        rates = (f"{e.name}{under(e.result.condition)} scores {score(e.result)}" for e in scored)
        apart = any(each.verdict == "not_comparable" for each in group.comparisons)
        why = " They ran under different rules, and cannot be compared." * apart
        return claim(f"{listing(rates, _MOST_NAMED)}.{why}", best.policy)
    tone = None if contest.verdict == "not_comparable" else contest.verdict
    if len(group.entries) == 2:
        return claim(_duel(group, contest), contest.baseline, contest.candidate, tone=tone)
    return claim(_field(group, contest.baseline), best.policy)


def _duel(group: Group, found: Comparison) -> str:
    candidate, baseline = group.entry(found.candidate), group.entry(found.baseline)
    rival = f"{baseline.name}{under(found.condition)}"
    verdict = f"is {found.verdict} than {rival}"
    if found.verdict == "undecided":
        verdict = f"against {rival} is undecided"
    progress = found.progress.verdict if found.progress and found.stopped_after else "undecided"
    # Trials with no partner are in the counts and not in the gap, so the two may not add up.
    apart = abs(candidate.rate - baseline.rate - (found.difference or 0)) > _ROUNDING
    shared = " on the starts that they share" * (found.paired and apart and not found.stopped_after)
    return (
        f"{candidate.name} {verdict}: {count(candidate.result)} against {count(baseline.result)}, "
        f"{change(found.difference or 0, found.difference_interval)}{shared}."
        + " With each task counting equally, it points the other way."
        * reversed_by_weighting(found)
        + f" On progress it is {progress}." * (progress not in ("undecided", found.verdict))
    )


def _field(group: Group, baseline: str) -> str:
    """A highest rate is only claimed among policies that ran under the same rules."""
    apart = {each.candidate for each in group.comparisons if each.verdict == "not_comparable"}
    rivals = [each for each in group.scored if each.result.policy not in apart]
    tied = [each for each in rivals if count(each.result) == count(rivals[0].result)]
    names = listing((each.name for each in tied), _MOST_NAMED)
    top = score(tied[0].result)
    parts = [f"{names} {'has' if len(tied) == 1 else 'share'} the highest rate, {top}."]
    for verdict, relation in _RELATIONS.items():
        these = [group.entry(c.candidate).name for c in group.comparisons if c.verdict == verdict]
        if these:
            parts.append(f"{relation} {group.entry(baseline).name}: {listing(these, _MOST_NAMED)}.")
    return " ".join(parts)


def _of_errors(results: Sequence[OfflineResult]) -> str:
    if len(results) == 1:
        return next(offline_sentences(results))
    lowest, second, *rest = sorted(results, key=lambda each: each.mse)
    others = " to ".join(dict.fromkeys(three_digits(each.mse) for each in (second, *rest[-1:])))
    sentence = (
        f"{lowest.policy} has the lowest error, an MSE of {three_digits(lowest.mse)} against "
        f"{others} for {'the others' if rest else second.policy}"
    )
    if doubts := offline_doubts(lowest):
        return f"{sentence}, but it {doubts}."
    doubted = next((each for each in (second, *rest) if offline_doubts(each)), None)
    return f"{sentence}." + (f" {doubted.policy} {offline_doubts(doubted)}." if doubted else "")


def _of_world(result: WorldResult) -> str:
    headline = result.quality.pooled(result.quality.headline)
    use = f"{result.policy} {_USES[result.causal.verdict]}."
    if not (headline and headline.gain and headline.gain.interval):
        return use
    beats = "beats" if headline.beats_copying else "is not shown to beat"
    return f"{use} What it imagines {beats} a copy of the present."
