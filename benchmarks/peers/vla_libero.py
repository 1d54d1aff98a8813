"""vla-eval's own LIBERO benchmark, with the other tools' seeds and a record of its actions."""

from __future__ import annotations

import numpy as np
from episodes import Episode
from libero_assets import use_test_assets
from rows import SIMULATORS
from vla_adapters import PLAYED
from vla_eval.benchmarks.libero.benchmark import LIBEROBenchmark


class Libero(LIBEROBenchmark):
    def __init__(self, first_seed: int, steps: int, tuned: bool, filmed: bool) -> None:
        # LeRobot's checkpoints expect rotations as robosuite converts them.
        super().__init__(send_wrist_image=True, send_state=True, quat_no_antipodal=True)
        self._first_seed, self._limit = first_seed, steps
        use_test_assets()
        if tuned:
            self._draw_once_a_chunk()

    def reset(self, task):
        # As shipped it seeds once, so the furniture's places would depend on the shard.
        self.env_seed = self._first_seed + task["episode_idx"]
        if self._env is not None:
            self._env.seed(self.env_seed)
        self._reward, self._actions = 0.0, []
        return super().reset(task)

    def step(self, action):
        for each in np.atleast_2d(action["actions"]):
            result = super().step({"actions": each})
            self._reward += result.reward
            self._actions.append(each)
            if self.check_done(result):
                break
        return result

    def check_done(self, step_result):
        return step_result.done or len(self._actions) == self._limit

    def get_step_result(self, step_result):
        PLAYED[self.env_seed] = Episode(self._reward, np.array(self._actions))
        return super().get_step_result(step_result)

    def _draw_once_a_chunk(self) -> None:
        """robosuite's camera sensors keep their timers, and get a blank where nobody will look."""
        from robosuite.utils.binding_utils import MjSim

        draw, simulator = MjSim.render, SIMULATORS["libero"]
        blank = np.zeros((*simulator.frame, 3), np.uint8)

        def when_needed(sim, **view):
            step = self._env.env.timestep - self.num_steps_wait if self._env else -1
            needed = 0 <= step < self._limit and step % simulator.chunk == 0
            return draw(sim, **view) if needed else blank

        MjSim.render = when_needed
