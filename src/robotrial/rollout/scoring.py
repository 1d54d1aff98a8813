"""The scripted verdict: from an attempt's steps to the events that the log keeps."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from robotrial.core.environment import SuccessRule, Task
from robotrial.core.errors import InputError
from robotrial.core.events import Rollout, Verdict
from robotrial.core.records import Finding
from robotrial.core.spec import Image
from robotrial.core.steps import Calls, Steps
from robotrial.core.trial import Trial
from robotrial.rollout.failures import FailureRule, classify

NO_SUCCESS_SIGNAL = (
    "The environment gave no success signal in a whole episode, so there is no rate to report. "
    "Set Step.success in your class or, for Gymnasium, say what counts with --env-arg success=… "
    "(docs/environments.md)."
)


@dataclass(frozen=True)
class Attempt:
    """The `number`-th try at a trial, from 1. Every try has the same seeds."""

    trial: Trial
    number: int

    @property
    def key(self) -> tuple[int, int]:
        return self.trial.id, self.number


@dataclass
class Outcome:
    """All that an attempt leaves for the store."""

    rollout: Rollout
    verdict: Verdict
    steps: Steps | None = None
    video: bytes | None = None
    first_images: Mapping[str, Image] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Rules:
    """How a study's trials end and are judged."""

    success: SuccessRule
    run_on: bool
    failure_classes: Mapping[str, FailureRule] = field(default_factory=dict)

    @property
    def stop_at_success(self) -> bool:
        return self.success == "any_step" and not self.run_on

    def judge(
        self, attempt: Attempt, task: Task, steps: Steps, done: bool, error: str | None
    ) -> Outcome:
        """`done` is whether the environment ended the episode, and `error` the policy's fault."""
        if error is None and np.isnan(steps.success).all():
            raise InputError(NO_SUCCESS_SIGNAL)
        solved = np.flatnonzero(steps.success == 1)
        ever, at_end = bool(len(solved)), bool(steps.success[-1] == 1)
        success = ever if self.success == "any_step" else at_end and error is None
        timed_out = len(steps.time) == task.max_steps
        cut_short = ever and self.stop_at_success and not done and not timed_out
        stopped_solved = at_end and (self.stop_at_success or not timed_out)
        reason: Any = "success" if stopped_solved else "timeout" if timed_out else "terminated"
        kinds = [kind for _, kind, _ in steps.incidents]
        counts = {kind: kinds.count(kind) for kind in task.incidents}
        rollout = Rollout(
            trial=attempt.trial.id,
            attempt=attempt.number,
            end_reason="policy_error" if error else reason,
            max_steps=task.max_steps,
            success_any_step=ever,
            success_last_step=None if cut_short else at_end,
            solved_at_start=bool(steps.success[0] == 1) and task.max_steps > 1,
            success_step=int(solved[0]) + 1 if ever else None,
            error=error,
            collisions=counts.get("collision"),
            interventions=counts.get("intervention"),
            steps=len(steps.time),
            reward=None if np.isnan(steps.reward).all() else float(np.nansum(steps.reward)),
            **_latencies(steps.calls),
        )
        failure = None if success else "policy_error"
        if not success and error is None:
            failure = classify(steps, task, timed_out, self.failure_classes)
        verdict = Verdict(
            trial=attempt.trial.id,
            attempt=attempt.number,
            success=success,
            progress=_progress(steps, task, success),
            failure=failure,
        )
        return Outcome(rollout, verdict, steps)


def policy_error(attempt: Attempt, task: Task, error: str) -> Outcome:
    """The failure of a policy that left no steps: it broke at once, or took its process along."""
    trial, number = attempt.key
    return Outcome(
        Rollout(
            trial=trial,
            attempt=number,
            end_reason="policy_error",
            max_steps=task.max_steps,
            error=error,
        ),
        Verdict(
            trial=trial,
            attempt=number,
            success=False,
            progress=0.0 if task.stages else None,
            failure="policy_error",
        ),
    )


def _progress(steps: Steps, task: Task, success: bool) -> float | None:
    measured = steps.progress[~np.isnan(steps.progress)]
    if not len(measured) and not task.stages:
        return None
    if len(measured) and not (measured.min() >= 0 and measured.max() <= 1):
        raise InputError(f"Step.progress must lie from 0 to 1, but it reached {measured.max():g}.")
    return 1.0 if success else float(measured.max(initial=0))


def _latencies(calls: Calls) -> dict[str, Any]:
    """Three digits keep the log small, and pooled quantiles within half a percent."""
    warm = calls.latency_ms[~calls.warmup]
    scale = 10.0 ** np.minimum(2 - np.floor(np.log10(np.maximum(warm, 1e-3))), 3)
    values, counts = np.unique(np.round(np.round(warm * scale) / scale, 3), return_counts=True)
    return {
        "calls": len(calls.latency_ms),
        "latency_ms": values.tolist(),
        "latency_counts": counts.tolist(),
        "warmup_ms": calls.latency_ms[calls.warmup].round(3).tolist() or None,
    }
