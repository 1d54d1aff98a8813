"""Any step of an episode that can be played again, as a policy would have seen it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from robotrial.core.environment import Environment, Scene
from robotrial.core.inference import Traits
from robotrial.core.policy import Observation
from robotrial.rollout.senses import Senses
from robotrial.transforms import Mapping

Walk = Iterator[tuple[int, Environment, Scene]]
"""Pauses at every step of an episode, from 0 to the one after its last action."""


@dataclass(frozen=True)
class Viewer:
    """How one policy sees one task."""

    traits: Traits
    mapping: Mapping
    task: str

    def senses(self, env: Environment, scene: Scene) -> Senses:
        return Senses(env, self.traits, self.mapping, self.task, scene.instruction)


class Footage:
    """Renders only the steps asked for, and starts over when one of them has gone by."""

    def __init__(
        self,
        walk: Callable[[], Walk],
        viewer: Viewer,
        on_capture: Callable[[int, Environment], None] | None = None,
    ) -> None:
        self._begin = walk
        self._viewer = replace(viewer, traits=replace(viewer.traits, observes=False))
        self._on_capture = on_capture
        self._kept: dict[int, Observation] = {}
        self._step: int | None = None

    def at(self, steps: Sequence[int]) -> list[Observation]:
        """A step past the episode's end shows its last. Do not change what is returned."""
        history = self._viewer.traits.history
        if missing := sorted(set(steps) - self._kept.keys()):
            if self._step is None or self._step > max(missing[0] - history + 1, 0):
                self._walk = self._begin()
                self._step, self._env, scene = next(self._walk)
                self._senses = self._viewer.senses(self._env, scene)
            for step in missing:
                self._kept[step] = self._capture(step, history)
        return [self._kept[step] for step in steps]

    def forget_before(self, step: int) -> None:
        self._kept = {key: seen for key, seen in self._kept.items() if key >= step}

    def _capture(self, wanted: int, history: int) -> Observation:
        assert self._step is not None
        while self._step < wanted:
            if wanted - self._step < history:
                self._senses.look(self._step, None)
                self._senses.remember()
            if next(self._walk, None) is None:
                break
            self._step += 1
        self._senses.look(self._step, None)
        if self._on_capture:
            self._on_capture(wanted, self._env)
        return self._senses.observe()[0]
