"""Keeps what a policy remembers of one trial out of the next, where its own reset does not."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from time import perf_counter

import numpy as np

from robotrial.core.errors import InputError, RobotrialError
from robotrial.core.inference import Answer, Request
from robotrial.core.spec import Array

Answerer = Callable[[Sequence[Request]], list[Answer]]

ADD_RESET = "Give it a `reset(seed)` that clears its state and seeds its randomness."
# Wide enough for a GPU's reordered sums, and far below a mix-up between trials.
_TOLERANCE = 5e-3
# Wider still, since this one stops a run that is under way.
_AUDIT_TOLERANCE = 0.05
_TRIALS_BETWEEN_AUDITS = 8


def same(first: Array, second: Array, tolerance: float = _TOLERANCE) -> bool:
    limit = tolerance * max(np.abs(first).max(), 1e-6)
    return first.shape == second.shape and bool(np.abs(first - second).max() <= limit)


@dataclass(frozen=True)
class Reload:
    """It is known to keep state, and a new copy has none."""


@dataclass(frozen=True)
class Audit:
    """It has shown no state so far, and must go on giving this action here after whole trials."""

    request: Request
    action: Array


Precaution = Reload | Audit | None


def guarded(
    name: str, precaution: Precaution, answer: Answerer, reload: Callable[[], None] | None = None
) -> Answerer:
    """`answer`, with the precaution taken before the first call of each trial."""
    if precaution is None:
        return answer
    current: Hashable = None
    served = count()

    def answer_guarded(requests: Sequence[Request]) -> list[Answer]:
        nonlocal current
        if requests[0].trial == current:
            return answer(requests)
        current, begin = requests[0].trial, perf_counter()
        if isinstance(precaution, Reload):
            assert reload, "only what robotrial loads can be loaded again"
            reload()
        elif _audit_is_due(next(served)) and not _passes(precaution, answer, current):
            problem = f"{name!r} carries state from one trial into the next, so its rate is wrong."
            return [Answer(InputError(f"{problem} {ADD_RESET}"))]
        aside_ms = (perf_counter() - begin) * 1000
        return [replace(each, aside_ms=aside_ms) for each in answer(requests)]

    return answer_guarded


def _audit_is_due(trials_served: int) -> bool:
    """After each of a copy's first trials, then now and again: it costs a call."""
    early = trials_served < _TRIALS_BETWEEN_AUDITS
    return trials_served > 0 and (early or trials_served % _TRIALS_BETWEEN_AUDITS == 0)


def _passes(audit: Audit, answer: Answerer, trial: Hashable) -> bool:
    [given] = answer([replace(copy.deepcopy(audit.request), trial=("audit", trial))])
    # A fault that lasts shows in the trial itself, where it is accounted for.
    if isinstance(given.actions, RobotrialError):
        return True
    return same(audit.action, given.actions[0], _AUDIT_TOLERANCE)
