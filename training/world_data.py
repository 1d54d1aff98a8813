"""Episodes of pick-place for the world action models, cut into windows of one chunk."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from rollouts import ABOVE_EVERY_RUN, clumsy_teacher, hand_of, poses_of, table
from teacher import teach

from robotrial.core.environment import Start
from robotrial.core.seeds import derive_seed
from robotrial.core.spec import Array
from robotrial.envs.tabletop.snapshot import Snapshot
from robotrial.policies.reference.motion import CHUNK
from robotrial.policies.reference.perception import true_sightings
from robotrial.policies.reference.world_flow import OFFSETS

TASK = "pick-place"
_MOST_CHUNKS = 14
_SLIPS = 0.3  # the share of chunks
_MISJUDGED = 0.012  # metres


class Windows(NamedTuple):
    """One row for each step. Axis 1 of the first two is the present, then each offset."""

    hands: Array
    pairs: Array
    """The true sightings of target and destination."""
    chunks: Array
    """The actions that were executed."""
    clean: Array
    """No slip falls into the window, so it shows what should happen."""


def collect(seed: int, episodes: int, eye: Array) -> Windows:
    parts = [_windows(derive_seed("world", seed, index), eye) for index in range(episodes)]
    return Windows(*map(np.concatenate, zip(*parts, strict=True)))


def _windows(seed: int, eye: Array) -> Windows:
    """It goes on after the success, so that the last steps have a future too."""
    env, rng = table(TASK), np.random.default_rng(seed)
    env.reset(Start(0, ABOVE_EVERY_RUN + seed))
    steps, actions, clean, done = [env.raw()], [], [], False
    for _ in range(_MOST_CHUNKS):
        last, slips = done, not done and rng.random() < _SLIPS
        for action in _slip(steps[-1], rng) if slips else teach(steps[-1]):
            outcome = env.step(action)
            steps.append(env.raw())
            actions.append(outcome.executed)
            clean.append(not slips)
            done |= bool(outcome.success)
        if last:
            break
    begin = np.arange(len(steps) - CHUNK)[:, None]
    moments, chunk = begin + np.array((0, *OFFSETS)), begin + np.arange(CHUNK)
    poses = np.array([poses_of(now)[[now.target, now.destination]] for now in steps])
    return Windows(
        np.array([hand_of(now) for now in steps], dtype=np.float32)[moments],
        true_sightings(poses, eye).astype(np.float32)[moments],
        np.array(actions, dtype=np.float32)[chunk],
        np.array(clean)[chunk].all(axis=1),
    )


def _slip(now: Snapshot, rng: np.random.Generator) -> Array:
    """The teacher misjudges where things are, and drifts. Misses and recoveries follow."""
    things = list(now.things)
    for index in {now.target, now.destination} - {now.held}:
        pose = things[index].pose
        x, y = rng.normal(pose[:2], _MISJUDGED * (1 if index == now.target else 2))
        things[index] = things[index]._replace(pose=pose._replace(x=x, y=y))
    return clumsy_teacher(now._replace(things=tuple(things)), rng)[: rng.integers(4, CHUNK + 1)]
