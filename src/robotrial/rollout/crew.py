"""The processes of one run."""

from __future__ import annotations

import os
import pickle
from collections.abc import Sequence

import cloudpickle

from robotrial.core.errors import InputError
from robotrial.core.spec import Spec
from robotrial.core.study import PolicyEntry, Study
from robotrial.rollout.player import Player
from robotrial.rollout.process import Process

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_MOST_DEFAULT_WORKERS = 8
_GRACE_SECONDS = 2.0


def default_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_DEFAULT_WORKERS)


def without_object(entry: PolicyEntry) -> PolicyEntry:
    """A live policy never leaves its caller's process."""
    return entry.model_copy(update={"policy": "live", "args": {}}) if entry.live else entry


class Crew:
    """Starts processes, tells each what the others know, and leaves none behind."""

    def __init__(self, study: Study, workers: int) -> None:
        self._study = study
        self._briefing = _pickled(study)
        self._enrolment: tuple[str, tuple[object, ...]] | None = None
        self._several = workers > 1
        self._started: list[Process] = []
        self.workers = [self.start_worker() for _ in range(workers)]

    def __enter__(self) -> Crew:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        for process in self._started:
            process.connection.close()
        for process in self._started:
            process.close(grace=0.2 if error else _GRACE_SECONDS)

    def start_worker(self) -> Process:
        worker = self.start()
        worker.send(("prepare", ()))
        return worker

    def start(self, device: str | None = None) -> Process:
        # The thread count changes a model's last digits, so it never follows the worker count.
        environment = dict.fromkeys(_THREAD_VARIABLES, str(self._study.threads))
        if self._several:  # software rendering would take every core, for the same pixels
            environment["LP_NUM_THREADS"] = os.environ.get("LP_NUM_THREADS", "0")
        if device is not None:
            environment["CUDA_VISIBLE_DEVICES"] = _visible_device(device)
        process = Process(environment, self._study.timeout)
        self._started = [*(each for each in self._started if each.alive), process]
        process.send(self._briefing)
        if self._enrolment:
            process.send(self._enrolment)
        return process

    def enrol(self, players: Sequence[Player], spec: Spec) -> None:
        self._enrolment = ("enrol", (players, spec))
        for process in self._started:
            process.send(self._enrolment)


def _visible_device(device: str) -> str:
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
