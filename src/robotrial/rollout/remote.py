"""A worker on a node of a Ray cluster, seen from its supervisor as any other process."""

from __future__ import annotations

import itertools
import pickle
import threading
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from importlib import metadata
from multiprocessing.connection import Pipe
from typing import Any, NamedTuple, Protocol

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from robotrial.core.errors import InputError, RigFault, RunStopped
from robotrial.rollout.cargo import Cargo
from robotrial.rollout.process import GRACE_SECONDS, NODE_LOST, Process
from robotrial.rollout.pulse import Pulse
from robotrial.rollout.relay import Relay, Relayed
from robotrial.rollout.terms import require_alike

PLACEMENT_SECONDS = 300.0
_GLANCE_SECONDS = 0.25
_ACTOR_THREADS = 8
_RELAY = ray.remote(Relay)


class Need(NamedTuple):
    cpus: float = 0
    gpus: float = 0


class Node(NamedTuple):
    id: str
    address: str
    cpus: float
    gpus: float

    def __str__(self) -> str:
        return f"{self.address} ({self.id[:8]})"


class Nodes(Protocol):
    def claim(self, need: Need) -> Node | None: ...

    def release(self, node: Node, need: Need) -> None: ...


class _Dismissed(Exception):
    pass


class Remote(Process):
    """A thread finds it a node and fetches its messages. The pipe only announces each one."""

    def __init__(
        self, nodes: Nodes, need: Need, cargo: Cargo, environment: Mapping[str, str], timeout: float
    ) -> None:
        self.connection, self._bell = Pipe(duplex=False)
        self.pulse = Pulse()
        self.placed = False
        self._nodes, self._need = nodes, need
        self._node: Node | None = None
        self._actor: Any = None
        self._inbox: deque[Relayed] = deque()
        self._outbox: list[bytes] = []
        self._numbers = itertools.count()
        self._sending = threading.Lock()
        self._ended, self._grace, self._unplaced = threading.Event(), GRACE_SECONDS, 0.0
        self._thread = threading.Thread(
            target=self._attend, args=(cargo, environment, timeout), daemon=True
        )
        self._thread.start()

    @property
    def alive(self) -> bool:
        return not self._ended.is_set()

    def send_pickled(self, message: bytes) -> None:
        with self._sending:
            self._outbox.append(message)
            self._flush()

    def receive_pickled(self) -> bytes:
        self.connection.recv_bytes()
        relayed = self._inbox.popleft()
        self.pulse.fingerprint = relayed.fingerprint
        return relayed.message

    def receive(self) -> Any:
        message = super().receive()
        if isinstance(message, InputError):
            return InputError(f"On the node {self._node}: {message}")
        return message

    def check(self, waited: float) -> None:
        """Its relay reports a hang as a message, so only the wait for a node is watched here."""
        self._unplaced += min(waited, 1.0)
        if not self.placed and self._unplaced > PLACEMENT_SECONDS:
            raise RunStopped(
                f"The Ray cluster had no free {'GPU' if self._need.gpus else 'CPU'} for "
                f"{PLACEMENT_SECONDS:g} s. Finished trials are kept; the same command resumes."
            )

    def hang_up(self) -> None:
        self._ended.set()

    def close(self, grace: float) -> None:
        self._grace = grace
        self._ended.set()
        self._thread.join()

    def kill(self) -> None:
        self._grace = 0
        self._ended.set()

    def _flush(self) -> None:
        if self.placed and self.alive:
            for message in self._outbox:
                self._actor.send.remote(next(self._numbers), message)
            self._outbox.clear()

    def _attend(self, cargo: Cargo, environment: Mapping[str, str], timeout: float) -> None:
        try:
            self._place()
            self._await(self._actor.start.remote(cargo, environment, timeout))
            with self._sending:
                self.placed = True
                self._flush()
            while self.alive:
                self._deliver(self._await(self._actor.listen.remote()))
        except _Dismissed:
            pass
        except Exception as error:  # whatever it is, the supervisor must not wait for ever
            fault = pickle.dumps(self._explain(error))
            self._deliver(Relayed(fault, False, self.pulse.fingerprint))
        finally:
            self._leave()

    def _place(self) -> None:
        while (node := self._nodes.claim(self._need)) is None:
            if self._ended.wait(_GLANCE_SECONDS):
                raise _Dismissed
        self._node = node
        self._actor = _RELAY.options(
            num_cpus=self._need.cpus,
            num_gpus=self._need.gpus,
            max_concurrency=_ACTOR_THREADS,
            scheduling_strategy=NodeAffinitySchedulingStrategy(node.id, soft=False),
        ).remote()
        name, theirs = "the version of robotrial", self._await(self._actor.version.remote())
        require_alike({name: metadata.version("robotrial")}, {name: theirs}, "here")

    def _await(self, result: object) -> Any:
        while self.alive:
            with suppress(GetTimeoutError):
                return ray.get(result, timeout=_GLANCE_SECONDS)
        raise _Dismissed

    def _deliver(self, relayed: Relayed) -> None:
        self._inbox.append(relayed)
        if not relayed.alive:
            self._ended.set()
        self._bell.send_bytes(b"")

    def _explain(self, error: Exception) -> InputError | RigFault:
        if isinstance(error, InputError):
            return error
        in_our_code = isinstance(error, RayTaskError) or not isinstance(error, RayError)
        cause = str(error).strip().rpartition("\n")[2][:300]
        if not self.placed and (in_our_code or getattr(error, "actor_init_failed", False)):
            return InputError(f"No worker could start ({cause}). Check its Python packages.")
        return RigFault(f"{NODE_LOST}: {self._node}. {cause}")

    def _leave(self) -> None:
        if self._actor is not None:
            with suppress(RayError):
                if self.placed:
                    ray.get(self._actor.stop.remote(self._grace), timeout=self._grace + 1)
            ray.kill(self._actor)
        if self._node is not None:
            self._nodes.release(self._node, self._need)
