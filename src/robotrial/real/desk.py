"""The operator's desk: takes requests on any thread, and moves the robot on one."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Literal

from robotrial.core.environment import Incident
from robotrial.core.errors import InputError
from robotrial.core.events import Began, Marked
from robotrial.core.spec import Image
from robotrial.core.trial import NOMINAL, Trial
from robotrial.real.controls import Controls, DeviceFault, Driver
from robotrial.real.logbook import Logbook
from robotrial.real.pictures import jpeg
from robotrial.rollout.clock import Timer
from robotrial.rollout.scoring import Attempt

Work = Literal["resetting", "running", "reconnecting"]

_LOOK_SECONDS = 0.1
_DOUBLE_PRESS_SECONDS = 0.5


class Desk:
    """Every request names the attempt that its page shows, so a stale page can do no harm."""

    def __init__(
        self, logbook: Logbook, driver: Driver | None, timer: Timer, lost_after: float
    ) -> None:
        """Without a driver, it can score, correct and unblind, but run nothing."""
        self.logbook, self.driver = logbook, driver
        self.lock = threading.RLock()
        self.work: Work | None = None
        self.controls: Controls | None = None
        self.frames: Sequence[Image] = ()
        self.problem: str | None = None
        """A device's fault. Nothing is tried again until the operator reconnects."""
        self.reset_for: tuple[int, int] | None = None
        self.scene_instruction = ""
        self.closing = False
        self._timer, self._lost_after = timer, lost_after
        self._job: Callable[[], None] | None = None
        self._wake = threading.Event()
        self._stops = 0

    def serve(self) -> None:
        """On the robot's thread, until `close`."""
        while not self.closing:
            self.turn()
            self._wake.wait(_LOOK_SECONDS)
            self._wake.clear()

    def turn(self) -> None:
        """Do what the operator has asked for, if anything, and look through the cameras."""
        with self.lock:
            job, self._job = self._job, None
        try:
            with self._noting_faults():
                if job:
                    job()
                if self.driver and not self.problem:
                    self._show(self.driver.look())
        finally:
            if job:
                with self.lock:
                    self.work = self.controls = None

    def stop(self) -> None:
        """From any page, at any time. It takes no lock, so it never waits for the disk."""
        self._stops += 1  # first, so that a motion that is just beginning sees one or the other
        if controls := self.controls:
            controls.stop("operator")

    def close(self) -> None:
        """Safe in a signal handler, since it takes no lock. The robot holds at its next tick."""
        self.closing = True
        if controls := self.controls:
            controls.cause = controls.cause or "shutdown"

    def hear(self, page: str) -> None:
        if controls := self.controls:
            controls.hear(page)

    def checklist(self, trial: Trial) -> list[str]:
        brief, setup = self.logbook.briefs[trial.task], self.logbook.setup
        steps = list(brief.starts[trial.start.index :][:1])
        if trial.condition == NOMINAL and setup.conditions:
            axes = dict.fromkeys(each.axis for each in setup.conditions)
            steps.append(f"Leave as usual: {', '.join(axes)}")
        for each in setup.conditions:
            if each.name == trial.condition.name:
                steps.append(each.set_up or f"Set up: {each.name}")
        return [*steps, *brief.checklist]

    def reset(self, key: tuple[int, int], page: str) -> None:
        stops = self._stops
        with self.lock:
            if self.work == "resetting":
                return
            attempt, driver = self._next(key)
            if not driver.resets:
                raise InputError("In manual mode, a person resets the robot.")
            controls = self._begin("resetting", page, stops)
            self.reset_for = None
            self._submit(partial(self._reset, driver, attempt, controls))

    def start(self, began: Began, page: str, ticked: int) -> None:
        stops = self._stops
        with self.lock:
            key = began.trial, began.attempt
            if key in self.logbook.book.takes:
                return
            attempt, driver = self._next(key)
            if driver.resets and self.reset_for != key:
                raise InputError("Reset the robot first.")
            if ticked != len(self.checklist(attempt.trial)):
                raise InputError("Tick off the checklist first.")
            if self.frames:
                self.logbook.keep_reference(attempt.trial, jpeg(self.frames))
            controls = self._begin("running", page, stops)
            try:
                self.logbook.log(began)
            except BaseException:
                self.work = self.controls = None
                raise
            self.reset_for = None
            self._submit(partial(self._play, driver, attempt, controls))

    def mark(self, mark: Marked) -> None:
        """One that arrives just after the end still counts. Its `seconds` are set here."""
        with self.lock:
            take = self.logbook.awaiting()
            if take is None or take.key != (mark.trial, mark.attempt):
                raise InputError("That attempt is over. Correct its score instead.")
            stages = self.logbook.briefs[self.logbook.trials[mark.trial].task].stages
            if (mark.kind == "stage") != (mark.stage in range(1, len(stages) + 1)):
                raise InputError("The task has no such stage.")
            controls = self.controls if self.work == "running" else None
            now = controls.elapsed() if controls else (take.ended and take.ended.seconds) or 0.0
            alike = (m for m in take.marks if (m.kind, m.stage) == (mark.kind, mark.stage))
            if any(abs(now - earlier.seconds) < _DOUBLE_PRESS_SECONDS for earlier in alike):
                return
            if controls:
                detail = stages[mark.stage - 1] if mark.stage else "operator"
                controls.incidents.append(Incident(mark.kind, detail))
            self.logbook.log(mark.model_copy(update={"seconds": round(now, 3)}))

    def reconnect(self) -> None:
        with self.lock:
            if self.driver and self.problem and not self.work:
                self.work = "reconnecting"
                self._submit(partial(self._reconnect, self.driver))

    @contextmanager
    def idle(self) -> Iterator[Logbook]:
        """The logbook, for a change that could alter which trial is next."""
        with self.lock:
            if self.work in ("running", "resetting"):
                raise InputError("Wait until the robot has stopped.")
            yield self.logbook

    def _next(self, key: tuple[int, int]) -> tuple[Attempt, Driver]:
        attempt = self.logbook.upcoming()
        if self.driver is None:
            raise InputError("No robot is connected. Start the console from the study's file.")
        if self.work or self.closing or self.logbook.awaiting():
            raise InputError("Finish the current trial first.")
        if attempt is None or attempt.key != key:
            raise InputError("That is no longer the next trial.")
        if self.problem:
            raise InputError(f"Reconnect first. {self.problem}")
        return attempt, self.driver

    def _begin(self, work: Work, page: str, stops: int) -> Controls:
        """`stops` is as the request found it, before it waited for the lock or the disk."""
        self.work, self.controls = work, Controls(page, self._timer, self._lost_after)
        if self._stops != stops:
            self.work = self.controls = None
            raise InputError("Stopped before anything moved.")
        if self.closing:
            self.controls.stop("shutdown")
        return self.controls

    def _submit(self, job: Callable[[], None]) -> None:
        self._job = job
        self._wake.set()

    def _reset(self, driver: Driver, attempt: Attempt, controls: Controls) -> None:
        self.scene_instruction = driver.reset(attempt.trial, controls, self._show)
        self.reset_for = None if controls.cause else attempt.key

    def _play(self, driver: Driver, attempt: Attempt, controls: Controls) -> None:
        brief = self.logbook.briefs[attempt.trial.task]
        brief = replace(brief, instruction=brief.instruction or self.scene_instruction)
        played = driver.play(attempt, brief, controls, self._show)
        played.ended = played.ended.model_copy(update={"instruction": brief.instruction or None})
        with self.lock:
            self.logbook.keep(played)

    def _reconnect(self, driver: Driver) -> None:
        self.reset_for = None
        driver.reconnect()
        self.problem = None

    def _show(self, frames: Sequence[Image]) -> None:
        self.frames = frames

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except DeviceFault as fault:
            self.problem, self.frames, self.reset_for = str(fault), (), None
