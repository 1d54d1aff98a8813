"""Axes without a run: conditions, resets and checks in this process. Also a user's own axes."""

import numpy as np
from toys import Walk

from robotrial import Axis, Scene
from robotrial.axes.selection import select
from robotrial.core.environment import Start
from robotrial.core.policy import Observation
from robotrial.core.study import parse_study
from robotrial.core.trial import NOMINAL
from robotrial.envs import open_benchmark
from robotrial.rollout.manipulation import Inspector
from robotrial.rollout.survey import chosen_tasks
from robotrial.rollout.wardrobe import Wardrobe


class Fitting:
    def __init__(self, env, *axes, **keys):
        self.study = parse_study({"env": env, "policies": ["idle"], "axes": list(axes), **keys})
        self.benchmark = open_benchmark(env, self.study.env_args)
        tasks = chosen_tasks(self.study, self.benchmark)
        self.wardrobe = Wardrobe(self.study, self.benchmark, tasks)
        self.conditions = select(self.study.axes, *self.wardrobe.catalogue).conditions
        self.task = next(iter(tasks))

    def reset(self, condition=-1, seed=3, task=None):
        """`condition` is None for nominal, or an index."""
        chosen = NOMINAL if condition is None else self.conditions[condition]
        return self.wardrobe.reset(task or self.task, chosen, Start(0, seed), as_is=True)

    def check(self, named=True):
        axes = {each.axis for each in self.conditions} if named else set()
        return Inspector(self.wardrobe, self.task, lambda: None).check(self.conditions, axes)

    def expert_steps(self, prepared, mislead=lambda raw: raw):
        expert, env, steps = self.benchmark.expert(0), prepared.env, []
        while len(steps) < prepared.task.max_steps and not (steps and steps[-1].success):
            steps.append(env.step(expert.act(Observation(env.state(), raw=mislead(env.raw())))))
        return steps


class Room(Walk):
    """Its camera shows the goal as a bright pixel, on a wall whose shade a file stands for."""

    def __init__(self, wall="grey.xml", prompt_from_file=False):
        super().__init__()
        self.wall, self.prompt_from_file, self.lamp = wall, prompt_from_file, np.ones(1)

    def reset(self, start):
        super().reset(start)
        return Scene("walk to the goal" + f" {self.wall[:-4]}" * self.prompt_from_file)

    def render(self, camera):
        frame = np.full((16, 16, 3), 10 * len(self.wall), dtype=float)
        frame[tuple(np.round(self.goal * 14).astype(int))] = 250
        return (frame * self.lamp).astype(np.uint8)


def looks(observation):
    """Walks towards whatever is bright enough in the picture."""
    spots = np.argwhere(observation.images["top"][..., 0] > 200)
    return 10 * (spots[0] / 14 - observation.state[:2]) if len(spots) else np.zeros(2)


def dim(setup, level):
    setup.edit(setup.env.lamp)[:] = level


def smudge_corner(setup, level):
    def smudged(frame, camera):
        frame[:2, :2] = level
        return frame

    setup.filter_images(smudged)


lamp = Axis("lamp", dim, levels=[0.9, 0.5], nominal=1, alters="images")


def smudge(shade=255):
    return Axis("smudge", smudge_corner, levels=[shade], alters="images")
