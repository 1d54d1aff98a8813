"""What axes cost: each level against nominal, step for step, and a whole sweep.

    python benchmarks/axes.py steps [AXIS ...]
    python benchmarks/axes.py sweep [STARTS_A_TASK]

`steps` plays the same starts under every level, with two 96 px frames for each chunk of 8 actions.
It counts resets and leaves out the policy's network, whose constant cost would bring every ratio
closer to 1. `sweep` times a whole `robotrial run` process on two workers: checks, expert control,
videos and report. Run them on an otherwise idle machine.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

os.environ.setdefault("LP_NUM_THREADS", "0")  # as in a run with several workers

import polars as pl
from harness import ROBOTRIAL, measure

from robotrial.axes.selection import select
from robotrial.core.environment import Start
from robotrial.core.perturbation import NotApplicable
from robotrial.core.policy import Observation
from robotrial.core.study import parse_study
from robotrial.core.trial import NOMINAL
from robotrial.envs import open_benchmark
from robotrial.rollout.wardrobe import Wardrobe

STARTS, CHUNK = 9, 8
TASKS = ("pick-place", "push")  # the second only for levels that the first lacks


def seconds_a_step(wardrobe, task, condition, seed):
    begin = time.process_time()
    prepared = wardrobe.reset(task, condition, Start(0, seed))
    env, expert = prepared.env, wardrobe.benchmark.expert(0)
    for step in range(prepared.task.max_steps):
        for camera in env.spec.cameras if step % CHUNK == 0 else ():
            env.render(camera)
        if env.step(expert.act(Observation(env.state(), raw=env.raw()))).success:
            break
    return (time.process_time() - begin) / (step + 1)


def ratio(wardrobe, condition):
    for task in TASKS:
        try:
            seconds_a_step(wardrobe, task, condition, 0)  # the one build, and the first frame
        except NotApplicable:
            continue
        return median(
            seconds_a_step(wardrobe, task, condition, seed)
            / seconds_a_step(wardrobe, task, NOMINAL, seed)
            for seed in range(STARTS)
        )
    raise AssertionError(condition.name)


def steps(*axes):
    keys = {"env": "tabletop", "env_args": {"image_size": 96}, "policies": ["idle"]}
    study = parse_study(keys | {"axes": axes or "all"})
    benchmark = open_benchmark(study.env, study.env_args)
    wardrobe = Wardrobe(study, benchmark, {task.name: task for task in benchmark.tasks})
    conditions = select(study.axes, *wardrobe.catalogue).conditions
    ratios = {each.name: ratio(wardrobe, each) for each in conditions}
    print(f"CPU time a step over nominal, {len(ratios)} levels (target: at most 1.15)")
    print(f"  median {median(ratios.values()):.2f}; the dearest:")
    for name in sorted(ratios, key=ratios.get, reverse=True)[:12]:
        print(f"  {ratios[name]:.2f}  {name}")


def sweep(starts="5"):
    """Five starts on each of four tasks are twenty a level."""
    with tempfile.TemporaryDirectory() as out:
        command = [*ROBOTRIAL, "run", "--env", "tabletop", "--axis", "all"]
        command += ["--env-arg", "image_size=96", "--policy", "reference:camera"]
        command += ["--trials", starts, "--workers", "2", "--out", out]
        cost = measure(command)
        table = pl.read_parquet(Path(out) / "trials.parquet")
    print(
        f"{table['condition'].n_unique() - 1} levels, {len(table):,} trials, "
        f"{table['video'].count()} videos: {cost.seconds:.0f} s (target 300), "
        f"{cost.cpu_seconds:.0f} s of CPU, at most {cost.largest_mb:.0f} MB a process"
    )


if __name__ == "__main__":
    known = {each.__name__: each for each in (steps, sweep)}
    for name in sys.argv[1:2] or known:
        known[name](*sys.argv[2:])
