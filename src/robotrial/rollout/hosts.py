"""Copies of a model that serve many workers: in a process of their own, or in the caller's."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from time import perf_counter

from robotrial.core.errors import PolicyFault, RigFault, RobotrialError
from robotrial.core.inference import Answer, Request, Turns
from robotrial.core.randomness import with_own_globals
from robotrial.policies.model import Model
from robotrial.rollout.carryover import guarded
from robotrial.rollout.player import Player
from robotrial.rollout.process import Process, no_answer
from robotrial.rollout.pulse import Phase


class Host:
    """Queues requests for one copy, and hands each answer to the worker that asked."""

    def __init__(self, player: Player) -> None:
        self.player = player
        self.process: Process | None = None
        self.trials: dict[Hashable, Process] = {}
        """The trials that it serves, and their workers."""
        self._turns = Turns(player.traits)
        self._running: list[Request] = []
        self._asked_at: dict[Hashable, float] = {}
        self._begun: set[Hashable] = set()
        self._lost: set[Hashable] = set()

    def ready(self) -> bool:
        """Whether a new trial may be sent here without waiting for room on a cluster."""
        return True

    def put(self, request: Request, worker: Process) -> None:
        self.trials[request.trial] = worker
        self._asked_at[request.trial] = perf_counter()
        self._turns.put(request)

    def release(self, trial: Hashable) -> None:
        self._turns.release(trial)
        self.trials.pop(trial, None)
        self._asked_at.pop(trial, None)
        self._begun.discard(trial)
        self._lost.discard(trial)

    def work(self) -> None:
        """Start on whatever may run now."""
        while not self._running and (requests := self._turns.take()):
            self._running = requests
            if requests[0].trial in self._lost:
                self.finish([Answer(RigFault("The policy's process died, and its state with it."))])
                continue
            if not self.player.traits.stateless:  # waiting for the lease is no part of a call
                self._asked_at[requests[0].trial] = perf_counter()
                self._begun.add(requests[0].trial)
            self._start(requests)

    def finish(self, answers: Sequence[Answer]) -> None:
        for request, answer in zip(self._running, answers, strict=True):
            if worker := self.trials.get(request.trial):
                round_trip = (perf_counter() - self._asked_at[request.trial]) * 1000
                answer.transit_ms = max(round_trip - answer.latency_ms - answer.aside_ms, 0.0)
                worker.send(answer)
        self._running = []

    def fail(self, fault: RobotrialError) -> None:
        """The copy is gone, along with whatever it remembered."""
        if len(self._running) > 1 and isinstance(fault, PolicyFault):  # whose, nobody can say
            fault = RigFault(str(fault))
        self._lost |= self._begun
        self.finish([Answer(fault) for _ in self._running])

    def _start(self, requests: list[Request]) -> None:
        raise NotImplementedError


class ProcessHost(Host):
    """A process that dies is replaced when it is next needed."""

    def __init__(
        self, player: Player, start: Callable[[], Process], process: Process | None, *, remote: bool
    ) -> None:
        super().__init__(player)
        self.process = process
        self._start_process, self._remote = start, remote

    def ready(self) -> bool:
        """Asking starts a remote one, since only then does it show whether there is room."""
        if not self._remote:
            return True
        self.process = self.process or self._start_process()
        return self.process.placed

    def fail(self, fault: RobotrialError) -> None:
        if self.process is not None:
            self.process.kill()
        self.process = None
        super().fail(fault)

    def _start(self, requests: list[Request]) -> None:
        self.process = self.process or self._start_process()
        self.process.send(("answer", (self.player.entry.name, requests)))


class LiveHost(Host):
    """Calls the caller's own object on the caller's own thread, inside its contexts."""

    def __init__(self, player: Player, model: Model, timeout: float) -> None:
        super().__init__(player)
        answer = partial(answer_live, model, timeout)
        # Live policies take turns in one process, and must not draw from each other's streams.
        self._answer = with_own_globals(guarded(player.entry.name, player.precaution, answer))

    def _start(self, requests: list[Request]) -> None:
        self.finish(self._answer(requests))


def answer_live(model: Model, timeout: float, requests: Sequence[Request]) -> list[Answer]:
    phase = Phase.WARMING_UP if model.warming_up else Phase.ACTING
    with _alarm(phase.patience(timeout)):
        return model.answer(requests)


@contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    """We cannot kill our caller, so a hang is interrupted. Only the main thread gets signals."""
    if threading.current_thread() is not threading.main_thread() or signal.getitimer(0)[0]:
        yield
        return

    def interrupt(*_: object) -> None:
        raise PolicyFault(no_answer(seconds))

    previous = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
