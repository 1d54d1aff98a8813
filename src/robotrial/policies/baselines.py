"""Policies that know nothing of the task: what a score must beat to mean anything."""

from __future__ import annotations

import numpy as np

from robotrial.core.errors import InputError
from robotrial.core.policy import Observation
from robotrial.core.spec import Array, Spec


class Idle:
    """Holds still."""

    cameras = ()

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._action: Array | None = None

    def reset(self, seed: int) -> None:
        self._action = None

    def act(self, observation: Observation) -> Array:
        self._action = self._spec.hold_action(observation.state, self._action)
        return self._action


class Random:
    """Draws each action uniformly within its bounds."""

    cameras = ()

    def __init__(self, spec: Spec) -> None:
        low, high = (spec.action.low, spec.action.high) if spec.action else (None, None)
        if low is None or high is None or not np.isfinite([low, high]).all():
            raise InputError(
                "`random` needs finite action bounds: set `low` and `high` in the Spec."
            )
        self._low, self._high = np.array(low), np.array(high)
        self.reset(0)

    def reset(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)

    def act(self, observation: Observation) -> Array:
        return self._random.uniform(self._low, self._high)
