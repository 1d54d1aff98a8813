"""Time, as the loop sees it."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from robotrial.core.trial import Delay
from robotrial.rollout.session import Call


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
