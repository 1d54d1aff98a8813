"""Ways to drive the tabletop in tests, through its actions alone."""

import numpy as np

from robotrial.core.environment import Start
from robotrial.core.policy import Observation

OPEN, CLOSE = -1, 1


def act(env, action, times=1):
    return [env.step(np.array(action, dtype=float)) for _ in range(times)]


def go(env, x, y, z, grip, yaw=None):
    """Move the hand in a straight line, and let it settle."""
    steps = []
    for _ in range(30):
        aim = env.raw().aim
        move = np.subtract((x, y, z), aim[:3]) / 0.02
        turn = 0 if yaw is None else (yaw - aim.yaw) / 0.15
        steps += act(env, (*move / max(1, *abs(move)), turn, grip))
    return steps


def follow(env, policy, run_on=0, mislead=lambda raw: raw):
    """The steps until `run_on` after the first success, or until the limit."""
    steps, end = [], env.design.max_steps
    while len(steps) < end:
        steps.append(env.step(policy.act(Observation(env.state(), raw=mislead(env.raw())))))
        if steps[-1].success:
            end = min(end, len(steps) + run_on)
    return steps


def rollout(env, policy, seed, **options):
    env.reset(Start(0, seed))
    policy.reset(seed + 1000)
    return follow(env, policy, **options)
