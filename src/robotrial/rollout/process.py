"""A child process, seen from its supervisor."""

from __future__ import annotations

import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robotrial.core.errors import PolicyFault, RigFault
from robotrial.rollout import pulse

if TYPE_CHECKING:
    from robotrial.rollout.nursery import Nursery

POLL_SECONDS = 0.1
GRACE_SECONDS = 2.0
NODE_LOST = "A node of the cluster was lost"
_WORKER = "robotrial.rollout.worker"

# Not multiprocessing: its spawn runs the caller's script again, and its fork breaks CUDA and EGL.
_BOOT = (
    "import sys; sys.path.pop(0); import json; sys.path[:] = json.loads(sys.argv.pop(1)); "
    "from {module} import main; main()"
)


def start_python(
    module: str, descriptors: Sequence[int], environment: Mapping[str, str], output: int = 2
) -> subprocess.Popen[bytes]:
    """A new Python that imports as this one does, and calls the module's `main`."""
    path = json.dumps([*map(str, sys.path), str(Path.cwd())])
    return subprocess.Popen(
        [sys.executable, "-c", _BOOT.format(module=module), path, *map(str, descriptors)],
        env={**os.environ, **environment},
        pass_fds=descriptors,
        stdin=subprocess.DEVNULL,
        stdout=output,  # whatever a policy prints must stay out of --json
        stderr=output,
        start_new_session=True,  # Ctrl-C is ours to handle, and must not fail a trial
    )


class Process(ABC):
    """Runs a `Worker`, on this machine or another."""

    connection: Connection
    """Is ready when `receive` would not wait."""
    pulse: pulse.Pulse
    placed = True
    """False while it waits for room on a cluster."""

    def send(self, message: object) -> None:
        self.send_pickled(pickle.dumps(message))

    def receive(self) -> Any:
        """The next message or, if the process has died, the fault."""
        return pickle.loads(self.receive_pickled())

    def wait(self) -> PolicyFault | RigFault | None:
        """Until there is a message. Returns the fault if it dies or hangs first."""
        while not self.connection.poll(POLL_SECONDS):
            if fault := self.check(POLL_SECONDS):
                return fault
        return None

    def call(self, method: str, *args: object) -> Any:
        """Run one of the worker's methods, and wait for its result."""
        self.send((method, args))
        reply = self.wait() or self.receive()
        if isinstance(reply, BaseException):
            raise reply
        return reply

    @property
    @abstractmethod
    def alive(self) -> bool: ...

    @abstractmethod
    def send_pickled(self, message: bytes) -> None: ...

    @abstractmethod
    def receive_pickled(self) -> bytes: ...

    @abstractmethod
    def check(self, waited: float) -> PolicyFault | RigFault | None:
        """Kill the process if it hangs. Returns the fault if it is gone."""

    @abstractmethod
    def hang_up(self) -> None:
        """Tell it to end, without waiting."""

    @abstractmethod
    def close(self, grace: float) -> None:
        """Give it `grace` seconds to release its devices and connections."""

    @abstractmethod
    def kill(self) -> None: ...


class Child(Process):
    """On this machine. The pipe is private to the two of them: nothing else can connect to it."""

    def __init__(
        self, environment: Mapping[str, str], timeout: float, nursery: Nursery | None = None
    ) -> None:
        self.connection, theirs = Pipe()
        self._timeout = timeout
        self._beats, self._silence = 0, 0.0
        with theirs, tempfile.TemporaryFile() as shared:
            shared.truncate(pulse.SIZE)
            self.pulse = pulse.Pulse(shared.fileno())
            descriptors = (theirs.fileno(), shared.fileno())
            forked = nursery.fork(descriptors) if nursery else None
            self._child = forked or start_python(_WORKER, descriptors, environment)

    def send_pickled(self, message: bytes) -> None:
        with suppress(OSError):  # a dead process is found by `receive` or `check`
            self.connection.send_bytes(message)

    def receive_pickled(self) -> bytes:
        try:
            return self.connection.recv_bytes()
        except (EOFError, OSError):
            return pickle.dumps(self._death())

    def check(self, waited: float) -> PolicyFault | RigFault | None:
        if self._child.poll() is not None:
            return None if self.connection.poll() else self._death()
        beats, phase = self.pulse.beats, self.pulse.phase
        # Only time that we saw pass counts: a suspended laptop is not a hung policy.
        self._silence = self._silence + min(waited, 1.0) if beats == self._beats else 0.0
        self._beats = beats
        patience = phase.patience(self._timeout)
        if self._silence <= patience:
            return None
        self.kill()
        if phase.in_policy:
            return PolicyFault(no_answer(patience))
        return RigFault(f"The simulator or a server was stuck for {patience:g} s.")

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def hang_up(self) -> None:
        self.connection.close()

    def close(self, grace: float) -> None:
        self.hang_up()
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(grace)
        self.kill()

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()

    def _death(self) -> PolicyFault | RigFault:
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(2)
        self.kill()
        code = self._child.wait()
        cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        if -code in (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            return RigFault(f"A worker was ended from outside ({cause}), perhaps out of memory.")
        if self.pulse.phase.in_policy:
            return PolicyFault(f"The policy crashed its process ({cause}).")
        return RigFault(f"A worker crashed ({cause}).")


def no_answer(seconds: float) -> str:
    return f"The policy gave no answer in {seconds:g} s. If it is only slow, raise --timeout."
