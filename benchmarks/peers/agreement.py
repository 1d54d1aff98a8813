"""Whether two tools played the same episodes."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from episodes import Episode
from rows import Simulator

FIRST_CHUNK_TOLERANCE = 1e-4
"""In units of the actions' spread. Batches and threads move an action by rounding alone."""
ACTION_TOLERANCE = 2e-3
"""For later chunks, where that rounding may have changed a few pixels."""
REWARD_TOLERANCE = 1e-4
"""Of an episode's summed reward: relative, or absolute below 1."""
LEAST_SHARE = 0.75
"""Of long episodes. Rounding can tip a pixel or a contact, after which two runs part for good."""


@dataclass(frozen=True)
class Agreement:
    episodes: int
    same_reward: int
    """Episodes with the same length and summed reward."""
    same_actions: int
    """Episodes with the same length, and the same action at every step."""
    first_chunk_gap: float
    """The largest difference in any episode's first chunk, before two runs can have parted."""
    largest_gap: float

    @property
    def exact(self) -> bool:
        """What a short job must reach."""
        return self.close and self.same_reward == self.same_actions == self.episodes

    @property
    def close(self) -> bool:
        """What a long job must reach."""
        enough = self.same_reward >= LEAST_SHARE * self.episodes
        return enough and self.first_chunk_gap <= FIRST_CHUNK_TOLERANCE

    def __str__(self) -> str:
        return (
            f"same reward in {self.same_reward} and same actions in {self.same_actions} of "
            f"{self.episodes} episodes; actions differ by {self.first_chunk_gap:.1e} in the first "
            f"chunk and {self.largest_gap:.1e} in all"
        )


def compare(
    ours: dict[int, Episode], theirs: dict[int, Episode], simulator: Simulator
) -> Agreement:
    same_reward, same_actions, first, largest = 0, 0, [], []
    for seed, one in ours.items():
        other = theirs[seed]
        steps = min(len(one.actions), len(other.actions))
        gaps = np.abs(one.actions[:steps] - other.actions[:steps]) / simulator.action_spread
        first.append(gaps[: simulator.chunk].max())
        largest.append(gaps.max())
        if len(one.actions) == len(other.actions):
            same_actions += bool(gaps.max() <= ACTION_TOLERANCE)
            same_reward += math.isclose(
                one.reward, other.reward, rel_tol=REWARD_TOLERANCE, abs_tol=REWARD_TOLERANCE
            )
    return Agreement(
        len(ours), same_reward, same_actions, float(np.max(first)), float(np.max(largest))
    )
