"""The recording of one attempt, step by step."""

from __future__ import annotations

import math

import numpy as np

from robotrial.core.environment import Step
from robotrial.core.errors import InputError
from robotrial.core.spec import Array
from robotrial.core.steps import Calls, Steps
from robotrial.rollout.chunks import Planned
from robotrial.rollout.session import Call

NEVER_ARRIVED = -1


class Trace:
    """Collects rows cheaply while the loop runs, and makes arrays of them afterwards."""

    def __init__(self, policy_action_size: int) -> None:
        self.done = False
        """Whether the environment ended the episode."""
        self._no_proposal = np.full(policy_action_size, np.nan)
        self._actions: list[tuple[float, Array, Array, Array, int]] = []
        self._results: list[tuple[Array, bool | None, float | None, float | None]] = []
        self._incidents: list[tuple[int, str, str]] = []
        self._calls: list[tuple[Call, int]] = []

    def add_call(self, call: Call, arrived: int) -> None:
        self._calls.append((call, arrived))

    def add_action(self, time: float, state: Array, planned: Planned | None, mapped: Array) -> None:
        if planned is None:
            self._actions.append((time, state, self._no_proposal, mapped, -1))
        else:
            self._actions.append((time, state, planned.action, mapped, planned.call.index))

    def add_result(self, result: Step) -> Array:
        """Returns the executed action."""
        if not isinstance(result, Step):
            kind = type(result).__name__
            raise InputError(f"The environment's step() gave a {kind}, not a robotrial.Step.")
        for incident in result.incidents:
            self._incidents.append((len(self._results), incident.kind, incident.detail))
        executed = np.array(result.executed, dtype=np.float64, ndmin=1)
        success = None if result.success is None else bool(result.success)
        self._results.append((executed, success, result.progress, result.reward))
        self.done = bool(result.done)
        return executed

    def steps(self) -> Steps | None:
        """None if no action was ever chosen."""
        if not self._actions:
            return None
        time, state, proposed, mapped, call = map(np.array, zip(*self._actions, strict=True))
        # An action that blew up the physics is kept, with nothing to show for it.
        unanswered = (np.full(mapped.shape[1], math.nan), None, None, None)
        results = self._results + [unanswered] * (len(time) - len(self._results))
        executed, success, progress, reward = (
            np.array(column, dtype=np.float64) for column in zip(*results, strict=True)
        )
        return Steps(
            *(time, state, proposed, mapped, executed, call, success, progress, reward),
            incidents=tuple(self._incidents),
            calls=self._call_arrays(len(time)),
        )

    def _call_arrays(self, steps: int) -> Calls:
        kept = [(call, arrived) for call, arrived in self._calls if call.step < steps]
        answers = [call.answer for call, _ in kept]
        chunks = [call.actions() for call, _ in kept]
        return Calls(
            observed_step=np.array([call.step for call, _ in kept], dtype=np.int64),
            arrived_step=np.array([arrived for _, arrived in kept], dtype=np.int64),
            latency_ms=np.array([answer.latency_ms for answer in answers], dtype=np.float64),
            transit_ms=np.array([answer.transit_ms for answer in answers], dtype=np.float64),
            warmup=np.array([answer.warmup for answer in answers], dtype=bool),
            chunk_steps=np.array([len(chunk) for chunk in chunks], dtype=np.int64),
            chunks=np.concatenate(chunks or [np.empty((0, len(self._no_proposal)))]),
        )
