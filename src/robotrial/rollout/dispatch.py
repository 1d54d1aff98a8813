"""Keeps the workers busy, carries requests to shared models, and replaces what dies."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.connection import wait
from time import monotonic
from typing import Protocol

from robotrial.core.environment import Task
from robotrial.core.errors import InputError, PolicyFault, RobotrialError
from robotrial.core.inference import Request
from robotrial.core.trial import Trial
from robotrial.rollout.casting import Role
from robotrial.rollout.crew import Crew
from robotrial.rollout.process import POLL_SECONDS, Process
from robotrial.rollout.scoring import Attempt, Outcome, policy_error


class Accounts(Protocol):
    """Where attempts come from, and where their results go."""

    decided: bool

    def next_attempt(self, cost: Callable[[Trial], float]) -> Attempt | None: ...

    def record(self, attempt: Attempt, outcome: Outcome) -> None: ...

    def record_fault(self, attempt: Attempt, error: str) -> None: ...


class Dispatcher:
    """A single-threaded supervisor: every message passes through it."""

    def __init__(
        self, crew: Crew, roles: Sequence[Role], tasks: Mapping[str, Task], ledger: Accounts
    ) -> None:
        self._crew = crew
        self._roles = {role.record.name: role for role in roles}
        self._hosts = [host for role in roles for host in role.hosts]
        self._tasks = tasks
        self._ledger = ledger
        self._idle = list(crew.workers)
        self._joining: list[Process] = []
        """Workers that wait for room on a cluster. The run goes on without them."""
        self._busy: dict[Process, Attempt] = {}
        self._played: dict[Process, list[str]] = {}
        """Each worker's tasks, the latest last."""

    def run(self) -> None:
        """Until the ledger has no more trials, or has seen enough."""
        checked = monotonic()
        self._assign()
        while (self._busy or not self._idle) and not self._ledger.decided:
            hosts = [host.process for host in self._hosts if host.process]
            processes = {process.connection: process for process in (*hosts, *self._busy)}
            for connection in wait(processes, POLL_SECONDS):
                process = processes[connection]  # type: ignore[index]
                self._handle(process, process.receive())
            if (waited := monotonic() - checked) >= POLL_SECONDS:
                checked += waited
                for process in processes.values():
                    if self._in_use(process) and (fault := process.check(waited)):
                        self._handle(process, fault)
                self._admit(waited)
            for host in self._hosts:
                host.work()
        for worker in self._busy:
            worker.kill()

    def _in_use(self, process: Process) -> bool:
        hosts = (host for host in self._hosts if host.process is process)
        return process in self._busy or any(process.placed or host.trials for host in hosts)

    def _assign(self) -> None:
        while (worker := self._next_worker()) and (
            attempt := self._ledger.next_attempt(self._costs(worker))
        ):
            self._idle.pop()
            task = attempt.trial.task
            self._played[worker] = [*(t for t in self._played.get(worker, ()) if t != task), task]
            self._busy[worker] = attempt
            worker.send(("play", (attempt,)))

    def _next_worker(self) -> Process | None:
        """The last idle one, once the dead are replaced and the unplaced set aside."""
        while self._idle:
            if not self._idle[-1].alive:
                dead = self._idle.pop()
                # A node that refused to start a worker would refuse the next one too.
                if not dead.placed and isinstance(refusal := dead.receive(), InputError):
                    raise refusal
                self._played.pop(dead, None)
                self._idle.append(self._crew.start_worker())
            if self._idle[-1].placed:
                return self._idle[-1]
            self._joining.append(self._idle.pop())
        return None

    def _admit(self, waited: float) -> None:
        """Take in the workers that have found a node, or lost it."""
        if settled := [each for each in self._joining if each.placed or not each.alive]:
            self._joining = [each for each in self._joining if each not in settled]
            self._idle += settled
            self._assign()
        elif not (self._busy or self._idle):
            self._joining[0].check(waited)

    def _costs(self, worker: Process) -> Callable[[Trial], float]:
        """Building a task takes time and memory, so a worker keeps to those that it has."""
        own = self._played.get(worker, [])
        costs = {task: 3.0 for tasks in self._played.values() for task in tasks}
        costs |= dict.fromkeys(own, 1.0) | dict.fromkeys(own[-1:], 0.0)
        taken = {self._shared_server(attempt.trial) for attempt in self._busy.values()} - {None}

        def cost(trial: Trial) -> float:
            if taken and self._shared_server(trial) in taken:  # its one state is in use
                return math.inf
            return costs.get(trial.task, 2.0)

        return cost

    def _shared_server(self, trial: Trial) -> str | None:
        player = self._roles[trial.policy].player
        return player.entry.policy if player.traits.shares_state else None

    def _handle(self, process: Process, message: object) -> None:
        if isinstance(message, InputError):
            raise message
        if process not in self._busy:
            host = next(host for host in self._hosts if host.process is process)
            if isinstance(message, RobotrialError):
                host.fail(message)
            elif isinstance(message, list):
                host.finish(message)
        elif isinstance(message, Request):
            hosts = self._roles[self._busy[process].trial.policy].hosts
            its_own = next((each for each in hosts if message.trial in each.trials), None)
            host = its_own or min(hosts, key=lambda each: (not each.ready(), len(each.trials)))
            host.put(message, process)
        else:
            assert isinstance(message, Outcome | RobotrialError)
            self._finish(process, message)

    def _finish(self, worker: Process, result: Outcome | RobotrialError) -> None:
        attempt = self._busy.pop(worker)
        self._idle.append(worker)
        for host in self._hosts:
            host.release(attempt.key)
        if isinstance(result, PolicyFault):
            result = policy_error(attempt, self._tasks[attempt.trial.task], str(result))
            start = {"fingerprint": worker.pulse.fingerprint}
            result.rollout = result.rollout.model_copy(update=start)
        if isinstance(result, Outcome):
            self._assign()  # first, so that the worker is not kept waiting for the disk
            self._ledger.record(attempt, result)
        else:
            self._ledger.record_fault(attempt, str(result))
        self._assign()
