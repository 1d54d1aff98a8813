"""A policy before recorded demonstrations: it is shown what was seen, and nothing is executed."""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import count, islice

import numpy as np

from robotrial.core.dataset import Dataset, Episode
from robotrial.core.errors import InputError, PolicyFault, RigFault, RobotrialError
from robotrial.core.inference import Answer, Request
from robotrial.core.policy import Observation
from robotrial.core.randomness import globals_restored
from robotrial.core.records import Finding, PolicyRecord
from robotrial.core.spec import Array
from robotrial.core.study import PolicyEntry
from robotrial.policies.loading import is_built_in, load_model
from robotrial.policies.model import Model
from robotrial.rollout.carryover import guarded
from robotrial.rollout.hosts import answer_live
from robotrial.rollout.session import shape_problem
from robotrial.rollout.vetting import DATASET, PROBES, check_spec, vet
from robotrial.transforms import build_mapping

_BATCH = 32
_LARGEST = 1e40
"""Beyond any float32, and its error can still be squared twice."""
_EPISODES_SEARCHED = 1000


class NeedsEnvironment(InputError):
    """The policy reads what only a simulator has, so no dataset can be shown to it."""


class OpenLoop:
    """Loads and vets one policy in this process. Use it in a `with` block.

    On leaving, a policy that was loaded here is closed, and the global generators are put back.
    """

    model: Model
    record: PolicyRecord
    findings: tuple[Finding, ...]
    chunk_steps: int | None
    """How many actions a call gave; None if every probe ended in the policy's own fault."""
    cameras: tuple[str, ...]
    """Those that are decoded, under the dataset's names."""

    def __init__(self, entry: PolicyEntry, dataset: Dataset, timeout: float = 60.0) -> None:
        if is_built_in(entry):
            raise NeedsEnvironment(
                f"{entry.name!r} is part of an environment, so it cannot be shown a dataset. "
                "Give a policy of your own: FILE.py:NAME."
            )
        if dataset.spec.action is None:
            raise InputError(f"{dataset.record.name} has no actions. Name them with `action`.")
        try:
            self.mapping = build_mapping(entry.mapping or (), dataset.spec)
        except InputError as error:
            raise InputError(
                f"The mapping of {entry.name!r} does not fit {dataset.record.name}, which stands "
                "for the environment here, and declares its parts with `state_parts` and "
                f"`action_parts`. {error}"
            ) from None
        self._entry, self._dataset, self._timeout = entry, dataset, timeout
        self._trials = count()

    def __enter__(self) -> OpenLoop:
        with ExitStack() as stack:
            stack.enter_context(globals_restored())
            self.model = self._load()
            if not self._entry.live:
                stack.callback(self.model.close)
            stack.callback(self.model.end_trial)
            try:
                self._vet()
            except (PolicyFault, RigFault) as fault:
                raise InputError(
                    f"{self._entry.name!r} failed on its first calls. {fault}"
                ) from None
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def observations(self, episode: Episode, rows: Iterable[int]) -> Iterator[Observation]:
        """What the policy is shown at ascending rows. It may be consumed on any thread.

        A missing or unreadable camera raises `InputError`.
        """
        asked, depth = [int(row) for row in rows], self.model.traits.history
        if depth == 1:
            yield from self._steps(episode, asked)
            return
        needed = sorted({max(row - back, 0) for row in asked for back in range(depth)})
        past: deque[Observation] = deque(maxlen=depth)
        wanted = set(asked)
        for step in self._steps(episode, needed):
            past.append(step)
            if step.step in wanted:
                padded = (*[past[0]] * (depth - len(past)), *past)
                history = tuple(map(_copied, padded))  # a policy may edit them in place
                yield replace(history[-1], history=history)

    def predict(self, observation: Observation, seed: int, state: Array) -> Array:
        """The chunk, in the dataset's terms, that a policy just reset with `seed` gives.

        `state` is the dataset's own row. The policy's own fault raises `PolicyFault`.
        """
        request = self._request(self._new_trial(), seed, copy.deepcopy(observation), None)
        chunk = self._chunk(self._answer([request])[0], np.atleast_2d(state))
        if isinstance(chunk, PolicyFault):
            raise chunk
        return chunk

    def follow(
        self, episode: Episode, observations: Iterable[Observation], seed: int
    ) -> Iterator[tuple[int, Array | PolicyFault]]:
        """Each row with its chunk or the policy's fault, after one reset with `seed`.

        A policy with memory needs every row, in order. One that `observes` is told the recorded
        actions as the executed ones.
        """
        trial, waiting = self._new_trial(), iter(observations)
        size = _BATCH if self.model.traits.batches else 1
        while batch := list(islice(waiting, size)):
            rows = [each.step for each in batch]
            requests = [self._request(trial, seed, each, episode.action) for each in batch]
            for row, answer in zip(rows, self._answer(requests), strict=True):
                yield row, self._chunk(answer, _states(episode)[row:])

    def _load(self) -> Model:
        return load_model(self._entry, None, self.mapping.spec)

    def _vet(self) -> None:
        entry, model, spec = self._entry, self.model, self.mapping.spec
        if model.traits.privileged or model.traits.depth:
            needs = "the simulator's own state" if model.traits.privileged else "depth"
            raise NeedsEnvironment(
                f"{entry.name!r} reads {needs}, which a dataset does not give it. "
                "Evaluate it with `robotrial run`."
            )
        answer = partial(answer_live, model, self._timeout)
        reload = None if entry.live else partial(model.reload, self._load)
        try:
            if model.traits.spec is not None:
                check_spec(entry.name, model.traits.spec, spec, DATASET)
            probes, notes = self._probes()
            vetting = vet(entry, model, answer, spec, probes, True, reload, DATASET)
        except InputError as error:
            name = self._dataset.record.name
            raise InputError(f"Cannot show {name} to {entry.name!r}. {error}") from None
        if not vetting.stateless:
            model.forbid_sharing()
        self._answer = guarded(entry.name, vetting.precaution, answer, reload)
        self.chunk_steps, self.findings = vetting.chunk_steps, (*vetting.findings, *notes)
        facts = {"privileged": False, "cameras": self._shown, "mapping": self.mapping.steps}
        self.record = vetting.identity.record.model_copy(update=facts)

    def _probes(self) -> tuple[list[Observation], list[Finding]]:
        """Settles the cameras: a policy that names none gets those that have files."""
        declared = self.model.traits.cameras
        names = tuple(self.mapping.spec.cameras) if declared is None else declared
        sources = dict(zip(names, self.mapping.source_cameras(names), strict=True))
        problem = "It has no readable episode."
        for episode in islice(self._dataset, _EPISODES_SEARCHED):
            present = tuple(name for name in names if sources[name] in episode.cameras)
            self._shown = present if declared is None and present else names
            self.cameras = tuple(sources[name] for name in self._shown)
            if not len(rows := usable_rows(episode)):
                continue
            spread = rows[np.linspace(0, len(rows) - 1, PROBES + 1).astype(int)[:-1]]
            try:
                seen = list(self.observations(episode, np.unique(spread)))
            except InputError as error:
                problem = f"{error} A policy that needs no camera should set `cameras = ()`."
                continue
            absent = [name for name in names if name not in self._shown]
            return (seen * PROBES)[:PROBES], [self._not_shown(name) for name in absent]
        raise InputError(problem)

    def _not_shown(self, camera: str) -> Finding:
        message = f"{self._entry.name!r} was not shown the camera {camera!r}: files are missing."
        return Finding(code="camera_not_shown", severity="warning", message=message)

    def _steps(self, episode: Episode, rows: Sequence[int]) -> Iterator[Observation]:
        require_cameras(episode, self.cameras)
        streams = {name: episode.frames(name, rows) for name in self.cameras}
        states, task = _states(episode), episode.task or ""
        for row in rows:
            images = {name: next(stream) for name, stream in streams.items()}
            step = Observation(states[row].copy(), images, episode.instruction, row, task)
            if self.mapping.chain:
                step = self.mapping.observation(step)
                step.images = {name: step.images[name] for name in self._shown}
            yield step

    def _new_trial(self) -> Hashable:
        self.model.end_trial()
        return "open loop", next(self._trials)

    def _request(
        self, trial: Hashable, seed: int, observation: Observation, actions: Array | None
    ) -> Request:
        if not self.model.traits.observes:
            return Request(trial, seed, observation)
        row = observation.step
        executed = actions[row - 1].copy() if row and actions is not None else None
        return Request(trial, seed, observation, ((_copied(observation), executed),))

    def _chunk(self, answer: Answer, states: Array) -> Array | PolicyFault:
        """`states` are the recorded ones from the call on, which stand in for those it led to."""
        chunk, layout = answer.actions, self.mapping.spec.action
        if isinstance(chunk, PolicyFault):
            return chunk
        if isinstance(chunk, RobotrialError):
            raise chunk
        assert layout is not None
        if problem := shape_problem(chunk, layout.size):
            return PolicyFault(problem)
        if np.abs(chunk).max() > _LARGEST:
            return PolicyFault(f"The policy's action has values beyond {_LARGEST:g}.")
        if not self.mapping.chain:
            return chunk
        later = states[np.minimum(np.arange(len(chunk)), len(states) - 1)]
        pairs = zip(chunk, later, strict=True)
        try:
            return np.stack([self.mapping.action(*pair, states[0]) for pair in pairs])
        except PolicyFault as fault:
            return fault


def require_cameras(episode: Episode, cameras: Iterable[str]) -> None:
    if absent := [name for name in cameras if name not in episode.cameras]:
        raise InputError(f"Episode {episode.id} has no frames of the camera {absent[0]!r}.")


def usable_rows(episode: Episode) -> Array:
    """The rows that are no padding, and whose state and action are finite."""
    usable = np.isfinite(_states(episode)).all(axis=1)
    if episode.action is not None:
        usable &= np.isfinite(episode.action).all(axis=1)
    if episode.padding is not None:
        usable &= ~episode.padding.astype(bool)
    return np.flatnonzero(usable)


def _states(episode: Episode) -> Array:
    return np.empty((episode.length, 0)) if episode.state is None else episode.state


def _copied(step: Observation) -> Observation:
    images = {name: image.copy() for name, image in step.images.items()}
    return replace(step, state=step.state.copy(), images=images, history=())
