"""The environment protocol. A simulator and a real arm are both environments."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

from robotrial.core.policy import Policy
from robotrial.core.spec import Array, Image, Spec

if TYPE_CHECKING:
    from robotrial.core.perturbation import Axis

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
    words: Mapping[str, str] = field(default_factory=dict)
    """What this start's instruction is about, to fill in a paraphrase: {"target": "red block"}."""
    other_instruction: str | None = None
    """One that could also be carried out in this scene, and that would not count as success."""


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


@dataclass(frozen=True)
class Simulation:
    """The MuJoCo model behind an environment, valid until its next reset."""

    model: Any
    data: Any
    cameras: Callable[[], Mapping[str, Any]]
    """From the Spec's names to a camera's index in the model, or to a free `MjvCamera`."""
    redraw: Callable[[], None]
    """Brings the next frame up to date with edits to the model, and leaves the physics alone."""
    targets: tuple[int, ...] = ()
    """The bodies that the task is about, where that is known."""


class Environment(Protocol):
    """One task. It never resets itself, and never renders unless asked.

    Optional methods: `raw()` for privileged policies, `film()` for a video frame other than the
    first camera's, `depth(camera)` in metres, `calibration(camera)`, `simulation()` for the axes
    that edit a MuJoCo model, and `close()`. Videos turn round the cameras named in `upside_down`.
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
    axes: tuple[Axis, ...] = ()
    """Its own axes. One with the name of a general axis takes that one's place."""
    paraphrases: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Other wordings of each task's instruction, unless the study brings its own."""
    variants_kept: int = 8
    """How many environments that axes have built with other arguments a worker may hold."""
