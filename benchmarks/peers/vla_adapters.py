"""vla-eval benchmarks. It ships one for LIBERO; the others are written as its docs say.

A plain adapter is given one action at a time, and returns the simulator's observation after each.
A hand-tuned one (`tuned`) is given a whole chunk, and draws only the frame after its last action,
unless the episode is filmed. So it also spares the server's round trip on every other step.
"""

from __future__ import annotations

from abc import abstractmethod

import numpy as np
from episodes import Episode
from rows import METAWORLD_TASK
from vla_eval.benchmarks.base import StepBenchmark, StepResult

PLAYED: dict[int, Episode] = {}
"""This process's finished episodes, by seed."""


class Adapter(StepBenchmark):
    """Seeds, the step limit and the record of rewards and actions."""

    def __init__(self, first_seed: int, steps: int, tuned: bool, filmed: bool) -> None:
        super().__init__()
        self._first_seed, self._limit, self.tuned, self._filmed = first_seed, steps, tuned, filmed
        self.build()

    @abstractmethod
    def build(self) -> None: ...

    @abstractmethod
    def begin(self, seed: int) -> None: ...

    @abstractmethod
    def advance(self, action: np.ndarray) -> tuple[float, bool]:
        """The reward, and whether the task is done."""

    @abstractmethod
    def look(self) -> tuple[np.ndarray, np.ndarray]:
        """The picture and the state."""

    def get_tasks(self):
        return [{"name": type(self).__name__}]

    def reset(self, task):
        self._seed = self._first_seed + task["episode_idx"]
        self._reward, self._actions = 0.0, []
        self.begin(self._seed)
        return self._observe()

    def step(self, action):
        chunk = np.atleast_2d(action["actions"])
        for count, each in enumerate(chunk, 1):
            reward, success = self.advance(each)
            self._reward += reward
            self._actions.append(each)
            done = success or len(self._actions) == self._limit
            seen = self._observe() if self._filmed or (count == len(chunk) and not done) else None
            if done:
                break
        return StepResult(seen, reward, done, {"success": success})

    def _observe(self):
        image, state = self.look()
        self._recorder.record_video(image)
        return {"images": {"image": image}, "states": state}

    def make_obs(self, raw_obs, task):
        return raw_obs

    def get_step_result(self, step_result):
        PLAYED[self._seed] = Episode(self._reward, np.array(self._actions))
        return step_result.info


class MetaWorld(Adapter):
    """LeRobot's camera and starts, without the seconds that building `MT1` takes."""

    def build(self):
        from metaworld.env_dict import ALL_V3_ENVIRONMENTS

        kind = ALL_V3_ENVIRONMENTS[METAWORLD_TASK]
        self._env = env = kind(render_mode="rgb_array", camera_name="corner2")
        env.model.camera("corner2").pos = 0.75, 0.075, 0.7
        env._set_task_called, env._freeze_rand_vec, env.seeded_rand_vec = True, False, True

    def begin(self, seed):
        self._env.seed(seed)
        self._state = self._env.reset()[0]

    def advance(self, action):
        self._state, reward, _, _, info = self._env.step(action)
        return reward, bool(info["success"])

    def look(self):
        return np.ascontiguousarray(self._env.render()[::-1, ::-1]), self._state[:4]

    def cleanup(self):
        self._env.close()


class _Gymnasium(Adapter):
    def begin(self, seed):
        self._seen = self._env.reset(seed=seed)[0]

    def advance(self, action):
        self._seen, reward, done, _, _ = self._env.step(action)
        return reward, bool(done)


class PushT(_Gymnasium):
    def build(self):
        from gym_pusht.envs import PushTEnv

        self._env = PushTEnv(obs_type="state" if self.tuned else "pixels_agent_pos")

    def look(self):
        if self.tuned:
            return self._env._render(), self._seen[:2]
        return self._seen["pixels"], self._seen["agent_pos"]


class Aloha(_Gymnasium):
    """As shipped, gym-aloha draws three cameras at every step, and returns one."""

    def build(self):
        from gym_aloha.env import AlohaEnv

        self._env = AlohaEnv("transfer_cube", obs_type="pixels_agent_pos")
        if self.tuned:
            task = self._env._env.task
            task.get_observation = lambda physics: {"agent_pos": task.get_qpos(physics)}
            self._env._format_raw_obs = dict

    def look(self):
        image = self._env._render() if self.tuned else self._seen["pixels"]["top"]
        return image, self._seen["agent_pos"]
