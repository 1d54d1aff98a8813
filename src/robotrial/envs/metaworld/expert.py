"""Meta-World's own scripted policies, as one policy for every task."""

from __future__ import annotations

import warnings

import numpy as np
from metaworld.policies import ENV_POLICY_MAP

from robotrial.core.policy import Observation
from robotrial.core.spec import Array


class Expert:
    """`noise` is the standard deviation of Gaussian noise on each action, whose range is ±1."""

    privileged = True
    cameras = ()

    def __init__(self, noise: float = 0.0) -> None:
        # The scripts ask for more than full speed on purpose, and warn about it.
        warnings.filterwarnings("ignore", r"Constant\(s\) may be too high")
        self._scripts = {task: script() for task, script in ENV_POLICY_MAP.items()}
        self._noise = noise
        self.reset(0)

    def reset(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)

    def act(self, observation: Observation) -> Array:
        # Some scripts add offsets to their input in place.
        action: Array = self._scripts[observation.task].get_action(observation.raw.copy())
        action = action.clip(-1, 1)
        if self._noise:
            action = (action + self._random.normal(0, self._noise, action.shape)).clip(-1, 1)
        return action
