"""What a tool did in each episode, and the file through which a peer's process hands that over."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Episode:
    reward: float
    actions: np.ndarray
    """(steps, dims), as the policy gave them."""


def write_episodes(folder: Path, episodes: dict[int, Episode]) -> None:
    """By seed. Each process writes one file of its own."""
    np.savez(
        folder / f"episodes-{os.getpid()}.npz",
        seeds=list(episodes),
        rewards=[each.reward for each in episodes.values()],
        **{str(seed): each.actions for seed, each in episodes.items()},
    )


def read_episodes(folder: Path) -> dict[int, Episode]:
    episodes = {}
    for path in folder.glob("episodes-*.npz"):
        with np.load(path) as saved:
            for seed, reward in zip(saved["seeds"], saved["rewards"], strict=True):
                episodes[int(seed)] = Episode(float(reward), saved[str(seed)])
    return episodes
