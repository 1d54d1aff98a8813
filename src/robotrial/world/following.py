"""Going through a stored trial again beside the model, one trial in memory at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from robotrial.core.environment import Environment
from robotrial.core.policy import Future, Observation, Prediction
from robotrial.core.spec import Array
from robotrial.core.trial import Trial
from robotrial.policies.imagining import call_seed
from robotrial.rollout.carryover import same
from robotrial.rollout.footage import Footage
from robotrial.store import read_steps
from robotrial.world.audit import true_pixels
from robotrial.world.subject import Subject

ROUNDING = 0.02
"""Another process, with other threads or kernels, may give this much of a change in actions."""


@dataclass(frozen=True)
class Moment:
    """One of the trial's calls, made again."""

    now: Observation
    seed: int
    prediction: Prediction
    future: Future
    executed: int
    """How many of its actions were executed, and so how far its future can be judged."""


class Recording:
    """A stored nominal trial, as its policy saw it."""

    def __init__(
        self, subject: Subject, folder: Path, trial: Trial, fingerprint: str, camera: str | None
    ) -> None:
        self.trial = trial
        self.truth: dict[int, dict[str, Array]] = {}
        """For each step seen so far: objects' true pixels in `camera`."""
        self.unrepeated = 0
        """Calls that gave other actions than in the trial."""
        self._subject, self._camera = subject, camera
        self._steps = steps = read_steps(folder, trial.id)
        self.length = int((~np.isnan(steps.executed).all(axis=1)).sum())
        self.calls: list[int] = [s for s in steps.calls.observed_step.tolist() if s < self.length]
        self._chunks = np.split(steps.calls.chunks, np.cumsum(steps.calls.chunk_steps))
        walk = partial(subject.bench.stage.walk, trial, fingerprint, steps)
        self._footage = Footage(walk, subject.viewer(trial.task), self._note_truth)

    def at(self, *steps: int) -> list[Observation]:
        """Ask for many at once: going back means playing the trial from its start."""
        return self._footage.at([min(step, self.length) for step in steps])

    def seed(self, step: int) -> int:
        return call_seed(self.trial.policy_seed, step)

    def follow(self, ahead: Sequence[int]) -> Iterator[int]:
        """Each step, with the model's memory as it was then. `ahead` will be asked for."""
        subject = self._subject
        self.at(*ahead, *(range(self.length) if subject.traits.observes else ()))
        subject.begin(self.trial.policy_seed)
        for step in range(self.length):
            if subject.traits.observes:
                subject.observe(self.at(step)[0], self._steps.executed[step - 1] if step else None)
            yield step

    def moment(self, step: int) -> Moment | None:
        """None unless the model was asked here, and gives again the actions that it gave then."""
        if step not in self.calls:
            return None
        index, [now], imaginer = self.calls.index(step), self.at(step), self._subject.imaginer
        prediction = imaginer.predict(now, self.seed(step))
        if not same(self._chunks[index], prediction.actions, ROUNDING):
            self.unrepeated += 1
            return None
        assert prediction.future is not None
        executed = int((self._steps.call[: self.length] == index).sum())
        return Moment(now, self.seed(step), prediction, prediction.future, executed)

    def encoded(self, now: Observation, own: Future, *, held: Observation | None = None) -> Future:
        """In the model's terms: what really followed `now`, or else `held` standing still."""
        steps = [now.step + offset for offset in own.offsets]
        later = self.at(*steps) if held is None else [held] * len(steps)
        return self._subject.imaginer.encode(now, later, own)

    def spread_calls(self, most: int) -> set[int]:
        """Steps of calls, evenly spaced from a first that the trial's seed draws."""
        gap = max(len(self.calls) / most, 1)
        first = np.random.default_rng(self.trial.policy_seed).uniform(0, gap)
        return {self.calls[int(place)] for place in np.arange(first, len(self.calls), gap)}

    def _note_truth(self, step: int, env: Environment) -> None:
        if self._camera is not None:
            self.truth[step] = true_pixels(env, self._subject.mapping, self._camera)
