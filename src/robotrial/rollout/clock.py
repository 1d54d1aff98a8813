"""Time, as the loop sees it."""

from __future__ import annotations

import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Protocol

from robotrial.core.errors import PolicyFault
from robotrial.core.trial import Delay
from robotrial.rollout.chunks import HardwareQueue
from robotrial.rollout.session import Call

_MOST_BUSY, _BUSY_SECONDS = 0.5, 0.2
"""A share of CPU time, judged over several ticks so that one slow frame does not decide."""


class Clock(Protocol):
    """Decides when an answer counts as there, and paces the steps."""

    def time(self, step: int) -> float:
        """Seconds since the reset."""

    def has_arrived(self, call: Call, step: int) -> bool: ...

    def tick(self) -> None:
        """A step is done. A real clock waits for the next here."""


def delay_steps(milliseconds: float, control_hz: float) -> int:
    """An answer is first usable at the next whole step."""
    return math.ceil(round(milliseconds * control_hz / 1000, 9))


@dataclass(frozen=True)
class SimulatedClock:
    """The world waits for the policy, and is then charged the condition's delay."""

    control_hz: float | None
    delay: Delay | None
    warm_latency_ms: float
    """What a warm-up call is charged under measured delay, in place of its own time."""
    tick: Callable[[], None]

    def time(self, step: int) -> float:
        return step / self.control_hz if self.control_hz else math.nan

    def has_arrived(self, call: Call, step: int) -> bool:
        if self.delay is None:
            return True
        assert self.control_hz, "a delay is refused before the run where the rate is unknown"
        milliseconds = self.delay.milliseconds
        if milliseconds is None:
            answer = call.answer
            measured = answer.latency_ms + answer.transit_ms
            milliseconds = self.warm_latency_ms if answer.warmup else measured
        return step >= call.step + delay_steps(milliseconds, self.control_hz)


class _Priority:
    """The lowest real-time priority, for the calling thread. What it starts stays ordinary."""

    def __init__(self) -> None:
        assert sys.platform == "linux"
        self._ordinary = os.sched_getscheduler(0), os.sched_getparam(0)
        self._since, self._raised = (time.thread_time(), time.perf_counter()), False

    def review(self) -> None:
        """Keep it only while the core is mostly left to others, such as the stop key's thread."""
        now = time.thread_time(), time.perf_counter()
        worked, passed = now[0] - self._since[0], now[1] - self._since[1]
        if passed >= _BUSY_SECONDS:
            self._since = now
            self.set(worked <= _MOST_BUSY * passed)

    def set(self, raised: bool) -> None:
        assert sys.platform == "linux"
        if raised != self._raised:
            policy, level = (os.SCHED_FIFO, os.sched_param(1)) if raised else self._ordinary
            with suppress(OSError):  # not every user may; and only root may take the flag off
                os.sched_setscheduler(0, policy | os.SCHED_RESET_ON_FORK, level)
            self._raised = raised


class Timer:
    """The wall clock, in one place so that another can stand in for it."""

    _priority: _Priority | None = None

    def now(self) -> float:
        return time.perf_counter()

    def sleep(self, seconds: float, wake: threading.Event) -> None:
        wake.wait(seconds)
        if self._priority:
            self._priority.review()

    @contextmanager
    def punctual(self) -> Iterator[None]:
        """Let this thread wake before any ordinary one, where Linux allows the user that."""
        if sys.platform == "linux":
            self._priority = _Priority()
            self._priority.set(True)
        try:
            yield
        finally:
            if self._priority:
                self._priority.set(False)
            self._priority = None


class Metronome:
    """Beats at a fixed rate. After an overrun it starts afresh, and never rushes to catch up."""

    def __init__(self, hz: float, timer: Timer, halt: threading.Event) -> None:
        self.period = 1 / hz
        self._timer, self._halt = timer, halt
        self._began = self._due = timer.now()

    def elapsed(self) -> float:
        return self._timer.now() - self._began

    def restart(self) -> None:
        """Make this moment a beat."""
        self._due = self._timer.now()

    def tick(self) -> None:
        """Wait for the next beat, or for the halt."""
        now = self._timer.now()
        self._due = max(self._due + self.period, now)
        self._timer.sleep(self._due - now, self._halt)


@dataclass
class RealClock:
    """The world does not wait: an answer has arrived when it has."""

    metronome: Metronome
    queue: HardwareQueue
    answered: Callable[[float], bool]
    """Whether the answer is there, after waiting at most so many seconds."""
    patience: tuple[float, float]
    """Seconds that the robot may hold for the trial's first answer, and for a later one."""
    chores: Callable[[], None]
    """Done after each action, in the time that is left until the next."""
    _quick: bool = True
    _fed_at: float = 0.0

    def time(self, step: int) -> float:
        if step == 0:  # the beat runs from the first action, however long that was waited for
            self.metronome.restart()
        return self.metronome.elapsed()

    def has_arrived(self, call: Call, step: int) -> bool:
        now, grace = self.metronome.elapsed(), self.metronome.period / 2
        asked_now, dry = step == call.step, self.queue.dry
        if asked_now or not dry:
            self._fed_at = now
        # A policy that answers within the tick need not cost the robot a step of holding.
        if self.answered(grace if asked_now and dry and self._quick else 0.0):
            self._quick = call.answer.latency_ms + call.answer.transit_ms < 1000 * grace
            return True
        patience = self.patience[call.index > 0]
        if now - self._fed_at > patience:
            raise PolicyFault(f"The policy left the robot without an action for {patience:g} s.")
        return False

    def tick(self) -> None:
        self.chores()
        self.metronome.tick()
