"""Trains the head on true states with noise like perception's, and the copycat on the expert."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from learning import arrays_of, descend, fit, perceptron, say, seeded, tensor
from rollouts import Actor, Episode, hand_of, order_of, poses_of, roll_out, tally
from teacher import teach
from torch.nn.functional import mse_loss, smooth_l1_loss

from robotrial.core.policy import Observation
from robotrial.core.spec import Array
from robotrial.envs.tabletop.expert import Expert
from robotrial.envs.tabletop.snapshot import Snapshot
from robotrial.policies.reference.base import ACTION
from robotrial.policies.reference.motion import CHUNK, Head, features, recent_motion
from robotrial.policies.reference.network import Weights
from robotrial.policies.reference.perception import true_sightings
from robotrial.policies.reference.policies import Copycat

_BATCH = 256
_ROUNDS = (0.2, 0.4, 0.6)  # shares of training after which the head's own episodes are labelled
_MISSES = (0.0005, 0.002, 0.003, 0.005)  # standard deviations of a sighting, in metres


class Lessons(NamedTuple):
    """One row for each step. `pairs` holds the true sightings of target and destination."""

    hands: Array
    pairs: Array
    skills: Array
    chunks: Array

    @classmethod
    def of(cls, episodes: list[Episode], eye: Array) -> Lessons:
        steps = [now for episode in episodes for now in episode.snapshots]
        poses = np.array([poses_of(now)[[now.target, now.destination]] for now in steps])
        return cls(
            np.array([hand_of(now) for now in steps]),
            true_sightings(poses, eye),
            np.array([order_of(now).skill for now in steps]),
            np.array([teach(now).ravel() for now in steps], dtype=np.float32),
        )


def train_head(
    seed: int, episodes: list[Episode], eye: Array, steps: int, saves: set[int]
) -> Iterator[tuple[int, dict[str, Array]]]:
    """Behaviour cloning with rounds of DAgger. Yields the arrays at each step of `saves`."""
    rng = seeded("head", seed)
    lessons = Lessons.of(episodes, eye)
    say(f"Head: {len(lessons.hands)} states")

    def inputs(rows: Array) -> torch.Tensor:
        seen = blurred(lessons.pairs[rows], rng)
        return tensor(features(lessons.hands[rows], seen[:, 0], seen[:, 1], lessons.skills[rows]))

    def loss() -> torch.Tensor:
        rows = rng.integers(len(lessons.hands), size=_BATCH)
        # Nearly the absolute error: where the label is in doubt, choose rather than average.
        return smooth_l1_loss(network(inputs(rows)), tensor(lessons.chunks[rows]), beta=0.03)

    network = perceptron(inputs(np.arange(1)).shape[1], 192, 192, 192, CHUNK * ACTION.size)
    rounds = {round(share * steps) for share in _ROUNDS}
    for step in descend(network, loss, steps):
        if step in saves:
            yield step, arrays_of(network, "head")
        if step in rounds:
            student = _student(Head(Weights(arrays_of(network, "head"), {})), eye)
            own = list(roll_out(student, ("dagger", seed, step), len(episodes) // 4, most_steps=96))
            say(f"  on its own: {tally(own)}")
            lessons = Lessons(*map(np.concatenate, zip(lessons, Lessons.of(own, eye), strict=True)))


def blurred(sightings: Array, rng: np.random.Generator) -> Array:
    """As perception might give them: a little off, and unsure of the yaw to any degree."""
    each = (*sightings.shape[:-1], 1)
    noise = rng.normal(size=sightings.shape)
    sure = rng.random(each)
    place = sightings[..., :2] + rng.choice(_MISSES, each) * noise[..., :2]
    yaw = sure * sightings[..., 2:] + np.sqrt(sure * (1 - sure) / 2) * noise[..., 2:]
    return np.concatenate((place, yaw), axis=-1)


def _student(head: Head, eye: Array) -> Actor:
    def act(now: Snapshot, rng: np.random.Generator) -> Array:
        seen = blurred(true_sightings(poses_of(now), eye), rng)
        return head(np.array(hand_of(now)), seen, order_of(now))

    return act


def train_copycat(seed: int, episodes: int, steps: int) -> dict[str, Array]:
    """Plain behaviour cloning of the built-in expert, from the last few states alone."""
    rng = seeded("copycat", seed)
    motions, chunks = [], []
    for episode in _expert_episodes(("copycat", seed), episodes):
        at = np.arange(len(episode.actions))[:, None]
        past, coming = at + np.arange(1 - Copycat.history, 1), at + np.arange(CHUNK)
        hands = np.array([hand_of(now) for now in episode.snapshots])
        motions.append(recent_motion(hands.take(past, axis=0, mode="clip")))
        chunks.append(np.array(episode.actions).take(coming, axis=0, mode="clip"))
    inputs, labels = tensor(np.concatenate(motions)), tensor(np.concatenate(chunks)).flatten(1)
    say(f"Copycat: {len(inputs)} states")
    network = perceptron(inputs.shape[1], 96, 96, labels.shape[1])

    def loss() -> torch.Tensor:
        rows = rng.integers(len(inputs), size=_BATCH)
        return mse_loss(network(inputs[rows]), labels[rows])

    fit(network, loss, steps, rate=1e-2)
    return arrays_of(network, "copycat")


def _expert_episodes(purpose: object, count: int) -> Iterator[Episode]:
    expert = Expert()

    def act(now: Snapshot, rng: np.random.Generator) -> Array:
        return expert.act(Observation(np.empty(0), raw=now))[None]

    for episode in roll_out(act, purpose, count):
        expert.reset(0)
        yield episode
