"""One loaded copy of a policy. All resetting, seeding, timing and blame happens here."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any

from robotrial.core.errors import PolicyFault, RigFault, RobotrialError
from robotrial.core.inference import Answer, Request
from robotrial.core.policy import Prediction
from robotrial.core.randomness import seed_globals
from robotrial.core.user_code import explain
from robotrial.policies.imagining import Given, Imaginer, call_seed, to_chunk
from robotrial.policies.members import method, read_traits, reset_of

WARMUP_CALLS = 2
"""Compilers trace on the first call, and some optimise on the second."""


class Model:
    """Wraps any object that has `act`, or any callable."""

    def __init__(self, policy: Any, *, stateless: bool | None = None) -> None:
        self.traits = read_traits(policy, stateless)
        self.weights: list[Path] = []
        """Files of weights that the policy was seen to open."""
        self._adopt(policy)

    def _adopt(self, policy: Any) -> None:
        self.policy = policy
        self._act = method(policy, "act") or policy
        self._reset = reset_of(policy)
        self._trial: Hashable | None = None
        self._calls = 0
        self._batch_sizes: set[int] = set()

    def reload(self, load: Callable[[], Model]) -> None:
        """Swap the policy for a new copy. The old one goes first, as two may not fit."""
        self._adopt(None)
        self._adopt(load().policy)

    @property
    def resets(self) -> bool:
        return self._reset is not None

    @property
    def warming_up(self) -> bool:
        """Whether the next call may still compile."""
        return self._calls < WARMUP_CALLS

    def answer(self, requests: Sequence[Request]) -> list[Answer]:
        """Answer requests that `Turns` let through together. Faults are returned, not raised."""
        if len(requests) > 1 and any(request.treatment for request in requests):
            return [self.answer([request])[0] for request in requests]  # `predict` has no batches
        warmup = self.warming_up or len(requests) not in self._batch_sizes
        self._calls += 1
        self._batch_sizes.add(len(requests))
        try:
            self._prepare(requests)
            if requests[0].treatment is not None:
                return [self._treated(requests[0], warmup)]
            begin = perf_counter()
            outputs = self._call(requests)
            chunks = [to_chunk(output) for output in outputs]  # waits for the device
            elapsed = (perf_counter() - begin) * 1000
        except (Exception, SystemExit) as error:
            if len(requests) > 1:  # one trial's fault must not fail the others of its batch
                return [self.answer([request])[0] for request in requests]
            return [Answer(blame(error))]
        transits = [_transit_ms(output) for output in outputs]
        return [
            Answer(chunk, elapsed - transit, transit, warmup)
            for chunk, transit in zip(chunks, transits, strict=True)
        ]

    def forbid_sharing(self) -> None:
        """It turned out to have state, whatever it declared."""
        self.traits = replace(self.traits, stateless=False, batches=False)

    def end_trial(self) -> None:
        """Lets a server with state go on to another client's trial."""
        if self.traits.remote and hasattr(self.policy, "release"):
            self.policy.release()

    def close(self) -> None:
        if close := method(self.policy, "close"):
            close()

    def _prepare(self, requests: Sequence[Request]) -> None:
        first = requests[0]
        if (first.trial, first.rehearsal) != self._trial:
            seed_globals(first.seed)
            if self._reset:
                self._reset(first.seed)
            self._trial = first.trial, first.rehearsal
        if self.traits.stateless:
            # Calls of different trials interleave, so each needs a stream of its own.
            seed_globals(first.seed + 1_000_003 * first.observation.step)
        for observation, executed in first.seen:
            self.policy.observe(observation, executed)

    def _treated(self, request: Request, warmup: bool) -> Answer:
        """An injection is charged the time of the model's own call, which it stands in for."""
        assert request.treatment is not None
        imaginer, begin = Imaginer(self.policy, self.traits), perf_counter()
        observation, treatment = request.observation, request.treatment
        seed = call_seed(request.seed, observation.step)
        first: Given = "skip" if treatment.future == "action-only" else "own"
        given = imaginer.predict(observation, seed, first, treatment.sampling)
        elapsed, transit = imaginer.latency_ms, _transit_ms(given)
        offsets = given.future.offsets if given.future else ()
        if given.future and treatment.future not in (None, "action-only"):
            future = imaginer.treated(given.future, treatment, seed)
            given = imaginer.predict(observation, seed, future, treatment.sampling)
        aside = (perf_counter() - begin) * 1000 - elapsed
        return Answer(given.actions, elapsed - transit, transit, warmup, aside, offsets)

    def _call(self, requests: Sequence[Request]) -> Sequence[Any]:
        if len(requests) == 1:
            return [self._act(requests[0].observation)]
        outputs: Sequence[Any] = self.policy.act_batch([each.observation for each in requests])
        if len(outputs) != len(requests):
            raise PolicyFault(f"act_batch gave {len(outputs)} answers to {len(requests)} inputs.")
        return outputs


def _transit_ms(output: Any) -> float:
    return output.cost.get("transit_ms", 0.0) if isinstance(output, Prediction) else 0.0


def blame(error: BaseException) -> RobotrialError:
    """A lost server or a full memory says nothing about the policy; anything else is its fault."""
    if isinstance(error, RobotrialError):
        return error
    kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
    lost = any(word in kinds for word in ("Connection", "ConnectError", "Timeout", "URLError"))
    full = "MemoryError" in kinds or "out of memory" in str(error).lower()
    return (RigFault if lost or full else PolicyFault)(explain(error))
