"""The processes of one run."""

from __future__ import annotations

import os
import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import cloudpickle

from robotrial.core.errors import InputError, missing_extra
from robotrial.core.spec import Spec
from robotrial.core.study import PolicyEntry, Study
from robotrial.policies.loading import is_built_in
from robotrial.rollout.nursery import Nursery, is_worth_it
from robotrial.rollout.own_code import carried_study
from robotrial.rollout.player import Player
from robotrial.rollout.process import GRACE_SECONDS, Child, Process
from robotrial.rollout.terms import Terms

if TYPE_CHECKING:
    from robotrial.rollout.cluster import Cluster

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_MOST_DEFAULT_WORKERS = 8
_TRIALS_TO_REPAY = 3


def default_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_DEFAULT_WORKERS)


def without_object(entry: PolicyEntry) -> PolicyEntry:
    """A live policy never leaves its caller's process."""
    return entry.model_copy(update={"policy": "live", "args": {}}) if entry.live else entry


def is_loaded_by_us(entry: PolicyEntry) -> bool:
    return not entry.live and not is_built_in(entry) and "://" not in entry.policy


@contextmanager
def open_crew(study: Study) -> Iterator[Crew]:
    """On this machine, or on the study's cluster."""
    if study.ray is None:
        with Crew(study, study.workers or default_workers()) as crew:
            yield crew
        return
    try:
        from robotrial.rollout.cluster import Cluster, connect
    except ImportError as error:
        raise missing_extra("ray", error) from None
    with connect(study.ray):
        cluster = Cluster(study, models=sum(map(is_loaded_by_us, study.policies)))
        with Crew(carried_study(study), cluster.workers, cluster) as crew:
            yield crew


class Crew:
    """Starts processes, tells each what the others know, and leaves none behind."""

    def __init__(self, study: Study, workers: int, cluster: Cluster | None = None) -> None:
        self.cluster = cluster
        self._study = study
        self._briefing = _pickled(study)
        self._enrolment: tuple[str, tuple[object, ...]] | None = None
        self._several = workers > 1 or cluster is not None
        self._started: list[Process] = []
        self._nursery: Nursery | None = None
        if workers > 1 and cluster is None and not study.devices and is_worth_it(study):
            self._nursery = Nursery(self._briefing, self._environment())
        self.workers = [self.start_worker() for _ in range(workers)]

    def __enter__(self) -> Crew:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        for process in self._started:
            process.hang_up()
        for process in self._started:
            process.close(grace=0.2 if error else GRACE_SECONDS)
        if self._nursery:
            self._nursery.close()

    def cover_waits(self, trials: int) -> None:
        """Two workers a core, so that one simulates while the other waits for its answer."""
        if self._study.workers is None and self.cluster is None:
            # Each must play several trials to repay its start.
            wanted = min(2 * len(self.workers), _MOST_DEFAULT_WORKERS, trials // _TRIALS_TO_REPAY)
            self.workers += [self.start_worker() for _ in range(wanted - len(self.workers))]

    def start_worker(self) -> Process:
        worker = self.start(simulator=True)
        worker.send(("prepare", ()))
        return worker

    def _environment(self) -> dict[str, str]:
        # The thread count changes a model's last digits, so it never follows the worker count.
        environment = dict.fromkeys(_THREAD_VARIABLES, str(self._study.threads))
        if self._several:  # software rendering would take every core, for the same pixels
            environment["LP_NUM_THREADS"] = os.environ.get("LP_NUM_THREADS", "0")
        return environment

    def start(self, device: str | None = None, *, simulator: bool = False) -> Process:
        environment = self._environment()
        if device is not None:
            environment["CUDA_VISIBLE_DEVICES"] = visible_device(device)
        process: Process
        if self.cluster:
            process = self.cluster.start(environment, simulator=simulator)
        else:
            process = Child(environment, self._study.timeout, self._nursery)
        # A remote one has a thread to wait for, even when it has ended.
        self._started = [*(each for each in self._started if each.alive or self.cluster), process]
        process.send(self._briefing)
        if self._enrolment:
            process.send(self._enrolment)
        return process

    def enrol(self, players: Sequence[Player], spec: Spec, terms: Terms | None = None) -> None:
        self._enrolment = ("enrol", (players, spec, terms))
        for process in self._started:
            process.send(self._enrolment)


def visible_device(device: str) -> str:
    """Numbers count within the GPUs that this process may see, as they do in PyTorch."""
    number = device.removeprefix("cuda:")
    if not number.isdecimal():
        raise InputError(f"A device is a GPU's number, such as 0 or cuda:1, not {device!r}.")
    allowed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if allowed is None:
        return number
    visible = [each for each in allowed.split(",") if each]
    if int(number) >= len(visible):
        raise InputError(f"There is no device {device}: CUDA_VISIBLE_DEVICES is {allowed!r}.")
    return visible[int(number)]


def _pickled(study: Study) -> bytes:
    policies = tuple(map(without_object, study.policies))
    try:
        return bytes(cloudpickle.dumps(study.model_copy(update={"policies": policies})))
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise InputError(
            f"The environment cannot be sent to a worker ({error}). "
            "Pass its class, or a function that builds one."
        ) from None
