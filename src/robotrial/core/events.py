"""The events of a run's log. A trial's outcome is derived from them; the latest verdict counts."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from robotrial.core.real import Mode, Unblinding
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


class Entry(Record):
    """What a person did about one attempt at the console."""

    trial: int
    attempt: int
    at: str
    """Local time, with its offset."""
    by: str
    request: str | None = None
    """Chosen by the page, so that a request that is sent twice counts once."""


class Began(Entry):
    """The operator started an attempt. It is on disk before anything moves."""

    event: Literal["began"] = "began"


class Marked(Entry):
    """Something happened while the attempt ran."""

    event: Literal["marked"] = "marked"
    kind: Literal["intervention", "collision", "stage"]
    seconds: float
    stage: int | None = None


Cause = Literal[
    "operator",
    "time_limit",
    "finished",  # the environment or the command ended it
    "policy_fault",
    "rig_fault",
    "stale_observation",
    "console_lost",
    "shutdown",
    "killed",  # found unfinished when the study was opened again
]
SAFETY_CAUSES = ("policy_fault", "rig_fault", "stale_observation", "console_lost", "shutdown")
ON_TIME_MS = 5


class Ended(Record):
    """All that may be known of an attempt while the study is blind."""

    event: Literal["ended"] = "ended"
    trial: int
    attempt: int
    cause: Cause
    seconds: float | None = None
    error: str | None = None
    """The arm's or a camera's, never a policy's."""
    instruction: str | None = None
    steps: int | None = None
    ticks: int | None = None
    ticks_seconds: float | None = None
    ticks_on_time: int | None = None
    """The gaps between actions: their number, their sum, and those within `ON_TIME_MS` of plan."""


class Guarded(Record):
    """How often the safety rules stepped in. Sealed, like the attempt's `Rollout`."""

    event: Literal["guarded"] = "guarded"
    trial: int
    attempt: int
    clipped_steps: int
    waiting_steps: int


class Scored(Entry):
    """A person's verdict. A later one corrects it, and gives a reason."""

    event: Literal["scored"] = "scored"
    completed: bool
    """Whether the task got done, with or without help."""
    stage: int | None = None
    """The number of stages reached without help."""
    failure: str | None = None
    interventions: int = 0
    collisions: int = 0
    note: str | None = None
    reason: str | None = None


class Voided(Entry):
    """The attempt does not count, and its trial is run again."""

    event: Literal["voided"] = "voided"
    reason: str


class Reviewed(Entry):
    """A second person's verdict from the video. It changes no outcome."""

    event: Literal["reviewed"] = "reviewed"
    success: bool


class StopWithdrawn(Record):
    """A correction or a void undid the evidence for an early stop."""

    event: Literal["stop_withdrawn"] = "stop_withdrawn"


class Unblinded(Unblinding):
    """From here on, each trial's policy may be known."""

    event: Literal["unblinded"] = "unblinded"


Event = (
    Started
    | Rollout
    | Verdict
    | RigFaulted
    | Filmed
    | StoppedEarly
    | Noted
    | Began
    | Marked
    | Ended
    | Guarded
    | Scored
    | Voided
    | Reviewed
    | StopWithdrawn
    | Unblinded
)


@dataclass
class Take:
    """The events of one attempt at the console."""

    began: Began
    marks: list[Marked] = field(default_factory=list)
    ended: Ended | None = None
    video: str | None = None
    scores: list[Scored] = field(default_factory=list)
    blind_scores: int = 0
    """How many of `scores` came before the unblinding."""
    voided: Voided | None = None
    reviews: list[tuple[Reviewed, bool | None]] = field(default_factory=list)
    """Each with the outcome that stood at the time."""
    rollout: Rollout | None = None
    guarded: Guarded | None = None

    @property
    def key(self) -> tuple[int, int]:
        return self.began.trial, self.began.attempt

    @property
    def faulted(self) -> bool:
        return self.ended is not None and self.ended.cause == "policy_fault"

    @property
    def success(self) -> bool | None:
        """None unless the attempt counts."""
        return self.outcome(self.scores[-1]) if self.scores and not self.voided else None

    def outcome(self, score: Scored) -> bool:
        """Neither help nor a policy's own fault goes with a success."""
        return score.completed and not score.interventions and not self.faulted

    def count(self, kind: Literal["intervention", "collision"]) -> int:
        """As last scored, or else as marked."""
        if not self.scores:
            return sum(mark.kind == kind for mark in self.marks)
        score = self.scores[-1]
        return score.interventions if kind == "intervention" else score.collisions


@dataclass(frozen=True)
class ConsoleLog:
    """What a study at the console knows besides its trial table."""

    mode: Mode
    takes: tuple[Take, ...]
    unblinded: Unblinding | None
