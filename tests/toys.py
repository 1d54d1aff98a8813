"""A point that walks to a goal, and policies for it: the rig on which faults are planted."""

import os
import signal
import time
from pathlib import Path

import numpy as np

from robotrial import Incident, Layout, Part, PolicyFault, Scene, Spec, Step


def note(file, line):
    if file:
        with Path(file).open("a") as stream:
            stream.write(f"{line}\n")


class Walk:
    """State: position (2), goal (2). An action moves the point by a tenth of itself."""

    spec = Spec(
        action=Layout.of(Part("move", 2, mode="delta"), limit=1),
        state=Layout.of(Part("position", 2), Part("goal", 2)),
        cameras={"top": (16, 16), "side": (16, 16)},
        control_hz=10,
        hold=(0, 0),
    )
    max_steps = 30
    stages = ("halfway", "there")
    incidents = ("collision",)

    def __init__(self, renders=None, pause=0):
        self.renders, self.pause = renders, pause

    def reset(self, start):
        self.start, self.steps, self.position = start, 0, np.zeros(2)
        self.goal = self.draw_goal(start.seed)
        return Scene("walk to the goal")

    def draw_goal(self, seed):
        return np.random.default_rng(seed).uniform(0.4, 1.0, 2)

    def step(self, action):
        if self.pause:
            time.sleep(self.pause)
        executed = np.clip(action, -1, 1)
        self.position = self.position + executed / 10
        self.steps += 1
        distance = np.linalg.norm(self.goal - self.position)
        halfway = distance < np.linalg.norm(self.goal) / 2
        incidents = (Incident("collision", "wall"),) if self.position[0] < -0.5 else ()
        return Step(executed, distance < 0.05, 0.5 * halfway, incidents, reward=-distance)

    def state(self):
        return np.concatenate([self.position, self.goal])

    def render(self, camera):
        if self.start.index or self.start.seed == 5:  # checks use start 0 and other seeds
            note(self.renders, f"{camera} {self.start.index} {self.steps}")
        return np.full((16, 16, 3), self.steps % 256, np.uint8)


class TwoWalks(Walk):
    tasks = ("near", "far")

    def __init__(self, task):
        super().__init__()
        self.task = task

    def reset(self, start):
        super().reset(start)
        return Scene(f"walk {self.task}")


class FewStarts(Walk):
    def draw_goal(self, seed):
        return super().draw_goal(seed % 3)


class Unseeded(Walk):
    def draw_goal(self, seed):
        return super().draw_goal(None)


class OwnGenerator(Walk):
    def __init__(self):
        super().__init__()
        self.generator = np.random.default_rng(0)

    def draw_goal(self, seed):
        return self.generator.uniform(0.4, 1.0, 2)


class Leaky(Walk):
    """A success wears out the motor for good, which no state shows at reset."""

    gain = 1.0

    def step(self, action):
        result = super().step(action * self.gain)
        if result.success:
            self.gain = 0.01
        return result


class SolvedAlready(Walk):
    def draw_goal(self, seed):
        return super().draw_goal(seed) / 100


class SometimesSolved(Walk):
    def draw_goal(self, seed):
        return super().draw_goal(seed) / (100 if seed % 4 == 0 else 1)


class NoSignal(Walk):
    def step(self, action):
        return Step(super().step(action).executed, None)


class EndsItself(Walk):
    """Like an auto-resetting environment, it would report a success if stepped past its end."""

    def step(self, action):
        result = super().step(action)
        return Step(result.executed, self.steps > 4, done=self.steps >= 4)


class Brittle(Walk):
    def step(self, action):
        if np.abs(action).max() > 100:
            raise PolicyFault("The physics blew up.")
        return super().step(action)


class Faulty(Walk):
    """Breaks on the starts in `at`: every time, or only until the file `once` exists."""

    def __init__(self, how, at, once=None):
        super().__init__()
        self.how, self.at, self.once = how, at, once

    def step(self, action):
        if self.start.seed in self.at and not (self.once and Path(self.once).exists()):
            note(self.once, "broke")
            misbehave(self.how)
        return super().step(action)


def misbehave(how):
    if how == "raise":
        raise RuntimeError("planted")
    if how == "memory":
        raise MemoryError
    if how == "connection":
        raise ConnectionResetError("the server went away")
    if how == "hang":
        time.sleep(600)
    if how == "crash":
        os.abort()
    if how == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    return {"nan": np.full(2, np.nan), "shape": np.zeros(3), "huge": np.full(2, 1e9)}[how]


def toward(observation):
    return np.clip((observation.state[2:] - observation.state[:2]) * 10, -1, 1)


toward.cameras = ()


def away(observation):
    return -np.ones(2)


class Noisy:
    """Draws from its own generator and the global one, and keeps a running average."""

    cameras = ()

    def __init__(self, noise=1.0, loads=None):
        self.noise = noise
        note(loads, os.getpid())

    def reset(self, seed):
        self.generator, self.drift = np.random.default_rng(seed), np.zeros(2)

    def act(self, observation):
        shake = self.generator.normal(size=2) + np.random.normal(size=2)  # noqa: NPY002
        self.drift = 0.9 * self.drift + 0.3 * self.noise * shake
        return toward(observation) + self.drift


class Planner:
    """Plans its whole path at the first step, so it fails if any other trial touches its state."""

    cameras = ()

    def __init__(self, loads=None, megabytes=0):
        self.weights = np.ones(megabytes * 125_000)
        note(loads, os.getpid())

    def reset(self, seed):
        self.plan = None

    def act(self, observation):
        if self.plan is None:
            self.plan = list(np.tile(observation.state[2:], (10, 1)))
        return self.plan.pop() if self.plan else np.zeros(2)


class Counting:
    """Row i of the chunk asked for at step s is (s, i) / 1000, so every action names its origin."""

    cameras = ()

    def __init__(self, length=8, cameras=(), history=1, pause=0):
        self.length, self.cameras, self.history, self.pause = length, cameras, history, pause

    def act(self, observation):
        time.sleep(self.pause)
        return np.array([(observation.step, row) for row in range(self.length)]) / 1000


class Batched:
    cameras = ()

    def __init__(self, leak=False, sizes=None):
        self.leak, self.sizes = leak, sizes

    def act(self, observation):
        return self.act_batch([observation])[0]

    def act_batch(self, observations):
        note(self.sizes, len(observations))
        time.sleep(0.002 if observations[0].step else 0.01)
        texts = [observations[0 if self.leak else i].instruction for i in range(len(observations))]
        return [
            toward(o) * (0.8 if "far" in t else 1) for o, t in zip(observations, texts, strict=True)
        ]


class BusyBatched(Batched):
    def act_batch(self, observations):
        done = time.process_time() + 0.02
        while observations[0].step == 0 and time.process_time() < done:
            pass
        return super().act_batch(observations)


class Breaks:
    """Misbehaves at the third step of the trials whose goal comes from a seed in `at`."""

    cameras = ()

    def __init__(self, how, at, unless=None):
        self.how, self.unless = how, unless
        self.goals = [Walk().draw_goal(seed)[0] for seed in at]

    def act(self, observation):
        mended = self.unless and Path(self.unless).exists()
        if observation.step == 2 and observation.state[2] in self.goals and not mended:
            return misbehave(self.how)
        return toward(observation)


class SlowToStart:
    cameras = ()
    compiled = False

    def act(self, observation):
        time.sleep(0.002 if self.compiled else 0.5)
        self.compiled = True
        return np.tile(toward(observation) / 4, (4, 1))
