"""A LIBERO task, and a script that solves it from the objects' true places."""

import numpy as np

from robotrial.envs import open_benchmark


def build(task, args):
    benchmark = open_benchmark("libero:libero_spatial", args | {"task_ids": task})
    return benchmark.build(benchmark.tasks[0].name)


def scripted_actions(env, side):
    for error, grip in _errors(env, side):
        yield np.array([*(12 * error), 0, 0, 0, grip])


def _errors(env, side):
    """Grip the bowl by its rim, carry it over the plate, and put it down."""
    bowl = env.raw()["akita_black_bowl_1_pos"]
    rim = bowl + np.array([0, 0.045 * side, 0.03])
    for steps, height, grip in (35, 0.1, -1), (25, 0, -1), (12, 0, 1), (20, 0.12, 1):
        for _ in range(steps):
            yield rim + np.array([0, 0, height]) - env.state()[:3], grip
    for steps, height, grip in (35, 0.12, 1), (25, 0.015, 1), (20, 0.015, -1):
        for _ in range(steps):
            seen = env.raw()
            yield seen["plate_1_pos"] + (0, 0, height) - seen["akita_black_bowl_1_pos"], grip
