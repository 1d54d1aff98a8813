"""A few calls that show whether a model keeps the promises on which every causal figure rests."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from robotrial.core.errors import InputError, unknown
from robotrial.core.policy import Future, Observation, Prediction
from robotrial.core.records import Finding
from robotrial.core.spec import Array
from robotrial.policies.imagining import arrays_of, masked
from robotrial.rollout.carryover import same
from robotrial.rollout.footage import Footage, Walk
from robotrial.rollout.rig import neutral_action
from robotrial.rollout.session import shape_problem
from robotrial.world.subject import Subject

_SEED, _OTHER_SEEDS = 1, (2, 3, 4)
_TOLERANCE = 5e-3
"""Of an array's largest value: room for a GPU's reordered sums."""


@dataclass(frozen=True)
class Profile:
    """What a world action model was seen to be able to do."""

    abilities: frozenset[str]
    sampling: Mapping[str, int]
    offsets: tuple[int, ...]
    cameras: tuple[str, ...]
    """Those that it imagines."""
    findings: tuple[Finding, ...]


def conform(subject: Subject) -> Profile | None:
    """None for an ordinary policy. Raises InputError at the first breach."""
    if "predict" not in subject.traits.abilities:
        return None
    subject.bench.stage.probes(subject.entry, subject.traits, 1)  # are all its senses there?
    trial = _Practice(subject)
    _check_noise(trial)
    cameras = _check_memory(trial)
    _check_obedience(trial)
    traits, findings = subject.traits, tuple(_doubts(trial))
    return Profile(traits.abilities, traits.sampling, trial.future.offsets, cameras, findings)


class _Practice:
    """One chunk of the model's own actions, which can be shown to it again and again."""

    def __init__(self, subject: Subject) -> None:
        self.subject, self.imaginer = subject, subject.imaginer
        self._chunk: Array = np.empty((0, 0))
        self._executed: dict[int, Array] = {}
        self.footage = Footage(self._walk, subject.viewer(subject.bench.tasks[0]))
        self.first = self.imaginer.predict(self.begin(), _SEED)
        assert subject.spec.action is not None
        assert self.first.future is not None
        if problem := shape_problem(self.first.actions, subject.spec.action.size):
            raise InputError(f"{problem} Check its environment, or give it a `mapping`.")
        self.future: Future = self.first.future
        self._chunk = self.first.actions[: subject.traits.action_steps]

    def begin(self, seed: int = _SEED) -> Observation:
        self.subject.begin(seed)
        return self._show([0])

    def go_on(self) -> Observation:
        """To where the next call would be."""
        return self._show(list(range(1, len(self._chunk) + 1)))

    def _show(self, steps: list[int]) -> Observation:
        if self.subject.traits.observes:
            for observation in {each.step: each for each in self.footage.at(steps)}.values():
                self.subject.observe(observation, self._executed.get(observation.step - 1))
        return self.footage.at(steps[-1:])[0]

    def _walk(self) -> Walk:
        env, scene = self.subject.bench.practice()
        first, step, done = np.array(env.state(), dtype=np.float64), 0, False
        while not done:
            yield step, env, scene
            state = np.array(env.state(), dtype=np.float64)
            if step < len(self._chunk):
                action = self.subject.mapping.action(self._chunk[step], state, first)
            else:
                action = neutral_action(env.spec, state)
            result = env.step(action.copy())
            self._executed[step] = np.array(result.executed, dtype=np.float64, ndmin=1)
            step, done = step + 1, result.done
        yield step, env, scene


def _alike(one: Prediction, other: Prediction, tolerance: float = _TOLERANCE) -> bool:
    first, second = (
        {"actions": each.actions, **(arrays_of(each.future) if each.future else {})}
        for each in (one, other)
    )
    return first.keys() == second.keys() and all(
        same(first[name].astype(np.float64), second[name].astype(np.float64), tolerance)
        for name in first
    )


def _check_noise(trial: _Practice) -> None:
    for seed in _OTHER_SEEDS:
        if not _alike(trial.first, trial.imaginer.predict(trial.begin(seed), _SEED)):
            raise InputError(
                "Its `predict` ignores the seed: the same observation and seed gave another answer "
                "after a reset, so noise cannot be held fixed. Draw all noise from `seed`, and "
                "clear all memory in `reset`."
            )


def _check_memory(trial: _Practice) -> tuple[str, ...]:
    """Use every ability, which must leave no trace. Returns the cameras that it imagines."""
    imaginer = trial.imaginer
    trial.begin()
    untouched = imaginer.predict(trial.go_on(), _SEED)
    now = trial.begin()
    cameras = _use_everything(trial, now)
    again, later = imaginer.predict(now, _SEED), imaginer.predict(trial.go_on(), _SEED)
    if not (_alike(trial.first, again) and _alike(untouched, later)):
        raise InputError(
            "Its `predict` changes its memory (or `encode`, `decode` or `dream` does): the same "
            "observation and seed gave another answer after other calls. Keep memory in "
            "`observe`, and put any cache back before returning."
        )
    return cameras


def _use_everything(trial: _Practice, now: Observation) -> tuple[str, ...]:
    imaginer, own = trial.imaginer, trial.future
    later = trial.footage.at(own.offsets)
    imaginer.predict(now, _OTHER_SEEDS[0])
    answers = []
    if imaginer.can("skip"):
        answers.append(imaginer.predict(now, _SEED, "skip"))
    real = imaginer.encode(now, later, own) if imaginer.can("encode") else own
    if imaginer.can("inject"):
        answers += [imaginer.predict(now, _SEED, future) for future in (own, real)]
    for answer in answers:
        if answer.actions.shape != trial.first.actions.shape:
            raise InputError(
                f"Its actions have shape {answer.actions.shape} with a skipped or injected future, "
                f"and {trial.first.actions.shape} with its own. They must be the same."
            )
    if sampling := trial.subject.traits.sampling:
        imaginer.predict(now, _SEED, sampling=dict.fromkeys(sampling, 1))
    if imaginer.can("dream"):
        imaginer.predict(imaginer.dream(now, trial.first), _SEED)
    imagined = imaginer.visible(own, now).images
    for camera in imagined.keys() - now.images.keys():
        raise unknown("camera in its future,", camera, now.images)
    return tuple(camera for camera in now.images if camera in imagined)


def _check_obedience(trial: _Practice) -> None:
    """An argument that is dropped would pass for a future that has no effect."""
    imaginer, now, blank = trial.imaginer, trial.begin(), masked(trial.future)
    if imaginer.can("skip") and imaginer.predict(now, _SEED, "skip").future is not None:
        raise InputError(
            'Its `predict` gave a future for future="skip". Imagine none and return '
            'Prediction(actions), or take "skip" out of `supports`.'
        )
    if not imaginer.can("inject") or _alike(trial.first, replace(trial.first, future=blank)):
        return
    if _alike(trial.first, imaginer.predict(now, _SEED, blank)):
        raise InputError(
            "Its `predict` drops an injected future: it gave its own back, with the same actions. "
            'Use and return the one that is given, or take "inject" out of `supports`.'
        )


def _doubts(trial: _Practice) -> Iterator[Finding]:
    """What does not make a figure wrong, but changes what it means."""
    subject, imaginer, name = trial.subject, trial.imaginer, trial.subject.name
    now = trial.begin()
    if all(_alike(trial.first, imaginer.predict(now, seed)) for seed in _OTHER_SEEDS):
        acted = [subject.act(trial.begin(seed)) for seed in _OTHER_SEEDS]
        if not all(same(acted[0], each) for each in acted):
            raise InputError(
                "Its `predict` ignores the seed: it gives one answer for every seed, while `act` "
                "draws noise. Draw that noise in `predict` too, from `seed`."
            )
        yield Finding(
            code="world_model_deterministic",
            severity="warning" if subject.traits.sampling else "note",
            message=f"{name!r} gives the same answer for every seed, so there is no spread between "
            "seeds to read effects against. If it samples, draw its noise from `seed`.",
        )
        if not same(trial.first.actions[0], acted[0][0]):
            yield _act_differs(name, "gives other actions than `predict`")
    yield from _idle_step_counts(trial)
    trial.begin()
    untouched = imaginer.predict(trial.go_on(), _SEED)
    subject.act(trial.begin())
    if not _alike(untouched, imaginer.predict(trial.go_on(), _SEED)):
        yield _act_differs(name, "keeps memory that `predict` reads, which belongs in `observe`")


def _idle_step_counts(trial: _Practice) -> Iterator[Finding]:
    now, name = trial.begin(), trial.subject.name
    for key, usual in trial.subject.traits.sampling.items():
        steps = 2 if usual == 1 else 1
        if _alike(trial.first, trial.imaginer.predict(now, _SEED, sampling={key: steps}), 0):
            message = (
                f"{name!r} gives exactly the same answer with {key} {steps} as with {usual}. If "
                "`predict` drops `sampling`, that sweep measures nothing."
            )
            yield Finding(code="sampling_ignored", severity="warning", message=message)


def _act_differs(name: str, how: str) -> Finding:
    message = f"The `act` of {name!r} {how}. These figures are of `predict` alone."
    return Finding(code="act_differs_from_predict", severity="warning", message=message)
