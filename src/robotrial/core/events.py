"""The events of a run's log. A trial's outcome is derived from them; the latest verdict counts."""

from __future__ import annotations

from typing import Literal

from robotrial.core.records import Finding, Provenance, Record


class Started(Record):
    """A process began or resumed the run."""

    event: Literal["started"] = "started"
    provenance: Provenance


class Rollout(Record):
    """What happened in one attempt at a trial. `TRIAL_COLUMNS` explains the fields."""

    event: Literal["rollout"] = "rollout"
    trial: int
    attempt: int
    end_reason: Literal["success", "timeout", "terminated", "policy_error"]
    max_steps: int
    fingerprint: str | None = None
    instruction: str | None = None
    object: str | None = None
    scene: str | None = None
    camera: str | None = None
    success_any_step: bool | None = None
    success_last_step: bool | None = None
    solved_at_start: bool | None = None
    success_step: int | None = None
    error: str | None = None
    collisions: int | None = None
    interventions: int | None = None
    steps: int | None = None
    reward: float | None = None
    calls: int | None = None
    latency_ms: tuple[float, ...] | None = None
    latency_counts: tuple[int, ...] | None = None
    warmup_ms: tuple[float, ...] | None = None


class Verdict(Record):
    """The outcome of an attempt. It may come later, and a newer one corrects it."""

    event: Literal["verdict"] = "verdict"
    trial: int
    attempt: int
    success: bool | None
    """None withdraws the outcome, so that the trial is run again."""
    progress: float | None = None
    failure: str | None = None
    by: str = "script"
    note: str | None = None


class RigFaulted(Record):
    """An attempt was lost through no fault of the policy."""

    event: Literal["rig_fault"] = "rig_fault"
    trial: int
    attempt: int
    error: str
    gave_up: bool


class Filmed(Record):
    """A trial has a video, made during the rollout or from a replay."""

    event: Literal["filmed"] = "filmed"
    trial: int
    attempt: int
    video: str


class StoppedEarly(Record):
    """The comparison was decided at this trial. Later ones do not count, run or not."""

    event: Literal["stopped_early"] = "stopped_early"
    trial: int


class Noted(Record):
    """Something was found out about the environment or a policy."""

    event: Literal["noted"] = "noted"
    finding: Finding


Event = Started | Rollout | Verdict | RigFaulted | Filmed | StoppedEarly | Noted
