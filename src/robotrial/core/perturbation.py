"""An axis of generalisation, and the means by which it changes one trial."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass, replace
from math import inf
from typing import Any, Literal, get_args

import numpy as np

from robotrial.core.environment import Scene, Simulation, Start, Step, Task
from robotrial.core.errors import InputError, unknown
from robotrial.core.spec import Array, Image

Level = float | str
Aspect = Literal["images", "instruction", "state", "start", "physics", "actions", "goal", "policy"]
FAMILIES = ("object", "layout", "scene", "camera", "language", "task", "embodiment")


class NotApplicable(InputError):
    """An axis has no meaning on this task. The message is a short reason: "it has no camera"."""


class Setup:
    """One trial just after its reset. What is changed through these methods is undone after it."""

    rng: np.random.Generator
    """The axis's own. Every level draws the same numbers on a start, so they share a direction."""

    def __init__(
        self,
        env: Any,
        task: Task,
        start: Start,
        scene: Scene,
        simulation: Callable[[], Simulation | None],
    ) -> None:
        self.env, self.task, self.start, self.scene = env, task, start, scene
        self.step = 0
        """How many steps the trial has taken."""
        self.image_filters: list[Callable[[Image, str], Image]] = []
        self.depth_filters: list[Callable[[Array, str], Array]] = []
        self.state_filters: list[Callable[[Array], Array]] = []
        self.action_filters: list[Callable[[Array], Array]] = []
        self.result_filters: list[Callable[[Step], Step]] = []
        self.undo = ExitStack()
        self._find_simulation = simulation
        self._simulation: Simulation | None = None

    @property
    def instruction(self) -> str:
        return self.scene.instruction

    @instruction.setter
    def instruction(self, text: str) -> None:
        self.scene = replace(self.scene, instruction=text)

    @property
    def simulation(self) -> Simulation:
        self._simulation = self._simulation or self._find_simulation()
        if self._simulation is None:
            raise NotApplicable("it needs a MuJoCo model")
        return self._simulation

    @property
    def model(self) -> Any:
        """MuJoCo's, as this reset left it. Change it through `edit` or `set`."""
        return self.simulation.model

    @property
    def data(self) -> Any:
        return self.simulation.data

    def edit(self, array: Array) -> Array:
        """The array itself, to be changed in place. Its values are put back after the trial."""
        self.undo.callback(np.copyto, array, array.copy())
        return array

    def set(self, holder: object, name: str, value: object) -> None:
        """Set an attribute until the trial ends."""
        self.undo.callback(setattr, holder, name, getattr(holder, name))
        setattr(holder, name, value)

    def filter_images(self, change: Callable[[Image, str], Image]) -> None:
        """`change(frame, camera)`. Frames are drawn on demand, so it must not count its calls."""
        self.image_filters.append(change)

    def filter_state(self, change: Callable[[Array], Array]) -> None:
        """`change(state)`, which likewise must not count its calls."""
        self.state_filters.append(change)

    def filter_actions(self, change: Callable[[Array], Array]) -> None:
        """`change(action)` runs once before every step, so it is also the place to disturb one."""
        self.action_filters.append(change)

    def filter_results(self, change: Callable[[Step], Step]) -> None:
        """`change(step)` runs once after every step, and may give another verdict."""
        self.result_filters.append(change)

    def redraw(self) -> None:
        """Have the first frame show the edits to the model."""
        if self._simulation is not None:
            self._simulation.redraw()


@dataclass(frozen=True)
class Axis:
    """One way in which a trial can depart from nominal, by graded levels.

    def dim(setup, level):
        setup.filter_images(lambda frame, camera: (frame * level).astype("uint8"))

    exposure = Axis("exposure", dim, levels=[0.5, 0.25], nominal=1, alters="images")
    """

    name: str
    apply: Callable[[Setup, Any], object] | None = None
    """Changes a trial after its reset, or raises `NotApplicable`."""
    _: KW_ONLY
    levels: Sequence[Level]
    """Numbers on one side of `nominal`, or names in order of growing severity."""
    alters: Aspect | Sequence[Aspect]
    """What every level must change. The run stops if it does not, or if anything else changes."""
    may_alter: Aspect | Sequence[Aspect] = ()
    env_args: Callable[[Any], Mapping[str, Any]] | None = None
    """From a level to the arguments with which the environment is built for it."""
    nominal: float | None = None
    unit: str | None = None
    family: str | None = None
    about: str = ""
    probe: bool = False
    """It asks whether an input is used at all, so that no drop is the bad news."""
    choices: Sequence[str] = ()
    """Further names that a study may ask for."""
    limits: tuple[float, float] = (-inf, inf)
    """Of the numbers that a study may ask for, inclusive."""
    whole: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip() or set(self.name) & set("*×=:"):
            raise InputError(f"An axis needs a name without *, = or :, not {self.name!r}.")
        for aspect in self.declared:
            if aspect not in get_args(Aspect):
                raise unknown("aspect", aspect, get_args(Aspect)[:-1])
        if isinstance(self.levels, str | float | int):
            raise InputError(f"The levels of the axis {self.name!r} must be a list.")
        if not self.required:
            raise InputError(f"Say what the axis {self.name!r} `alters`, such as 'images'.")
        if self.family not in (None, *FAMILIES):
            raise unknown("family", str(self.family), FAMILIES)
        if not (self.apply or self.env_args) and self.required != ("policy",):
            raise InputError(f"The axis {self.name!r} needs a function to apply, or `env_args`.")

    @property
    def required(self) -> tuple[Aspect, ...]:
        return _listed(self.alters)

    @property
    def declared(self) -> tuple[Aspect, ...]:
        return (*self.required, *_listed(self.may_alter))


def _listed(aspects: Any) -> tuple[Aspect, ...]:
    return (aspects,) if isinstance(aspects, str) else tuple(aspects)  # type: ignore[return-value]
