"""Two world action models for `tabletop:pick-place`. They imagine alike; one acts on it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from robotrial.core.policy import Future, Observation, Prediction
from robotrial.core.spec import Array
from robotrial.core.world import Coupling
from robotrial.policies.imagining import call_seed
from robotrial.policies.reference.base import Reference
from robotrial.policies.reference.language import Reader
from robotrial.policies.reference.motion import CHUNK, HAND
from robotrial.policies.reference.network import SHIPPED
from robotrial.policies.reference.perception import Perception, resize
from robotrial.policies.reference.world_flow import (
    CHANGE_SPREAD,
    LATENT_SIZE,
    OFFSETS,
    Flow,
    course,
    from_latent,
    situation,
    to_latent,
)
from robotrial.policies.reference.world_painter import Painter
from robotrial.policies.world_arguments import check_later, check_mode, latent_of, step_counts

WEIGHTS = SHIPPED / "world.npz"


class _Imaginer(Reference):
    supports: ClassVar[frozenset[str]]
    sampling: ClassVar[Mapping[str, int]] = {"video_steps": 8, "action_steps": 8}
    _acts_on_future: ClassVar[bool]

    def __init__(self, checkpoint: str | Path | None = None) -> None:
        super().__init__(checkpoint or WEIGHTS)
        self.factors["model"] = self.name
        self._see, self._read = Perception(self.weights), Reader(self.weights)
        self._future, self._inverse, self._direct = (
            Flow(self.weights, name) for name in ("future", "inverse", "direct")
        )
        self._paint = Painter(self.weights)
        self._seed = 0

    def reset(self, seed: int) -> None:
        self._seed = seed

    def act(self, observation: Observation) -> Array:
        return self.predict(observation, call_seed(self._seed, observation.step)).actions

    def predict(
        self,
        observation: Observation,
        seed: int,
        future: Future | Literal["own", "skip"] = "own",
        sampling: Mapping[str, int] | None = None,
    ) -> Prediction:
        check_mode(future, self.supports, f"reference:{self.name}")
        steps = step_counts(self.sampling, sampling)
        video_noise, action_noise = (np.random.default_rng([seed, each]) for each in range(2))
        hand, sightings = self.state(observation), self._see(self.frame(observation))
        order = self._read(observation.instruction)
        now = situation(hand, sightings[order.target], sightings[order.destination])

        latent = None
        if isinstance(future, Future):
            latent = _latent(future)
        elif future == "own":
            change = self._future(now, steps["video_steps"], video_noise)
            latent = _imagined(hand, sightings, order.target, change)
        if latent is not None and self._acts_on_future:
            actions = self._inverse(course(hand, latent), steps["action_steps"], action_noise)
        else:
            actions = self._direct(now, steps["action_steps"], action_noise)

        ran = steps if future == "own" else steps | {"video_steps": 0}
        return Prediction(
            actions.reshape(CHUNK, -1).clip(-1, 1),
            None if latent is None else Future(OFFSETS, latent),
            # Perception and the reader are one call each. It has no tokens and no cache.
            ran | {"network_calls": 2 + sum(ran.values())},
        )

    def encode(self, observation: Observation, later: Sequence[Observation]) -> Future:
        check_later(later, OFFSETS)
        hands = np.array([self.state(each) for each in later])
        sightings = np.array([self._see(self.frame(each)) for each in later])
        return Future(OFFSETS, to_latent(self.state(observation), hands, sightings))

    def decode(self, future: Future) -> Future:
        frames = np.array(list(map(self._paint, *from_latent(_latent(future)))))
        return replace(future, images={"front": frames})

    def dream(self, observation: Observation, prediction: Prediction) -> Observation:
        """The end of the chunk, as a frame that it must perceive again. Joints are not imagined."""
        assert prediction.future is not None
        hands, sightings = from_latent(_latent(prediction.future))
        frame = resize(self._paint(hands[-1], sightings[-1]), len(self.frame(observation)))
        state = np.concatenate((hands[-1], observation.state[HAND:]))
        step = observation.step + OFFSETS[-1]
        return Observation(state, {"front": frame}, observation.instruction, step, observation.task)


class Dreamer(_Imaginer):
    """Takes its actions from the future, by inverse dynamics. With none, it is a `Bystander`."""

    name = "dreamer"
    coupling: ClassVar[Coupling] = "sequential"
    supports = frozenset({"skip", "inject"})
    _acts_on_future = True


class Bystander(_Imaginer):
    """Imagines, and acts on the present alone. It declares no coupling: that must be measured."""

    name = "bystander"
    supports = frozenset({"inject"})
    _acts_on_future = False


def _latent(future: Future) -> Array:
    return latent_of(future, OFFSETS, (LATENT_SIZE,))


def _imagined(hand: Array, sightings: Array, target: int, sample: Array) -> Array:
    """Only the hand and the block that the instruction names can move."""
    change = sample.reshape(len(OFFSETS), -1) * CHANGE_SPREAD
    later = np.repeat(sightings[None], len(OFFSETS), axis=0)
    later[:, target, :2] += change[:, HAND:]
    return to_latent(hand, hand + change[:, :HAND], later)
