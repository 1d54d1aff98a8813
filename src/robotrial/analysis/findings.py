"""What a reader should know about the trials before trusting a rate."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import polars as pl

from robotrial.analysis.arms import Arm
from robotrial.analysis.merge import Merged
from robotrial.analysis.wording import listing, percent, under
from robotrial.core.real import BLIND
from robotrial.core.records import Finding
from robotrial.core.words import counted

NEARLY_ALL = 0.9
_FEWEST_FOR_NEARLY_ALL = 3
_LONGEST_QUOTE = 300

_SCORED = pl.col("status") == "scored"


def trial_findings(merged: Merged, arms: Iterable[Arm]) -> list[Finding]:
    trials = merged.trials.lazy()
    return [
        *_incomplete(trials),
        *_solved_at_start(trials),
        *_policy_errors(trials),
        *_ignored_seed(merged),
        *_repeated_starts(arms),
        *_partial_progress(trials),
        *_privileged(merged),
        *_early_stopping(merged),
    ]


def _incomplete(trials: pl.LazyFrame) -> Iterator[Finding]:
    unscored = pl.col("status") == "unscored"
    pending, broken, cause = (
        trials.select(
            pending=(pl.col("status") == "pending").sum(),
            unscored=unscored.sum(),
            cause=_commonest(pl.col("error").filter(unscored)),
        )
        .collect()
        .row(0)
    )
    consequence = "Rates come with their worst and best case, and a verdict must survive the worst."
    if pending:
        yield Finding(
            code="pending_trials",
            severity="warning",
            message=f"The run is unfinished, with {counted(pending, 'trial')} to go. {consequence}",
        )
    if broken:
        yield Finding(
            code="unscored_trials",
            severity="warning",
            message=f"A fault of the rig left {counted(broken, 'trial')} with no outcome. "
            f"{consequence}{_quote(cause)}",
        )


def _solved_at_start(trials: pl.LazyFrame) -> Iterator[Finding]:
    solved = pl.col("solved_at_start").fill_null(False)
    scored = trials.filter(_SCORED)
    tasks = scored.group_by("task").agg(solved=solved.sum(), trials=pl.len())
    hit = tasks.filter(pl.col("solved") > 0).sort("task").collect()
    if hit.is_empty():
        return
    broken = hit.filter(
        pl.col("solved") >= NEARLY_ALL * pl.col("trials"),
        pl.col("solved") >= _FEWEST_FOR_NEARLY_ALL,
    )
    if len(broken):
        yield Finding(
            code="solved_at_start",
            severity="error",
            message=f"On {listing(broken['task'])}, the goal already held at the start of "
            f"{broken['solved'].sum():,} of {broken['trials'].sum():,} trials, so doing nothing "
            "succeeds. Fix the reset or the success test.",
        )
    if len(broken) < len(hit):
        rest = pl.col("success").filter(~solved)
        arms = scored.group_by("policy", "condition", maintain_order=True)
        rates = [
            f"{policy}{under(condition)} scores {successes:,}/{n:,} ({percent(successes / n)})"
            for policy, condition, successes, n in arms.agg(rest.sum(), n=rest.len())
            .collect()
            .iter_rows()
            if n
        ]
        yield Finding(
            code="solved_at_start",
            severity="warning",
            message=f"On {listing(hit['task'])}, the goal already held at the start of "
            f"{counted(int(hit['solved'].sum()), 'trial')}."
            + (f" Without them, {listing(rates)}." if rates else ""),
        )


def _policy_errors(trials: pl.LazyFrame) -> Iterator[Finding]:
    errors = (
        trials.filter(_SCORED, pl.col("end_reason") == "policy_error")
        .group_by("policy", maintain_order=True)
        .agg(pl.len(), _commonest(pl.col("error")))
    )
    for policy, number, cause in errors.collect().iter_rows():
        yield Finding(
            code="policy_errors",
            severity="warning",
            message=f"An error of {policy} ended {counted(number, 'trial')}. Such trials count as "
            f"failures.{_quote(cause)}",
        )


def _commonest(messages: pl.Expr) -> pl.Expr:
    return messages.drop_nulls().mode().sort().first()


def _quote(message: str | None) -> str:
    if not message:
        return ""
    cut = "…" if len(message) > _LONGEST_QUOTE else ""
    return f" The commonest message: {message[:_LONGEST_QUOTE]}{cut}"


def _ignored_seed(merged: Merged) -> Iterator[Finding]:
    """One seed, one task and one environment must give one fingerprint."""
    noted = {finding.code for source in merged.evidence for finding in source.findings}
    if "environment_ignores_seed" in noted:  # the run saw it first, and names the tasks
        return
    protocols = [source.protocol for source in merged.sources]
    environment = {index: protocols.index(protocol) for index, protocol in enumerate(protocols)}
    varied = (
        merged.starts.with_columns(merged.trials["source"].replace_strict(environment))
        .lazy()
        .drop_nulls(["slot", "measured"])
        .group_by("source", "slot", "scene")
        .agg(varied=pl.col("measured").min() != pl.col("measured").max())
        .select(pl.col("varied").sum())
        .collect()
        .item()
    )
    if varied:
        yield Finding(
            code="seed_ignored",
            severity="warning",
            message=f"The environment ignores its seed: {counted(varied, 'seed')} gave different "
            "starts from one trial to the next. Such trials are not paired. Draw all of a "
            "reset's randomness from its seed.",
        )


def _repeated_starts(arms: Iterable[Arm]) -> Iterator[Finding]:
    repeats = [
        f"{arm.policy}{under(arm.condition)} has {counted(len(scored), 'trial')} from "
        f"{counted(scored.distinct_starts, 'distinct start')}"
        for arm in arms
        if (scored := arm.success.scored).repeats and arm.policy != BLIND
    ]
    if repeats:
        yield Finding(
            code="repeated_starts",
            severity="warning",
            message=f"Starts are repeated: {listing(repeats, most=3)}. Trials from one start are "
            "not independent, so intervals and tests count them as one cluster.",
        )


def _partial_progress(trials: pl.LazyFrame) -> Iterator[Finding]:
    measured = pl.col("progress").is_not_null().any()
    tasks = trials.filter(_SCORED).group_by("task").agg(measured).sort("task").collect()
    lacking = tasks.filter(~pl.col("progress"))["task"]
    if 0 < len(lacking) < len(tasks):
        yield Finding(
            code="partial_progress",
            severity="note",
            message=f"Progress is not measured on {listing(lacking, most=3)}, so it is neither "
            "averaged nor compared over tasks. Read it by task.",
        )


def _privileged(merged: Merged) -> Iterator[Finding]:
    records = (entrant.record for entrant in merged.entrants.values())
    names = [record.name for record in records if record.privileged and not record.control]
    if names:
        yield Finding(
            code="privileged_policy",
            severity="note",
            message=f"The simulator's own state, which a real robot cannot sense, was given to "
            f"{listing(names)}.",
        )


def _early_stopping(merged: Merged) -> Iterator[Finding]:
    if any(source.stopping for source in merged.evidence):
        yield Finding(
            code="early_stopping",
            severity="note",
            message="The run was allowed to stop early, so its intervals are the wider kind that "
            "stay valid after stopping. A difference that ends a run tends to look larger than "
            "it is.",
        )
