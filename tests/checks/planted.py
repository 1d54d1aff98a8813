"""Policies and environments made from real demonstrations, in which a fault can be planted."""

import dataclasses
from functools import cache

import numpy as np

from robotrial.checks.policy import Examiner
from robotrial.checks.sample import QUICK, Demonstrations
from robotrial.checks.stage import Stage
from robotrial.core.dataset import ENVIRONMENT_STATE
from robotrial.core.environment import Step
from robotrial.core.spec import Layout, Spec
from robotrial.core.study import PolicyEntry
from robotrial.datasets import open_dataset

PUSHT, BRIDGE = "lerobot_v30_pusht", "rlds_bridge"
G1, GR1 = "lerobot_v21_g1_real_av1", "lerobot_v20_gr1_sim"


@cache
def demonstrations(folder):
    """PushT's are with the block, so that a state tells its moment."""
    state = ("observation.state", ENVIRONMENT_STATE) if folder.name == PUSHT else None
    return Demonstrations(open_dataset(str(folder), state=state), 64)


class Edited:
    """A dataset with `edit` applied to each episode."""

    def __init__(self, dataset, edit):
        self._dataset, self._edit = dataset, edit

    def __getattr__(self, name):
        return getattr(self._dataset, name)

    def __len__(self):
        return len(self._dataset)

    def __getitem__(self, index):
        episode = self._dataset[index]
        return dataclasses.replace(episode, **self._edit(episode))

    def __iter__(self):
        return (self[index] for index in range(len(self)))


def edited(data, edit):
    return Demonstrations(Edited(data.dataset, edit), 64)


class Recall:
    """Gives the action that was recorded at the nearest state, with noise, then `fault` of it."""

    cameras = ()

    def __init__(self, data, fault=lambda action, state: action, noise=0.05, seed=0, shift=0):
        self.states, self.fault, self.seed = data.states, fault, seed
        self.actions = np.vstack(
            [e.action[np.clip(np.arange(e.length) + shift, 0, e.length - 1)] for e in data.episodes]
        )
        self.noise = noise * self.actions.std(axis=0)

    def reset(self, seed):
        self.draw = np.random.default_rng([seed, self.seed])

    def act(self, observation):
        row = np.abs(self.states - observation.state).sum(axis=1).argmin()
        return self.fault(self.actions[row] + self.draw.normal(0, self.noise), observation.state)


class Sighted(Recall):
    """Its actions also depend a little on every picture."""

    cameras = None

    def act(self, observation):
        glance = sum(image[::3, ::3].std() for image in observation.images.values())
        return super().act(observation) + self.noise * np.sin(100 * glance)


def blind(function):
    function.cameras = ()
    return function


def playback(data, picture=lambda frames: frames, state=lambda state: state, part=slice(None)):
    """An environment whose starts are the demonstrations' own, two steps in."""
    episodes = [each for each in data.episodes if each.cameras][part]

    class Playback:
        max_steps = 5

        def __init__(self):
            self.reset(None)
            sizes = {name: frame.shape[:2] for name, frame in self.frames.items()}
            own = data.dataset.spec
            self.spec = Spec(own.action, Layout(len(self.state())), sizes, own.control_hz)

        def reset(self, start):
            self.episode = episodes[start.seed % len(episodes) if start else 0]
            self.frames = picture(dict(_frames(self.episode.frames, self.episode.cameras)))

        def step(self, action):
            return Step(action, False)

        def state(self):
            return state(self.episode.state[2].copy())

        def render(self, camera):
            return self.frames[camera]

    return Playback


@cache
def _frames(decode, cameras):
    return {name: next(decode(name, [2])) for name in cameras}


def examine(data, policy, env=None, env_args=None, effort=QUICK, **entry):
    stage = env and Stage(env, env_args or {}, None)
    try:
        examiner = Examiner(data, effort, stage, stage and stage.look(data, effort))
        return examiner.examine(PolicyEntry(policy=policy, **entry)).notes.checked
    finally:
        if stage:
            stage.close()


def alarms(checked):
    return {each.code: each for each in checked.findings if each.severity != "note"}


def outcome(checked, name):
    return next(check for check in checked.checks if check.name == name)
