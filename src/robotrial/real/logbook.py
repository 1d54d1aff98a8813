"""The rules of the record: what may be written when. Each refusal says why, and writes nothing."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from robotrial.analysis import StopMonitor
from robotrial.core import events
from robotrial.core.errors import InputError, RunStopped
from robotrial.core.events import Event, Take
from robotrial.core.evidence import Evidence
from robotrial.core.real import RealSetup
from robotrial.core.seeds import digest
from robotrial.core.trial import Trial
from robotrial.real.controls import Played
from robotrial.real.design import briefs_of
from robotrial.rollout.plan import trials_of
from robotrial.rollout.scoring import Attempt
from robotrial.store import RunWriter, paths, read_evidence, read_manifest, read_plan, sealed
from robotrial.store.book import read_book
from robotrial.store.console import console_trials

_LETTERS = "ACDEFHJKLMNPRTUVWXY34679"
"""None of them can be taken for another."""


def timestamp() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


class Logbook:
    """One study's folder, open for writing. It is not safe for two threads at once."""

    def __init__(self, writer: RunWriter) -> None:
        self._writer, self.folder = writer, writer.folder
        self.manifest = read_manifest(self.folder)
        self.setup = RealSetup.model_validate(self.manifest.study["real"])
        self.briefs = briefs_of(self.setup)
        self.book = read_book(self.folder)
        plan = read_plan(self.folder)
        self._plan = sealed.sealed_plan(self.folder) if sealed.is_blind(plan) else plan
        self.trials = list(trials_of(self._plan, self.manifest.conditions))
        if self.book.unblinded and sealed.is_blind(plan):  # it was cut short
            self._open_envelopes(self.book.unblinded)
        for take in self.book.takes.values():
            if take.ended is None:
                self.log(events.Ended(trial=take.key[0], attempt=take.key[1], cause="killed"))
        self._check_stopping()

    @property
    def blind(self) -> bool:
        return self.book.unblinded is None

    def log(self, *new: Event) -> None:
        self._writer.log(*new)
        for event in new:
            self.book.add(event)

    def code(self, key: tuple[int, int]) -> str:
        """What people call an attempt. The policy plays no part in it."""
        number = int(digest(self.manifest.provenance.created, *key), 16)
        size = len(_LETTERS)
        return "".join(_LETTERS[number // size**place % size] for place in range(4))

    def counted(self) -> list[Trial]:
        """The trials that the study still means to count."""
        stop = self.book.stopped_at
        return self.trials if stop is None else self.trials[: stop + 1]

    def awaiting(self) -> Take | None:
        """The attempt that has begun, and is neither scored nor voided."""
        last = next(reversed(self.book.takes.values()), None)
        return last if last and not (last.scores or last.voided) and self.blind else None

    def upcoming(self) -> Attempt | None:
        """The first trial without an outcome. A voided one comes round again."""
        for trial in self.counted() if self.blind else ():
            take = self.book.latest.get(trial.id)
            if take is None or take.success is None:
                return Attempt(trial, take.began.attempt + 1 if take else 1)
        return None

    def take(self, key: tuple[int, int]) -> Take:
        if key not in self.book.takes:
            raise InputError("That attempt has not been started.")
        return self.book.takes[key]

    def reference(self, trial: Trial) -> Path | None:
        """The first picture of this start, under this condition if there is one."""
        start = trial.task, trial.start
        same = [each for each in self.trials if (each.task, each.start) == start]
        same.sort(key=lambda each: each.condition != trial.condition)
        files = (self.folder / paths.reference_file(each.id) for each in same)
        return next(filter(Path.is_file, files), None)

    def keep_reference(self, trial: Trial, picture: bytes) -> None:
        known = self.reference(trial)
        if known is None or self.trials[int(known.stem)].condition != trial.condition:
            self._writer.put(paths.reference_file(trial.id), picture)

    def keep(self, played: Played) -> None:
        """The log comes last, so whatever it mentions is already on disk."""
        key = trial, attempt = played.ended.trial, played.ended.attempt
        sealed.seal_take(self._writer, key, played.sealed, played.steps, played.output)
        new: list[Event] = [
            events.Marked.model_validate(
                {"trial": trial, "attempt": attempt, "at": timestamp(), "by": "the robot"}
                | {"kind": kind, "seconds": seconds}
            )
            for kind, seconds in played.sensed
        ]
        if played.video is not None:
            name = paths.take_file("videos", *key, ".mp4")
            self._writer.put(name, played.video)
            new.append(events.Filmed(trial=trial, attempt=attempt, video=name))
        self.log(*new, played.ended)

    def score(self, score: events.Scored) -> None:
        take = self._finished(score)
        stages = self.briefs[self.trials[score.trial].task].stages
        first = not take.scores
        for broken, message in (
            (not first and not score.reason, "It is scored already. A correction needs a reason."),
            (first and not self.blind, "The study has been unblinded, so it takes no new outcome."),
            (score.completed and take.faulted, "A policy's own fault is a failure."),
            (
                first and score.interventions < take.count("intervention"),
                "An intervention was marked. If that was a slip, save and then correct it.",
            ),
            ((score.stage or 0) > len(stages), "The task has no such stage."),
            (score.failure not in (None, *self.setup.failures), "That is no failure class here."),
        ):
            if broken:
                raise InputError(message)
        self.log(score)
        self._check_stopping()

    def void(self, void: events.Voided) -> None:
        self._finished(void)
        if not self.blind:
            raise InputError("The study has been unblinded, so no trial can be run again.")
        self.log(void)
        self._check_stopping()

    def review(self, review: events.Reviewed) -> None:
        if not self.blind:
            raise InputError("The study has been unblinded, so it can no longer be scored blind.")
        if self.take((review.trial, review.attempt)) not in self.to_review(review.by):
            raise InputError("That video is scored already, or is not for you to score.")
        self.log(review)

    def to_review(self, scorer: str) -> list[Take]:
        """In an order that hides which belong together. Nobody checks their own verdict."""
        takes = [
            take
            for take in self.book.takes.values()
            if self.blind and take.video and take.success is not None
            if scorer.casefold() not in _judges(take)
        ]
        return sorted(takes, key=lambda take: self.code(take.key))

    def unblind(self, by: str, reason: str | None) -> None:
        if not self.blind:
            return
        if self.upcoming() and not reason:
            raise InputError(
                "The study is unfinished, and unblinding ends it for good. Give a reason."
            )
        self._open_envelopes(events.Unblinded(at=timestamp(), by=by, reason=reason))

    def write_table(self) -> None:
        with suppress(RunStopped):  # on a full disk, the log already holds everything
            self._writer.put_table(paths.TRIALS, read_evidence(self.folder).trials)

    def _open_envelopes(self, event: events.Unblinded) -> None:
        sealed.unblind(self._writer, event)
        self.book = read_book(self.folder)
        self.write_table()

    def _finished(self, entry: events.Entry) -> Take:
        take = self.take((entry.trial, entry.attempt))
        if take.ended is None or take.voided:
            raise InputError("That attempt was voided." if take.voided else "It is still running.")
        return take

    def _check_stopping(self) -> None:
        """From the first trial again, since a correction can make or undo a decision."""
        manifest = self.manifest
        if manifest.stopping is None:
            return
        table = console_trials(self._plan, replace(self.book, stopped_at=None), manifest)
        monitor = StopMonitor.replay(Evidence("", table, manifest.policies), manifest.stopping)
        duels, stop = monitor.duels.values(), None
        if all(duel.verdict != "undecided" for duel in duels):
            stop = max(duel.pairs for duel in duels) * len(manifest.policies) - 1
        if stop != self.book.stopped_at:
            self.log(events.StopWithdrawn() if stop is None else events.StoppedEarly(trial=stop))


def _judges(take: Take) -> set[str]:
    entries = (*take.scores, *(review for review, _ in take.reviews))
    return {entry.by.casefold() for entry in entries}
