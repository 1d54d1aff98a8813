"""What real-robot trials add to a summary."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import scipy

from robotrial import stats
from robotrial.analysis.merge import Merged
from robotrial.analysis.real_drift import drift
from robotrial.analysis.real_findings import real_findings
from robotrial.core.events import SAFETY_CAUSES, Scored, Take
from robotrial.core.evidence import Evidence
from robotrial.core.real import Agreement, Amendment, Conduct, RealResult, Tail, Unblinding
from robotrial.core.records import Finding
from robotrial.stats.raters import cohen_kappa, kappa_interval


def real_results(merged: Merged) -> tuple[tuple[RealResult, ...], tuple[Finding, ...]]:
    """One result for each source that the console wrote, and what a reader should know of them."""
    sources = zip(merged.evidence, merged.sources, merged.names, strict=True)
    results = [_result(read, source.name, names) for read, source, names in sources if read.console]
    return tuple(results), tuple(finding for each in results for finding in real_findings(each))


def _result(source: Evidence, label: str, names: Mapping[str, str]) -> RealResult:
    log = source.console
    assert log is not None
    policy_of = [names[name] for name in source.trials["policy"]]
    by_policy: dict[str, list[Take]] = {name: [] for name in names.values()}
    for take in log.takes:
        by_policy[policy_of[take.began.trial]].append(take)
    opened = log.unblinded
    return RealResult(
        source=label,
        mode=log.mode,
        unblinded=opened and Unblinding(at=opened.at, by=opened.by, reason=opened.reason),
        planned_hz=source.protocol.control_hz,
        conduct=tuple(_conduct(name, takes) for name, takes in by_policy.items()),
        amendments=tuple(a for t in log.takes for a in _amendments(t, policy_of[t.began.trial])),
        agreement=tuple(_agreements(log.takes)),
        drift=drift(source.trials, log.takes),
    )


def _conduct(policy: str, takes: Sequence[Take]) -> Conduct:
    ends = [take.ended for take in takes if take.ended]
    # An attempt that a kill cut short has no length, so its interventions are no part of the rate.
    timed = [take for take in takes if take.ended and take.ended.seconds]
    hours = sum(ended.seconds or 0 for ended in ends) / 3600
    helped = sum(take.count("intervention") for take in timed)
    guarded = [(t.guarded, t.ended.steps or 0) for t in takes if t.guarded and t.ended]
    steps, ticks = sum(count for _, count in guarded), sum(ended.ticks or 0 for ended in ends)
    return Conduct(
        policy=policy,
        attempts=len(takes),
        hours=hours,
        interventions=sum(take.count("intervention") for take in takes),
        interventions_per_hour=_ratio(helped, hours),
        interventions_per_hour_interval=_poisson_interval(helped, hours) if hours else None,
        assisted=sum(take.success is False and take.scores[-1].completed for take in takes),
        collisions=sum(take.count("collision") for take in takes),
        voids=sum(take.voided is not None for take in takes),
        corrections=sum(len(take.scores[1:]) for take in takes),
        holds=Counter(ended.cause for ended in ends if ended.cause in SAFETY_CAUSES),
        clipped_share=_ratio(sum(each.clipped_steps for each, _ in guarded), steps),
        waiting_share=_ratio(sum(each.waiting_steps for each, _ in guarded), steps),
        control_hz=_ratio(ticks, sum(ended.ticks_seconds or 0 for ended in ends)),
        on_time_share=_ratio(sum(ended.ticks_on_time or 0 for ended in ends), ticks),
        latency_ms=_tail(takes),
    )


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _poisson_interval(count: int, hours: float) -> tuple[float, float]:
    low = scipy.special.gammaincinv(count, 0.025) if count else 0.0
    return float(low / hours), float(scipy.special.gammaincinv(count + 1, 0.975) / hours)


def _tail(takes: Sequence[Take]) -> Tail | None:
    rollouts = [take.rollout for take in takes if take.rollout]
    values = [value for each in rollouts for value in each.latency_ms or ()]
    counts = [count for each in rollouts for count in each.latency_counts or ()]
    if not values:
        return None
    p50, p95, p99 = (stats.quantile(values, q, counts=counts) for q in (0.5, 0.95, 0.99))
    return Tail(calls=sum(counts), p50=p50, p95=p95, p99=p99, worst=max(values))


def _amendments(take: Take, policy: str) -> Iterator[Amendment]:
    trial, attempt = take.key
    about = {"trial": trial, "attempt": attempt, "policy": policy}
    for number, (old, new) in enumerate(zip(take.scores, take.scores[1:], strict=False), 1):
        yield Amendment.model_validate(
            about
            | {"kind": "correction", "change": _change(take, old, new), "by": new.by}
            | {"reason": new.reason or "", "after_unblinding": number >= take.blind_scores}
        )
    if void := take.voided:
        cause = take.ended.cause.replace("_", " ") if take.ended else "unknown"
        was = f"scored a {_word(take, take.scores[-1])}" if take.scores else f"ended by: {cause}"
        yield Amendment.model_validate(
            about | {"kind": "void", "change": was, "reason": void.reason, "by": void.by}
        )


def _word(take: Take, score: Scored) -> str:
    return "success" if take.outcome(score) else "failure"


def _change(take: Take, old: Scored, new: Scored) -> str:
    before, after = _word(take, old), _word(take, new)
    changes = [f"{before} to {after}"] if before != after else []
    for key in ("stage", "failure", "interventions", "collisions"):
        if (was := getattr(old, key)) != (now := getattr(new, key)) and None not in (was, now):
            changes.append(f"{key} {was} to {now}")
    return ", ".join(changes) or "details"


def _agreements(takes: Sequence[Take]) -> Iterator[Agreement]:
    verdicts: dict[str, list[tuple[int, bool, bool]]] = defaultdict(list)
    for take in takes:
        for review, standing in take.reviews:
            if standing is not None:
                verdicts[review.by].append((review.trial, standing, review.success))
    for scorer, rows in verdicts.items():
        _, first, second = zip(*rows, strict=True)
        disputed = tuple(trial for trial, one, other in rows if one != other)
        yield Agreement(
            scorer=scorer,
            trials=len(rows),
            agreed=len(rows) - len(disputed),
            kappa=cohen_kappa(first, second),
            kappa_interval=kappa_interval(first, second),
            disputed=disputed,
        )
