"""Questions to one copy of a model, its answers, and whose turn it is."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from robotrial.core.errors import RobotrialError
from robotrial.core.policy import Observation
from robotrial.core.spec import Array, Spec
from robotrial.core.world import Coupling, Treatment

LARGEST_BATCH = 64


@dataclass(frozen=True)
class Traits:
    """What a policy declares of itself; `Policy` explains each."""

    cameras: tuple[str, ...] | None = None
    depth: tuple[str, ...] = ()
    history: int = 1
    action_steps: int | None = None
    ensemble: float | None = None
    spec: Spec | None = None
    privileged: bool = False
    stateless: bool = False
    batches: bool = False
    observes: bool = False
    remote: bool = False
    shares_state: bool = False
    """Every copy talks to one server with one state, so only one trial may run at a time."""
    abilities: frozenset[str] = frozenset()
    """Of a world action model: "predict", and any of `core.world.ABILITIES`."""
    coupling: Coupling | None = None
    sampling: Mapping[str, int] = field(default_factory=dict)


@dataclass(slots=True)
class Request:
    """One call of a policy."""

    trial: Hashable
    """Equal within one attempt at a trial, and different for any other."""
    seed: int
    observation: Observation
    seen: tuple[tuple[Observation, Array | None], ...] = ()
    """For a policy that `observes`: each step since the last call, with the action before it."""
    treatment: Treatment | None = None
    """With one, a world action model answers by `predict`, under a seed that the request fixes."""
    rehearsal: bool = False
    """It belongs to another episode, played before the trial's own. A reset parts the two."""


@dataclass(slots=True)
class Answer:
    """A finite (steps, dims) chunk, or the fault that came instead."""

    actions: Array | RobotrialError
    latency_ms: float = 0.0
    transit_ms: float = 0.0
    warmup: bool = False
    aside_ms: float = 0.0
    """Spent on robotrial's own checks before the call, and so no part of its round trip."""
    offsets: tuple[int, ...] = ()
    """For a request with a treatment: those of the future that came with the actions."""


class Turns:
    """The queue before one copy of a model.

    A model with state serves one trial from its first call until `release`. A stateless one takes
    whatever is waiting, so no trial waits for a batch to fill.
    """

    def __init__(self, traits: Traits) -> None:
        self._traits = traits
        self._waiting: list[Request] = []
        self._holder: Hashable | None = None

    def put(self, request: Request) -> None:
        self._waiting.append(request)

    def take(self) -> list[Request]:
        """The requests to answer together now; none if all must wait."""
        if self._traits.stateless:
            size = LARGEST_BATCH if self._traits.batches else 1
            taken, self._waiting = self._waiting[:size], self._waiting[size:]
            return taken
        for index, request in enumerate(self._waiting):
            if self._holder in (None, request.trial):
                self._holder = request.trial
                return [self._waiting.pop(index)]
        return []

    def release(self, trial: Hashable) -> None:
        """The trial is over, however it ended."""
        self._waiting = [request for request in self._waiting if request.trial != trial]
        if self._holder == trial:
            self._holder = None
