"""The environment protocol. A simulator and a real arm are both environments."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from robotrial.core.policy import Policy
from robotrial.core.spec import Array, Image, Spec

SuccessRule = Literal["any_step", "last_step"]

IncidentKind = Literal[
    "reached",  # the hand came to the thing that the task is about
    "grasped",  # the right object is held
    "missed_grasp",  # the gripper closed beside it on nothing
    "dropped",  # it was let go, or slipped, away from its goal
    "wrong_object",  # another object was picked up or taken to the goal
    "collision",  # a contact began that the task does not call for
    "intervention",  # a person stepped in
]


@dataclass(frozen=True)
class Incident:
    """Something that happened during one step. Report its onset, not every step it lasts."""

    kind: IncidentKind | str
    detail: str = ""


@dataclass(frozen=True)
class Task:
    """One task of a benchmark, and what can be measured on it."""

    name: str
    max_steps: int
    stages: tuple[str, ...] = ()
    """In order, the last being success. Reaching stage k of n is progress k/n."""
    incidents: tuple[str, ...] = ()
    """The kinds that the environment can detect. The count of any other kind is null, not 0."""
    stored_starts: int | None = None
    """How many starts exist, where they come from a list rather than from the seed."""


@dataclass(frozen=True)
class Start:
    """Which start to set up: the `index`-th of its task, drawn with `seed`."""

    index: int
    seed: int


@dataclass(frozen=True)
class Scene:
    """What a reset produced."""

    instruction: str = ""
    object: str | None = None
    name: str | None = None
    camera: str | None = None
    world: Array | None = None
    """Every number that tells this start from another. Default: the state and the first camera."""


@dataclass(slots=True)
class Step:
    """What one action did."""

    executed: Array
    """The action really applied, after any clipping."""
    success: bool | None
    """Whether the goal holds now. None if this step gave no signal."""
    progress: float | None = None
    """From 0 to 1, as of now. The loop keeps the best."""
    incidents: tuple[Incident, ...] = ()
    reward: float | None = None
    done: bool = False
    """The episode cannot go on. The loop applies the step limit itself."""


class Environment(Protocol):
    """One task. It never resets itself, and never renders unless asked.

    Optional methods: `raw()` for privileged policies, `film()` for a video frame other than the
    first camera's, `depth(camera)` in metres, `calibration(camera)`, and `close()`.
    """

    @property
    def spec(self) -> Spec:
        """Must declare `action`."""

    def reset(self, start: Start) -> Scene | None:
        """Set up the start. The result depends on `start` alone, never on earlier episodes."""

    def step(self, action: Array) -> Step:
        """Apply one action. Raise `PolicyFault` if it blew up the physics."""

    def state(self) -> Array:
        """The 1-D state now. Looking changes nothing."""

    def render(self, camera: str) -> Image:
        """The named camera's frame now. Looking changes nothing."""


@dataclass(frozen=True)
class Benchmark:
    """What an environment name stands for: its tasks, and a way to build each."""

    tasks: tuple[Task, ...]
    build: Callable[[str], Environment]
    """From a task's name to a new environment."""
    expert: Callable[[float], Policy] | None = None
    """From a noise level, 0 for none, to a scripted policy for every task."""
    success_rule: SuccessRule = "any_step"
    packages: tuple[str, ...] = ()
    """The distributions whose versions decide the results."""
    conforms: bool = False
    """Every task is tested to reset cleanly and to share one spec, so runs skip those probes."""
