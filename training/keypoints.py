"""Trains perception on frames that are labelled with where the things truly are."""

from __future__ import annotations

import numpy as np
import torch
from learning import arrays_of, fit, say, seeded, stack, tensor
from rollouts import clumsy_teacher, poses_of, roll_out, table
from torch import nn

from robotrial.core.environment import Start
from robotrial.core.spec import Array
from robotrial.policies.reference.network import Weights
from robotrial.policies.reference.perception import (
    CELL,
    CELLS,
    LAYERS,
    ROWS,
    SIGHTING_HEIGHT,
    THINGS,
    Perception,
    true_sightings,
)

_WIDTH = 32
_BATCH = 16
_SHIFT = 3  # pixels


def train_keypoints(seed: int, episodes: int, steps: int) -> dict[str, Array]:
    rng = seeded("keypoints", seed)
    geometry = _geometry()
    frames, sightings = _labelled_frames(("frames", seed), episodes, geometry["eye"])
    say(f"Perception: {len(frames)} frames")
    rays = (
        np.insert(sightings[..., :2], 2, 1, axis=-1) @ np.linalg.inv(geometry["pixel_to_table"]).T
    )
    labels = np.concatenate((rays[..., :2] / rays[..., 2:], sightings[..., 2:]), axis=-1)
    network = _network()
    fit(network, lambda: _loss(network, *_batch(frames, labels, rng)), steps, rate=6e-3)
    arrays = arrays_of(network, "keypoints") | geometry
    _report(
        arrays,
        *_labelled_frames(("held-out frames", seed), max(episodes // 20, 1), geometry["eye"]),
    )
    return arrays


def _geometry() -> dict[str, Array]:
    env = table("pick-place")
    env.reset(Start(0, 0))
    lens = env.calibration("front")
    project = lens.intrinsics @ np.linalg.inv(lens.camera_to_world)[:3]
    table_to_pixel = np.column_stack((project[:, :2], project[:, 2:] @ (SIGHTING_HEIGHT, 1)))
    return {"eye": lens.camera_to_world[:3, 3], "pixel_to_table": np.linalg.inv(table_to_pixel)}


def _labelled_frames(purpose: object, episodes: int, eye: Array) -> tuple[Array, Array]:
    frames, poses = [], []
    for episode in roll_out(clumsy_teacher, purpose, episodes, frame_every=8, most_steps=64):
        frames += episode.frames.values()
        poses += [poses_of(episode.snapshots[step]) for step in episode.frames]
    return np.array(frames), true_sightings(np.array(poses), eye)


def _network() -> nn.Module:
    shapes = (
        (3, _WIDTH, CELL),
        (_WIDTH, _WIDTH, 3),
        (_WIDTH, _WIDTH, 3),
        (_WIDTH, 5 * len(THINGS), 1),
    )
    layers = (
        nn.Conv2d(*shape, stride, "same" if stride == 1 else 0, dilation)
        for shape, (stride, dilation) in zip(shapes, LAYERS, strict=True)
    )
    return stack(*layers).to(memory_format=torch.channels_last)


def _batch(frames: Array, labels: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Shifted a little, and lit a little differently."""
    chosen = rng.integers(len(frames), size=_BATCH)
    right, down = rng.integers(-_SHIFT, _SHIFT + 1, size=2)
    pixels = np.roll(frames[chosen], (down, right), axis=(1, 2))[:, ROWS].astype(np.float32)
    pixels *= (rng.normal(1, 0.04, (_BATCH, 1, 1, 1)) / 64).astype(np.float32)
    return pixels - 2, labels[chosen] + (right, down, 0, 0)


def _loss(network: nn.Module, pixels: Array, labels: Array) -> torch.Tensor:
    maps = network(tensor(pixels).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
    votes = maps.reshape(_BATCH, len(CELLS), len(THINGS), -1).permute(0, 2, 3, 1)
    truth, cells = tensor(labels), tensor(CELLS.T / CELL)
    place = truth[..., :2] / CELL
    log_shares = votes[:, :, 0].log_softmax(-1)
    shares = log_shares.exp()
    found = (shares[:, :, None] * votes[:, :, 1:]).sum(-1)
    near = (1 - (cells - place[..., None]).abs()).clamp(min=0).prod(2)
    wrong_cell = -(near * log_shares).sum(-1).mean()
    miss = (found[..., :2] + shares @ cells.T - place).abs().sum(-1).mean()
    return 0.3 * wrong_cell + miss + 0.3 * (found[..., 2:] - truth[..., 2:]).square().sum(-1).mean()


def _report(arrays: dict[str, Array], frames: Array, truth: Array) -> None:
    see = Perception(Weights(arrays, {}))
    errors = np.array([see(frame) for frame in frames]) - truth
    misses = np.percentile(1000 * np.hypot(errors[..., 0], errors[..., 1]), (50, 90, 99))
    say("Perception misses by {:.1f} mm (median), {:.1f} (90%), {:.1f} (99%)".format(*misses))
    say(f"Mean squared error of a block's yaw features: {np.mean(errors[:, :3, 2:] ** 2):.2f}")
