"""Puts an environment into a condition, and keeps those that axes build with other arguments."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np

from robotrial.axes.catalogue import catalogue
from robotrial.axes.perturbed import seen_through, simulation_of
from robotrial.core.environment import Benchmark, Environment, Scene, Start, Task
from robotrial.core.errors import InputError, RobotrialError
from robotrial.core.perturbation import Axis, NotApplicable, Setup
from robotrial.core.randomness import globals_restored
from robotrial.core.seeds import derive_seed, digest
from robotrial.core.spec import Spec
from robotrial.core.study import Study
from robotrial.core.trial import Condition
from robotrial.core.user_code import explain
from robotrial.envs import open_benchmark
from robotrial.rollout.rig import Rig

_OTHER_TASKS_ASKED = 3


@dataclass(frozen=True)
class Prepared:
    """An environment at its start, under its condition, until the next reset of its rig."""

    env: Environment
    scene: Scene
    task: Task
    """With the step limit that holds under the condition."""
    fingerprint: str
    rig: Rig
    bare: Environment
    """Without the condition's filters."""


class Wardrobe:
    """Does every reset that has a condition. `rig` holds the nominal environments."""

    def __init__(self, study: Study, benchmark: Benchmark, tasks: dict[str, Task]) -> None:
        self.rig = Rig(benchmark)
        self.benchmark, self.tasks = benchmark, tasks
        self._study = study
        self._spec: Spec | None = None
        self._benchmarks: dict[str, Benchmark] = {}
        self._variants: OrderedDict[tuple[str, str], Rig] = OrderedDict()
        self._instructions: dict[str, str] = {}

    @cached_property
    def catalogue(self) -> tuple[dict[str, Axis], Callable[[object], str]]:
        self._spec = self._spec or self.rig.spec(next(iter(self.tasks)))
        return catalogue(self._study, self.benchmark, self._spec, self._other_instruction)

    def axes_of(self, condition: Condition) -> list[tuple[Axis, Any]]:
        """Each axis of the condition that acts on the environment, with its level."""
        found = []
        for part in condition.parts or (condition,):
            if set(part.changes) - {"clock", "policy_mode"}:
                if part.axis not in self.catalogue[0]:
                    raise InputError(
                        f"The axis {part.axis!r} was a Python object, so its trials cannot be set "
                        "up again. Give it as FILE.py:NAME, or run the study with --video all."
                    )
                axis = self.catalogue[0][part.axis]
                found.append((axis, _as_declared(axis, part.level)))
        # A goal is about things where they stand, and a paraphrase about the goal.
        return sorted(
            found, key=lambda each: [a not in each[0].declared for a in ("start", "goal")]
        )

    def reset(
        self, task: str, condition: Condition, start: Start, *, as_is: bool = False
    ) -> Prepared:
        """`as_is` skips the audit, which could build anew and so hide what an axis left behind."""
        if condition.axis is not None:
            self._spec = self._spec or self.rig.spec(task)
        axes = self.axes_of(condition)
        rig = self._rig_for(task, axes)
        env, scene, fingerprint = rig.reset(task, start, as_is=as_is)
        if not axes:
            return Prepared(env, scene, self.tasks[task], fingerprint, rig, env)
        if rig is not self.rig:
            self._require_same_interface(env.spec, task)
        setup = Setup(env, self.tasks[task], start, scene, partial(simulation_of, env))
        rig.undo_before_reuse(task, setup.undo.close)
        for axis, level in axes:
            _apply(axis, level, setup)
        if any("start" in axis.declared for axis, _ in axes):
            world = env.state() if setup.scene.world is None else setup.scene.world
            fingerprint = digest(fingerprint, np.asarray(world).tobytes().hex())
        return Prepared(seen_through(setup), setup.scene, setup.task, fingerprint, rig, env)

    def discard(self, task: str) -> None:
        for rig in (self.rig, *self._variants.values()):
            rig.discard(task)

    def close(self) -> None:
        for rig in (self.rig, *self._variants.values()):
            rig.close()

    def _rig_for(self, task: str, axes: list[tuple[Axis, Any]]) -> Rig:
        args: dict[str, Any] = {}
        for axis, level in axes:
            for name, value in (axis.env_args(level) if axis.env_args else {}).items():
                if args.setdefault(name, value) != value:
                    raise NotApplicable(f"both axes set the environment's `{name}`")
        if not args:
            return self.rig
        key = digest(args)
        if key not in self._benchmarks:
            self._benchmarks[key] = open_benchmark(self._study.env, self._study.env_args | args)
        if (task, key) not in self._variants:
            if len(self._variants) >= self.benchmark.variants_kept:
                self._variants.popitem(last=False)[1].close()
            self._variants[task, key] = Rig(self._benchmarks[key])
        self._variants.move_to_end((task, key))
        return self._variants[task, key]

    def _require_same_interface(self, spec: Spec, task: str) -> None:
        nominal = self.rig.spec(task)
        for name in ("action", "state", "cameras", "control_hz"):
            if getattr(spec, name) != getattr(nominal, name):
                raise NotApplicable(f"it changes the Spec's `{name}`, which policies depend on")

    def _other_instruction(self, task: str, own: str) -> str | None:
        names = [each.name for each in self.benchmark.tasks]
        place = names.index(task)
        for other in islice((*names[place + 1 :], *names[:place]), _OTHER_TASKS_ASKED):
            if other not in self._instructions:
                rig = Rig(self.benchmark)
                with globals_restored():
                    scene = rig.probe(other, 0, partial(rig.reset, other))[1]
                self._instructions[other] = scene.instruction
                rig.close()
            if self._instructions[other] not in ("", own):
                return self._instructions[other]
        return None


def _as_declared(axis: Axis, level: Any) -> Any:
    """A condition holds 2 as 2.0, with which an axis could not count."""
    return next((own for own in axis.levels if own == level), int(level) if axis.whole else level)


def _apply(axis: Axis, level: Any, setup: Setup) -> None:
    if axis.apply is None:
        return
    setup.rng = np.random.default_rng(derive_seed("axis", axis.name, setup.start.seed))
    try:
        axis.apply(setup, level)
    except RobotrialError:
        raise
    except Exception as error:
        raise InputError(f"The axis {axis.name!r} raised {explain(error)}") from error
    setup.redraw()
