"""A trial is policy × task × condition × start."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from robotrial.core.environment import Start
from robotrial.core.seeds import derive_seed

Change = Literal["scene", "observation", "action", "clock", "policy_mode", "success_rule"]


@dataclass(frozen=True)
class Delay:
    """The world moves on while the policy thinks."""

    milliseconds: float | None
    """None for each call's measured latency."""
    overlapped: bool = False
    """Whether the running chunk goes on meanwhile. If not, the robot holds still."""


@dataclass(frozen=True)
class Condition:
    """One declared departure from the nominal trial."""

    name: str
    axis: str | None = None
    level: float | str | None = None
    unit: str | None = None
    changes: tuple[Change, ...] = ()
    """What may differ from nominal. Only other differences break a comparison."""
    delay: Delay | None = None
    family: str | None = None
    """Of its axis: object, layout, scene, camera, language, task or embodiment."""
    probe: bool = False
    """It asks whether an input is used at all, so that no drop is the bad news."""
    parts: tuple[Condition, ...] = ()
    """Where several axes change at once: the condition of each alone. `axis` names them all."""
    nominal_level: float | None = None
    """Where the nominal trial lies on a numeric axis."""
    tasks: tuple[str, ...] | None = None
    """The tasks on which it runs, if it has no meaning on the others."""
    controlled: bool = False
    """It could make the task harder for an expert, who runs it too if the study has one."""

    def level_of(self, axis: str) -> float | str | None:
        """None if that axis is left as it is."""
        return next((each.level for each in self.parts or (self,) if each.axis == axis), None)


NOMINAL = Condition("nominal")


@dataclass(frozen=True)
class Trial:
    """One row of the plan. `id` is its place in the order in which results are counted."""

    id: int
    policy: str
    task: str
    condition: Condition
    start: Start
    filmed: bool = False

    @property
    def policy_seed(self) -> int:
        """Apart from the start's seed, so that a policy's noise cannot mirror the scene's."""
        return derive_seed("policy", self.task, self.start.seed)
