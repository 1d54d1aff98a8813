"""Policies to serve."""

import numpy as np


class Wanderer:
    """Stateful and stochastic, from its own generator and from NumPy's global one."""

    cameras = ()

    def __init__(self, size=4, gain=1.0):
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
        return np.random.normal(0.1 * observation.state[0], 0.3, (2, 4))  # noqa: NPY002
