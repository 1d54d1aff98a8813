"""What passes between the console and the thread that moves the robot. Nothing here blocks."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from robotrial.core.environment import Incident
from robotrial.core.errors import RigFault
from robotrial.core.events import Cause, Ended, Event
from robotrial.core.spec import Image
from robotrial.core.steps import Steps
from robotrial.core.trial import Trial
from robotrial.real.design import Brief
from robotrial.rollout.clock import Timer
from robotrial.rollout.scoring import Attempt


class DeviceFault(RigFault):
    """The arm or a camera failed. Its message says nothing of the policy, so it may be shown."""

    cause: Cause = "rig_fault"


class StaleObservation(DeviceFault):
    cause = "stale_observation"


class Controls:
    """One motion: a reset or an attempt. It belongs to the page that asked for it."""

    def __init__(self, page: str, timer: Timer, lost_after: float) -> None:
        self.page = page
        self.halt = threading.Event()
        self.cause: Cause | None = None
        self.incidents: deque[Incident] = deque()
        self._timer, self._lost_after = timer, lost_after
        self._began = self._heard = timer.now()

    def stop(self, cause: Cause) -> None:
        """The first cause stands."""
        self.cause = self.cause or cause
        self.halt.set()

    def hear(self, page: str) -> None:
        if page == self.page:
            self._heard = self._timer.now()

    def must_hold(self) -> bool:
        if self._timer.now() - self._heard > self._lost_after:
            self.stop("console_lost")
        return self.cause is not None

    def elapsed(self) -> float:
        return self._timer.now() - self._began


@dataclass
class Played:
    """All that an attempt leaves. Only `ended`, `video` and `sensed` may be seen while blind."""

    ended: Ended
    video: bytes | None
    sealed: list[Event]
    output: bytes
    steps: Steps | None = None
    sensed: list[tuple[str, float]] = field(default_factory=list)
    """The collisions and interventions that the environment itself reported, and when."""


Show = Callable[[Sequence[Image]], None]
"""Hands the cameras' frames to the console."""


class Driver(Protocol):
    """A way to run attempts. One thread makes all calls, each because the operator asked."""

    resets: bool
    """Whether there is a robot to reset before each attempt."""

    def look(self) -> Sequence[Image]:
        """Moves nothing. Like `reset` and `reconnect`, it may raise `DeviceFault`."""

    def reset(self, trial: Trial, controls: Controls, show: Show) -> str:
        """Returns the scene's own instruction, if it has one."""

    def play(self, attempt: Attempt, brief: Brief, controls: Controls, show: Show) -> Played:
        """A fault is part of the result."""

    def reconnect(self) -> None: ...

    def close(self) -> None: ...
