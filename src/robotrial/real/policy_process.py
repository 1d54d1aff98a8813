"""A policy in a process of its own, where it can neither slow the loop nor print to the screen."""

from __future__ import annotations

import os
import signal
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from multiprocessing.connection import Pipe
from time import perf_counter
from typing import IO, Any

from robotrial.core.errors import PolicyFault, RigFault, RobotrialError
from robotrial.core.inference import Answer, Request
from robotrial.rollout.process import start_python

_MOST_OUTPUT_BYTES = 1 << 20


def take_output(file: IO[bytes]) -> bytes:
    """The end of what a child has printed since it was last asked."""
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - _MOST_OUTPUT_BYTES, 0))
    output = file.read()
    file.seek(0)
    file.truncate()
    return output


class PolicyProcess:
    """Runs a `PolicyHost`. A thread does the talking, so that asking never blocks."""

    def __init__(self, threads: int) -> None:
        self._connection, theirs = Pipe()
        self._output = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        limits = {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "MKL", "OPENBLAS")}
        with theirs:
            self._child = start_python(
                "robotrial.real.policy_host",
                [theirs.fileno()],
                limits | {"PYTHONUNBUFFERED": "1"},
                self._output.fileno(),
            )
        self._line = ThreadPoolExecutor(1, "policy")
        self._pending: Future[Answer] | None = None

    def call(self, method: str, *args: object) -> Any:
        """Run one of the host's methods, and wait for it."""
        try:
            self._connection.send((method, args))
            reply = self._connection.recv()
        except (EOFError, OSError):
            raise self._death() from None
        if isinstance(reply, RobotrialError):
            raise reply
        return reply

    def submit(self, request: Request) -> Callable[[], Answer]:
        self._pending = self._line.submit(self._ask, request, perf_counter())
        return self._pending.result

    def answered(self, seconds: float) -> bool:
        return self._pending is None or bool(wait([self._pending], seconds).done)

    def end_trial(self, seconds: float) -> bool:
        """Let a last call finish. False if the process hangs or has died."""
        ending = self._line.submit(self.call, "end_trial")
        return bool(wait([ending], seconds).done) and not ending.exception()

    def output(self) -> bytes:
        return take_output(self._output)

    def close(self) -> None:
        if self.answered(0):
            self._connection.close()
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(2)
        if self._child.poll() is None:
            os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()
        self._line.shutdown()
        self._connection.close()
        self._output.close()

    def _ask(self, request: Request, asked_at: float) -> Answer:
        try:
            answer: Answer = self.call("answer", request)
        except RobotrialError as fault:
            return Answer(fault)
        round_trip = (perf_counter() - asked_at) * 1000
        answer.transit_ms = max(round_trip - answer.latency_ms - answer.aside_ms, 0.0)
        return answer

    def _death(self) -> RobotrialError:
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(2)
        if self._child.returncode in (-signal.SIGKILL, -signal.SIGTERM):
            return RigFault("The policy's process was ended from outside, perhaps out of memory.")
        return PolicyFault(f"The policy crashed its process (status {self._child.returncode}).")
