"""One trial's line to its policy: ask now, collect later, wherever the model is."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from robotrial.core.errors import PolicyFault, RobotrialError
from robotrial.core.inference import Answer, Request
from robotrial.core.policy import Observation
from robotrial.core.spec import Array

Submit = Callable[[Request], Callable[[], Answer]]
"""Sends a request off, and returns a function that waits for its answer."""


def shape_problem(chunk: Array, size: int) -> str | None:
    """Why this is neither an action of `size` numbers nor a chunk of them."""
    if chunk.ndim == 2 and chunk.shape[1] == size and len(chunk):
        return None
    shape = chunk.shape[1:] if chunk.ndim == 2 and len(chunk) == 1 else chunk.shape
    return f"The action has shape {shape}, where ({size},) or (steps, {size}) is needed."


@dataclass(slots=True)
class Call:
    """A question that has been put to the policy."""

    index: int
    step: int
    state: Array
    """The environment's own state when the policy was asked."""
    _action_size: int
    _wait: Callable[[], Answer]
    _answer: Answer | None = None

    @property
    def answer(self) -> Answer:
        """Waits for it, if need be."""
        if self._answer is None:
            self._answer = self._wait()
        return self._answer

    def actions(self) -> Array:
        """The whole chunk, or the fault, raised."""
        actions = self.answer.actions
        if isinstance(actions, RobotrialError):
            raise actions
        if problem := shape_problem(actions, self._action_size):
            raise PolicyFault(problem)
        return actions


@dataclass
class Session:
    """Every request carries the trial's key and seed, so its state cannot reach another trial."""

    submit: Submit
    trial: Hashable
    seed: int
    action_size: int
    _calls: int = 0

    def ask(
        self,
        observation: Observation,
        seen: tuple[tuple[Observation, Array | None], ...],
        state: Array,
    ) -> Call:
        step = observation.step
        wait = self.submit(Request(self.trial, self.seed, observation, seen))
        self._calls += 1
        return Call(self._calls - 1, step, state, self.action_size, wait)
