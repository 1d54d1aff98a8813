"""The queue before a served model, between the connections' thread and the model's."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Hashable
from time import monotonic

from robotrial.core.errors import RigFault
from robotrial.core.inference import Answer, Request, Traits, Turns

LAPSE_S = 60.0
"""How long a silent trial keeps a model with state from others. Its client may have hung."""

_LAPSED = (
    "Its policy has state, and went to another client while this trial was silent. "
    "Give each study a server of its own."
)


class Desk:
    """`Turns` for two threads, and for clients that may never come back."""

    def __init__(self, traits: Traits) -> None:
        self._turns = Turns(traits)
        self._changed = threading.Condition()
        self._awaited: dict[Hashable, asyncio.Future[Answer]] = {}
        self._last_served: Hashable | None = None
        self._lapsed: set[Hashable] = set()
        self._closed = False

    def put(self, request: Request, answer: asyncio.Future[Answer]) -> None:
        with self._changed:
            if request.trial in self._lapsed:
                answer.set_result(Answer(RigFault(_LAPSED)))
                return
            self._turns.put(request)
            self._awaited[request.trial] = answer
            self._changed.notify()

    def release(self, trial: Hashable) -> None:
        with self._changed:
            self._turns.release(trial)
            self._awaited.pop(trial, None)
            self._lapsed.discard(trial)
            self._changed.notify()

    def take(self) -> list[tuple[Request, asyncio.Future[Answer]]]:
        """Wait for the next batch. It is empty once the desk is closed."""
        lapse = monotonic() + LAPSE_S
        with self._changed:
            while not self._closed:
                if batch := self._turns.take():
                    self._last_served = batch[0].trial
                    return [(request, self._awaited.pop(request.trial)) for request in batch]
                # Whoever waits now, waits for the trial that was served last.
                if not self._awaited:
                    self._changed.wait()
                elif monotonic() < lapse:
                    self._changed.wait(lapse - monotonic())
                else:
                    self._turns.release(self._last_served)
                    self._lapsed.add(self._last_served)
        return []

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
