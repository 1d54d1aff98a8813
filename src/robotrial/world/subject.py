"""A model and its environment, loaded in this process."""

from __future__ import annotations

import copy
import gc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from robotrial.core.environment import Environment, Scene
from robotrial.core.errors import InputError, PolicyFault, RigFault, RunStopped
from robotrial.core.inference import Traits
from robotrial.core.policy import Observation
from robotrial.core.randomness import globals_restored, seed_globals
from robotrial.core.spec import Array, Spec
from robotrial.core.study import PolicyEntry, Study
from robotrial.envs import open_benchmark
from robotrial.policies.imagining import Imaginer, to_chunk
from robotrial.policies.loading import load_model
from robotrial.policies.members import method, reset_of
from robotrial.policies.model import Model, blame
from robotrial.rollout.footage import Viewer
from robotrial.rollout.pulse import Pulse
from robotrial.rollout.stage import Stage
from robotrial.rollout.survey import chosen_tasks
from robotrial.rollout.vetting import check_spec
from robotrial.transforms import Mapping, build_mapping, with_default_preset


def _blamed(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Only the model's own exceptions become its faults; robotrial's stay what they are."""
    try:
        return function(*args, **options)
    except (Exception, SystemExit) as error:
        raise blame(error) from None


class _Blamed:
    def __init__(self, policy: Any) -> None:
        self._policy = policy

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(_blamed, lambda *a, **k: getattr(self._policy, name)(*a, **k))


@dataclass
class Bench:
    """The study's environment, which all its models share."""

    study: Study
    stage: Stage
    tasks: tuple[str, ...]

    def practice(self) -> tuple[Environment, Scene]:
        """The first task, at a start that is no part of any plan."""
        rig, task = self.stage.rig, self.tasks[0]
        return rig.probe(task, 0, partial(rig.reset, task))[:2]


class Subject:
    """One model under test. Each method may raise its `PolicyFault`."""

    def __init__(self, bench: Bench, entry: PolicyEntry, model: Model, mapping: Mapping) -> None:
        self.bench, self.entry, self.name = bench, entry, entry.name
        self.traits: Traits = model.traits
        self.mapping = mapping
        self.spec: Spec = mapping.spec
        self.imaginer = Imaginer(_Blamed(model.policy), model.traits)
        self._model = model

    def viewer(self, task: str) -> Viewer:
        return Viewer(self.traits, self.mapping, task)

    def begin(self, seed: int) -> None:
        seed_globals(seed)
        if reset := reset_of(self._model.policy):
            _blamed(reset, seed)

    def observe(self, observation: Observation, executed: Array | None) -> None:
        """As in a trial, a step is shown without its history."""
        step = observation.history[-1] if observation.history else observation
        _blamed(self._model.policy.observe, *copy.deepcopy((step, executed)))

    def act(self, observation: Observation) -> Array:
        policy = self._model.policy
        chunk = to_chunk(_blamed(method(policy, "act") or policy, copy.deepcopy(observation)))
        if isinstance(chunk, PolicyFault):
            raise chunk
        return chunk

    def release(self) -> None:
        """Give back its memory, which the trials' copies may need. A live object is left open."""
        self._model.end_trial()
        if not self.entry.live:
            self._model.close()
        del self._model, self.imaginer
        gc.collect()


@contextmanager
def open_bench(study: Study) -> Iterator[Bench]:
    with globals_restored():
        benchmark = open_benchmark(study.env, study.env_args)
        stage = Stage(study.model_copy(update={"axes": ()}), benchmark, Pulse())
        try:
            yield Bench(study, stage, tuple(chosen_tasks(study, benchmark)))
        finally:
            stage.close()


@contextmanager
def open_subject(bench: Bench, entry: PolicyEntry) -> Iterator[Subject]:
    """An error from the model comes out under its name."""
    entry = with_default_preset(entry, bench.study.env)
    mapping = build_mapping(entry.mapping or (), bench.practice()[0].spec)
    with ExitStack() as stack:
        subject = Subject(
            bench, entry, load_model(entry, bench.stage.benchmark, mapping.spec), mapping
        )
        stack.callback(subject.release)
        if subject.traits.spec is not None:
            check_spec(entry.name, subject.traits.spec, mapping.spec)
        try:
            yield subject
        except (InputError, PolicyFault) as error:
            raise InputError(f"{entry.name!r} cannot be probed. {error}") from None
        except RigFault as fault:
            raise RunStopped(f"The probes of {entry.name!r} stopped. {fault}") from None
