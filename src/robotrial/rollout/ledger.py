"""Accounts for every trial: hands it out, stores it, retries it, and counts it in plan order."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import polars as pl

from robotrial.core.errors import RunStopped
from robotrial.core.events import Event, Noted, RigFaulted, StoppedEarly, Verdict
from robotrial.core.pictures import to_png
from robotrial.core.records import Finding, PolicyRecord
from robotrial.core.spec import Image
from robotrial.core.trial import Trial
from robotrial.rollout.process import NODE_LOST
from robotrial.rollout.scoring import Attempt, Outcome
from robotrial.store import RunWriter

ATTEMPTS = 3
_LOST_NODES = 10
_FAULTS_IN_A_ROW = 5
_FIRST_TRIALS = 5
_LOOK_AHEAD = 64

StopRule = Callable[[Trial, bool | None, float | None, str | None], bool]
"""Is given each trial's success, progress and fingerprint in plan order; True stops the run."""


class _Counted(NamedTuple):
    attempt: int
    success: bool | None
    progress: float | None = None
    fingerprint: str | None = None
    policy_error: str | None = None


@dataclass
class Listeners:
    on_trial: Callable[[Trial, bool | None], None]
    stop_rule: StopRule | None = None


class Ledger:
    def __init__(
        self,
        writer: RunWriter,
        stored: pl.DataFrame,
        trials: Iterator[Trial],
        policies: Mapping[str, tuple[PolicyRecord, tuple[float, ...]]],
        listeners: Listeners,
    ) -> None:
        """`stored` is the trial table so far, in step with `trials`.

        `policies` gives each one's record, and the warm-up latencies of the checks before the run.
        """
        self.decided = False
        self._writer = writer
        self._listeners = listeners
        self._records = {name: record for name, (record, _) in policies.items()}
        self._warmups = {name: warmup for name, (_, warmup) in policies.items()}
        self._todo = self._unfinished(stored, trials)
        self._ready: list[Attempt] = []
        self._uncounted: deque[Trial] = deque()
        self._finished: dict[int, _Counted] = {}
        self._first: dict[str, list[tuple[Trial, _Counted]]] = defaultdict(list)
        self._faults: dict[int, list[bool]] = defaultdict(list)
        """For each fault of a trial, whether it was the loss of a node."""
        self._failing: set[int] = set()
        self._known_bad: set[int] = set()
        self._noted: set[Finding] = set()

    def next_attempt(self, cost: Callable[[Trial], float]) -> Attempt | None:
        """The cheapest of the next few, or the earliest while a stop may be near.

        One whose cost is infinite cannot start now.
        """
        self._ready.extend(islice(self._todo, max(_LOOK_AHEAD - len(self._ready), 0)))
        costs = {index: cost(attempt.trial) for index, attempt in enumerate(self._ready)}
        possible = [index for index, each in costs.items() if each < math.inf]
        if self.decided or not possible:
            return None
        checked = all(len(self._first[name]) == _FIRST_TRIALS for name in self._records)
        in_order = self._listeners.stop_rule or self._failing or not checked
        return self._ready.pop(possible[0] if in_order else min(possible, key=costs.__getitem__))

    def record(self, attempt: Attempt, outcome: Outcome) -> None:
        """The log comes last, so whatever it mentions is already on disk."""
        trial, rollout, verdict = attempt.trial, outcome.rollout, outcome.verdict
        if warmup := self._warmups.pop(trial.policy, None):
            rollout = rollout.model_copy(
                update={"warmup_ms": (*warmup, *(rollout.warmup_ms or ()))}
            )
        self._writer.put_steps(trial.id, outcome.steps)
        events: list[Event] = [*self._news(outcome.findings), rollout]
        if outcome.video is not None:
            events.append(self._writer.put_video(*attempt.key, outcome.video))
        self._put_first_frames(trial.policy, outcome.first_images)
        self._writer.log(*events, verdict)
        self._failing.clear()
        self._faults.pop(trial.id, None)
        error = rollout.error if not verdict.success else None
        self._settle(
            trial,
            _Counted(attempt.number, verdict.success, verdict.progress, rollout.fingerprint, error),
        )

    def record_fault(self, attempt: Attempt, error: str) -> None:
        trial = attempt.trial
        # A lost node ends all its trials at once, and may take a retry too before it is missed.
        lost, faults = NODE_LOST in error, self._faults[trial.id]
        faults.append(lost)
        gave_up = faults.count(lost) >= (_LOST_NODES if lost else ATTEMPTS)
        self._writer.log(
            RigFaulted(trial=trial.id, attempt=attempt.number, error=error, gave_up=gave_up)
        )
        # A start that broke the rig before says nothing about the rig now.
        if gave_up or not lost:
            self._failing |= {trial.id} - self._known_bad
        if len(self._failing) >= _FAULTS_IN_A_ROW:
            raise RunStopped(
                f"The rig failed on {_FAULTS_IN_A_ROW} trials in a row. The last cause: {error}\n"
                "Finished trials are kept. Once that is fixed, the same command resumes."
            )
        if gave_up:
            self._settle(trial, _Counted(attempt.number, None))
        else:
            self._ready.insert(0, Attempt(trial, attempt.number + 1))

    def _unfinished(self, stored: pl.DataFrame, trials: Iterator[Trial]) -> Iterator[Attempt]:
        rows = stored.select(
            "status",
            pl.col("attempts").fill_null(0),
            *("success", "progress", "fingerprint"),
            pl.when(failure="policy_error").then("error"),
        ).iter_rows()
        for trial, (status, *facts) in zip(trials, rows, strict=True):
            if status == "skipped":
                return
            self._uncounted.append(trial)
            if status == "scored":
                self._finished[trial.id] = _Counted(*facts)
                self._count()
                continue
            if status == "unscored":
                self._known_bad.add(trial.id)
            yield Attempt(trial, facts[0] + 1)

    def _settle(self, trial: Trial, counted: _Counted) -> None:
        self._finished[trial.id] = counted
        self._listeners.on_trial(trial, counted.success)
        self._count()

    def _count(self) -> None:
        """In plan order. In finish order the quick successes would come first."""
        stop_rule = self._listeners.stop_rule
        while not self.decided and self._uncounted and self._uncounted[0].id in self._finished:
            trial = self._uncounted.popleft()
            counted = self._finished.pop(trial.id)
            self._check_first_trials(trial, counted)
            if stop_rule and stop_rule(
                trial, counted.success, counted.progress, counted.fingerprint
            ):
                self._writer.log(StoppedEarly(trial=trial.id))
                self.decided = True

    def _check_first_trials(self, trial: Trial, counted: _Counted) -> None:
        first = self._first[trial.policy]
        if len(first) == _FIRST_TRIALS:
            return
        first.append((trial, counted))
        if len(first) < _FIRST_TRIALS or not all(each.policy_error for _, each in first):
            return
        # A broken set-up is no result: once it is mended, these must not count as failures.
        later = [(each, self._finished.get(each.id)) for each in self._uncounted]
        note = "withdrawn, as the policy's first trials all ended in errors"
        self._writer.log(
            *(
                Verdict(trial=each.id, attempt=result.attempt, success=None, note=note)
                for each, result in (*first, *later)
                if result and result.policy_error and each.policy == trial.policy
            )
        )
        raise RunStopped(
            f"The first {_FIRST_TRIALS} trials of {trial.policy!r} all ended in an error, "
            f"so the run stopped and they do not count. The last one: {counted.policy_error}"
        )

    def _news(self, findings: tuple[Finding, ...]) -> list[Noted]:
        new = [finding for finding in findings if finding not in self._noted]
        self._noted.update(new)
        return [Noted(finding=finding) for finding in new]

    def _put_first_frames(self, policy: str, images: Mapping[str, Image]) -> None:
        for camera, image in images.items():
            file = self._records[policy].first_frames.get(camera)
            if file and not (self._writer.folder / file).exists():
                self._writer.put(file, to_png(image))
