"""Policies to serve."""

import os
import signal

import numpy as np

from robotrial.rollout.vetting import PROBES


class Wanderer:
    """Stateful and stochastic, from its own generator and from NumPy's global one."""

    cameras = ()

    def __init__(self, size=5, gain=1.0):
        self.size, self.gain = size, gain

    def reset(self, seed):
        self.random = np.random.default_rng(seed)
        self.drift = np.zeros(self.size)

    def observe(self, observation, executed):
        self.drift += 0.01 * (observation.state[0] + (0 if executed is None else executed))

    def act(self, observation):
        self.drift = 0.5 * self.drift + self.random.normal(0, 0.2, self.size)
        return self.gain * self.drift + np.random.normal(0, 0.1, (3, self.size))  # noqa: NPY002


class Jitter:
    """Stochastic, with no state."""

    cameras = ()
    stateless = True

    def act(self, observation):
        return np.random.normal(0.1 * observation.state[0], 0.3, (2, 5))  # noqa: NPY002


class Doomed(Wanderer):
    """In its third trial after the probes, its server gets the signal ROBOTRIAL_TEST_SIGNAL."""

    trials = 0

    def reset(self, seed):
        super().reset(seed)
        self.trials += 1

    def act(self, observation):
        name = os.environ.get("ROBOTRIAL_TEST_SIGNAL")
        if name and self.trials == PROBES + 3 and observation.step:
            os.kill(os.getpid(), getattr(signal, name))
        return super().act(observation)
