"""The Ray actor. It holds one ordinary child process, and passes on its messages unread."""

from __future__ import annotations

import pickle
import tempfile
import threading
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from robotrial.rollout.cargo import Cargo
from robotrial.rollout.process import Child


class Relayed(NamedTuple):
    message: bytes
    alive: bool
    fingerprint: str


class Relay:
    """Hangs and crashes are judged here, beside the pulse, so a slow network is never a hang."""

    def version(self) -> str:
        return metadata.version("robotrial")

    def start(self, cargo: Cargo, environment: Mapping[str, str], timeout: float) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="robotrial-")
        cargo.unpack(Path(self._scratch.name))
        self._child = Child(environment, timeout)
        self._sending = threading.Lock()
        self._early: dict[int, bytes] = {}
        self._sent = 0

    def send(self, number: int, message: bytes) -> None:
        """Ray keeps no order among the calls of an actor with threads, so they are numbered."""
        with self._sending:
            self._early[number] = message
            while self._sent in self._early:
                self._child.send_pickled(self._early.pop(self._sent))
                self._sent += 1

    def listen(self) -> Relayed:
        """The child's next message, or the fault that ended it."""
        child = self._child
        fault = child.wait()
        message = pickle.dumps(fault) if fault else child.receive_pickled()
        return Relayed(message, child.alive, child.pulse.fingerprint)

    def stop(self, grace: float) -> None:
        self._child.close(grace)
        self._scratch.cleanup()
