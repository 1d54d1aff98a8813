"""A Ray cluster that someone else has started: its nodes, and what goes on which."""

from __future__ import annotations

import logging
import math
import socket
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from time import monotonic

import ray

from robotrial.core.errors import InputError
from robotrial.core.study import MOST_WORKERS, Study
from robotrial.rollout.own_code import pack
from robotrial.rollout.remote import Need, Node, Remote

_CONNECT_SECONDS = 10
_LISTING_SECONDS = 1.0
_SIMULATOR = Need(cpus=1)


@contextmanager
def connect(address: str) -> Iterator[None]:
    """A caller's own connection to this address is used, and left open."""
    if ray.is_initialized():
        if (current := ray.get_runtime_context().gcs_address) != address:
            raise InputError(f"This process is connected to Ray at {current}. Give that address.")
        yield
        return
    host, _, port = address.rpartition(":")
    try:
        # Ray itself would try for many minutes.
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(
            f"Cannot join a Ray cluster at {address} ({str(error).strip()[:300]}). "
            "Start one with `ray start`, and run robotrial on one of its nodes."
        ) from None
    try:
        with redirect_stdout(sys.stderr):  # Ray's news of a lost node must stay out of --json
            yield
    finally:
        ray.shutdown()


class Cluster:
    """Simulators get a CPU each, on nodes without GPUs while any is alive. Models get the GPUs."""

    def __init__(self, study: Study, models: int) -> None:
        """`models` is the number of policies that robotrial loads itself."""
        self._cargo, self._timeout = pack(study), study.timeout
        self._lock = threading.Lock()
        self._claims: dict[str, list[Need]] = defaultdict(list)
        self._nodes: list[Node] = []
        self._listed = -math.inf
        cpus = sum(int(node.cpus) for node in self._fit_for(_SIMULATOR))
        self.workers = study.workers or min(cpus, MOST_WORKERS)
        if not 0 < self.workers <= cpus:
            raise InputError(
                f"A worker needs a CPU, and the Ray cluster has {cpus} for simulators. "
                "Add nodes, or lower --workers."
            )
        gpus = sum(int(node.gpus) for node in self._nodes) if models else 0
        self.copies = (study.copies or min(max(gpus // models, 1), self.workers)) if gpus else 0
        """Of each such policy, on GPUs."""
        sharing = math.ceil(self.copies * models / gpus) if gpus else 0
        self._model = Need(gpus=math.floor(1000 / sharing) / 1000) if sharing else Need()

    def start(self, environment: Mapping[str, str], *, simulator: bool) -> Remote:
        need = _SIMULATOR if simulator else self._model
        return Remote(self, need, self._cargo, environment, self._timeout)

    def claim(self, need: Need) -> Node | None:
        """The node with the most room, if any has enough."""

        def room(node: Node) -> tuple[float, int]:
            claims = [*self._claims[node.id], need]
            gpus = node.gpus - math.fsum(each.gpus for each in claims)
            cpus = node.cpus - sum(each.cpus for each in claims)
            return round(gpus if need.gpus else cpus, 6), -len(claims)

        with self._lock:
            best = max(self._fit_for(need), key=room, default=None)
            if best is None or room(best)[0] < 0:
                return None
            self._claims[best.id].append(need)
            return best

    def release(self, node: Node, need: Need) -> None:
        with self._lock:
            self._claims[node.id].remove(need)
            self._listed = -math.inf  # its node may be gone

    def _fit_for(self, need: Need) -> list[Node]:
        if monotonic() - self._listed > _LISTING_SECONDS:
            self._nodes, self._listed = _living_nodes(), monotonic()
        if need.gpus:
            return [node for node in self._nodes if node.gpus]
        with_cpus = [node for node in self._nodes if node.cpus]
        return [node for node in with_cpus if not node.gpus] or with_cpus


def _living_nodes() -> list[Node]:
    return [
        Node(
            node["NodeID"],
            node["NodeManagerAddress"],
            *(node["Resources"].get(kind, 0) for kind in ("CPU", "GPU")),
        )
        for node in ray.nodes()
        if node["Alive"]
    ]
