"""The far end of a `PolicyProcess`. It is given observations, and never sees the robot."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NoReturn

from robotrial.core.environment import Benchmark
from robotrial.core.errors import InputError, RigFault, RobotrialError
from robotrial.core.inference import Answer, Request, Traits
from robotrial.core.policy import Observation, Policy
from robotrial.core.spec import Spec
from robotrial.core.study import PolicyEntry
from robotrial.core.user_code import explain
from robotrial.policies.loading import load_model
from robotrial.rollout.carryover import guarded
from robotrial.rollout.vetting import Vetting, check_spec, vet


def _no_environment(task: str) -> NoReturn:
    raise InputError("A policy cannot build the environment.")


class PolicyHost:
    """Each public method is a command that the console's process can send."""

    def load(self, entry: PolicyEntry, spec: Spec, on_tabletop: bool) -> Traits:
        expert: Callable[[float], Policy] | None = None
        if on_tabletop:
            from robotrial.envs.tabletop.expert import Expert

            expert = Expert
        self._entry, self._spec = entry, spec
        self._model = load_model(entry, Benchmark((), _no_environment, expert), spec)
        if self._model.traits.spec is not None:
            check_spec(entry.name, self._model.traits.spec, spec)
        return self._model.traits

    def vet(self, observations: list[Observation]) -> Vetting:
        """Also warms the model up, so that no trial pays for compilation."""
        model = self._model
        vetting = vet(self._entry, model, model.answer, self._spec, observations, scored=True)
        if not vetting.stateless:
            model.forbid_sharing()
        self._answer = guarded(self._entry.name, vetting.precaution, model.answer)
        return vetting

    def answer(self, request: Request) -> Answer:
        return self._answer([request])[0]

    def end_trial(self) -> None:
        self._model.end_trial()

    def close(self) -> None:
        if hasattr(self, "_model"):
            self._model.close()


def main() -> None:
    connection, host = Connection(int(sys.argv.pop(1))), PolicyHost()
    threading.Thread(target=_outlive_nobody, args=(os.getppid(),), daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            method, args = connection.recv()
            try:
                reply = getattr(host, method)(*args)
            except Exception as error:
                reply = error if isinstance(error, RobotrialError) else RigFault(explain(error))
            connection.send(reply)
    host.close()
    os._exit(0)


def _outlive_nobody(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)
