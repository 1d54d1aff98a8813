"""Trains reference:dreamer and bystander, on reference:camera's perception and reader.

It needs PyTorch and OpenGL: python training/world.py
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path

# PyTorch is imported before MuJoCo draws a frame: the other order can crash.
import numpy as np
import torch
from acting import blurred
from learning import arrays_of, fit, perceptron, say, seeded, tensor
from rollouts import clumsy_teacher, hand_of, poses_of, roll_out
from torch.nn.functional import mse_loss, smooth_l1_loss
from world_data import TASK, Windows, collect

from robotrial.core.spec import Array
from robotrial.policies.reference.network import SHIPPED, Weights
from robotrial.policies.reference.perception import THINGS, true_sightings
from robotrial.policies.reference.world import WEIGHTS
from robotrial.policies.reference.world_flow import (
    CHANGE_SPREAD,
    course,
    flow_input,
    situation,
    to_latent,
)
from robotrial.policies.reference.world_painter import PATCH, SIDE, Lens, patch_features

_EPISODES = 1500
_FILMED_EPISODES = 400
_STEPS = {"future": 14_000, "inverse": 6_000, "direct": 12_000, "painter": 36_000}
_BATCH = 256
_WIDTH = 192
_FRAMES, _PATCHES = 48, 32  # of one batch of the painter, and of each of its frames
_BORROWED = ("keypoints.", "reader.", "vocabulary", "eye", "pixel_to_table")

Lesson = Callable[[Windows, np.random.Generator], tuple[Array, Array]]
"""A batch of conditions, and of what should be sampled under them."""


def train(seed: int, effort: float, camera: Path, out: Path) -> None:
    def scaled(amount: int) -> int:
        return max(round(effort * amount), 50)

    shared = Weights.load(camera)
    arrays = {name: array for name, array in shared.arrays.items() if name.startswith(_BORROWED)}
    windows = collect(seed, scaled(_EPISODES), shared["eye"])
    clean = Windows(*(column[windows.clean] for column in windows))
    say(f"{len(windows.clean)} windows, {len(clean.clean)} of them without a slip")
    for name, lesson, data in (
        ("future", _future, clean),
        ("inverse", _inverse, windows),
        ("direct", _direct, clean),
    ):
        arrays |= train_flow(name, seed, lesson, data, scaled(_STEPS[name]))
    arrays |= train_painter(seed, shared, scaled(_FILMED_EPISODES), scaled(_STEPS["painter"]))
    steps = sum(map(scaled, _STEPS.values()))
    Weights(arrays, {"data": TASK, "training_steps": steps, "training_seed": seed}).save(out)
    say(f"Wrote {out}")


def train_flow(name: str, seed: int, lesson: Lesson, data: Windows, steps: int) -> dict[str, Array]:
    say(f"Flow: {name}")
    rng = seeded(name, seed)

    def batch() -> tuple[torch.Tensor, torch.Tensor]:
        rows = rng.integers(len(data.clean), size=_BATCH)
        condition, goal = lesson(Windows(*(column[rows] for column in data)), rng)
        goal = goal.reshape(_BATCH, -1)
        noise, time = rng.standard_normal(goal.shape), rng.random((_BATCH, 1))
        between = noise + time * (goal - noise)
        return tensor(flow_input(condition, between, time)), tensor(goal - noise)

    def loss() -> torch.Tensor:
        inputs, velocity = batch()
        return mse_loss(network(inputs), velocity)

    first, last = (each.shape[1] for each in batch())
    network = perceptron(first, _WIDTH, _WIDTH, _WIDTH, last)
    fit(network, loss, steps)
    return arrays_of(network, name)


def _future(batch: Windows, rng: np.random.Generator) -> tuple[Array, Array]:
    moving = np.concatenate((batch.hands, batch.pairs[:, :, 0, :2]), axis=-1)
    return _situation(batch, rng), (moving[:, 1:] - moving[:, :1]) / CHANGE_SPREAD


def _inverse(batch: Windows, rng: np.random.Generator) -> tuple[Array, Array]:
    """The path is a little off, as an imagined one is."""
    hand, hands = batch.hands[:, 0], batch.hands[:, 1:]
    hands = hands + 0.03 * CHANGE_SPREAD[: hands.shape[-1]] * rng.standard_normal(hands.shape)
    unread = np.zeros((*hands.shape[:2], len(THINGS), 4))
    return course(hand, to_latent(hand, hands, unread)), batch.chunks


def _direct(batch: Windows, rng: np.random.Generator) -> tuple[Array, Array]:
    return _situation(batch, rng), batch.chunks


def _situation(batch: Windows, rng: np.random.Generator) -> Array:
    seen = blurred(batch.pairs[:, 0], rng)
    return situation(batch.hands[:, 0], seen[:, 0], seen[:, 1])


def train_painter(seed: int, shared: Weights, episodes: int, steps: int) -> dict[str, Array]:
    rng = seeded("painter", seed)
    films = roll_out(clumsy_teacher, ("painter", seed), episodes, (TASK,), frame_every=5)
    shots = [(film.snapshots[at], frame) for film in films for at, frame in film.frames.items()]
    say(f"Painter: {len(shots)} frames")
    frames = np.array([frame for _, frame in shots])
    colours = frames.reshape(-1, SIDE, PATCH, SIDE, PATCH, 3).swapaxes(2, 3)
    hands = np.array([hand_of(now) for now, _ in shots])
    sightings = true_sightings(np.array([poses_of(now) for now, _ in shots]), shared["eye"])
    marks = Lens(shared).marks(hands, sightings)

    def batch() -> tuple[torch.Tensor, torch.Tensor]:
        rows = rng.integers(len(shots), size=_FRAMES)
        patches = _patches(marks[rows], rng)
        inputs = patch_features(patches, marks[rows], hands[rows], sightings[rows])
        truth = colours[rows[:, None], patches[:, 0], patches[:, 1]]
        return tensor(inputs), tensor(truth).flatten(2) / 128 - 1

    def loss() -> torch.Tensor:
        inputs, truth = batch()
        return smooth_l1_loss(network(inputs), truth, beta=0.05)

    first, last = (each.shape[-1] for each in batch())
    network = perceptron(first, 96, 96, 96, last)
    fit(network, loss, steps, rate=8e-3)
    return arrays_of(network, "painter")


def _patches(marks: Array, rng: np.random.Generator) -> Array:
    """Half from anywhere, and half from around the things and the hand, which are small."""
    chosen = rng.integers(len(THINGS) + 1, size=_PATCHES // 2)
    spread = np.array((3, 3, 3, 7, 7, 8))[chosen]
    pixels = rng.normal(marks[:, chosen, 1::-1].swapaxes(1, 2), spread)
    around = (pixels // PATCH).clip(0, SIDE - 1).astype(int)
    return np.concatenate((around, rng.integers(SIDE, size=around.shape)), axis=-1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1.0, help="scales episodes and steps")
    parser.add_argument("--camera", type=Path, default=SHIPPED / "camera.npz")
    parser.add_argument("--out", type=Path, default=WEIGHTS, help="default: the package's weights")
    train(**vars(parser.parse_args()))
