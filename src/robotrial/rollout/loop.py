"""The one rollout loop. It knows no simulator, and no kind of policy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from robotrial.core.environment import Environment
from robotrial.core.spec import Array
from robotrial.rollout.chunks import ActionQueue
from robotrial.rollout.clock import Clock
from robotrial.rollout.senses import Senses
from robotrial.rollout.session import Call, Session
from robotrial.rollout.trace import Trace
from robotrial.transforms import Mapping


@dataclass
class Episode:
    """One attempt at one trial, from just after its reset. Nothing here outlives the attempt."""

    env: Environment
    senses: Senses
    session: Session
    queue: ActionQueue
    mapping: Mapping
    clock: Clock
    trace: Trace
    pending: Call | None = None
    hold: Callable[[Array, Array | None], Array] | None = None
    """In place of the spec's `hold_action`."""

    def run(self, max_steps: int, stop_at_success: bool) -> None:
        """Fill the trace. Faults are raised, and what was recorded until then stays."""
        executed: Array | None = None
        for step in range(max_steps):
            state = self.senses.look(step, executed)
            self._collect(step)
            if self.pending is None and self.queue.steps_until_due <= 0:
                self.pending = self.session.ask(*self.senses.observe(), state)
                self._collect(step)
            elif self.pending or self.queue.steps_until_due < self.senses.history:
                self.senses.remember()

            planned = self.queue.pop(waiting=self.pending is not None)
            if planned is None:
                action = (self.hold or self.env.spec.hold_action)(state, executed)
            else:
                action = self.mapping.action(planned.action, state, planned.call.state)
            self.trace.add_action(self.clock.time(step), state, planned, action)
            result = self.env.step(action.copy())
            executed = self.trace.add_result(result)
            self.clock.tick()
            if result.done or (stop_at_success and result.success):
                break

    def _collect(self, step: int) -> None:
        call = self.pending
        if call is not None and self.clock.has_arrived(call, step):
            self.pending = None
            self.queue.add(call, waited=step - call.step)
            self.trace.add_call(call, step)
