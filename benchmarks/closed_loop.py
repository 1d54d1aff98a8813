"""What the harness costs: against a bare loop, in memory, and at start-up.

    python benchmarks/closed_loop.py metaworld     (needs the metaworld extra)
    python benchmarks/closed_loop.py tabletop memory startup

Every robotrial figure is for a whole `robotrial run` process: start-up, checks, recording of every
step, and the report. Each is the median of three runs. Run it on an otherwise idle machine.
"""

import json
import sys
import tempfile
import warnings
from pathlib import Path
from statistics import median

from harness import ROBOTRIAL, measure

REPEATS = 3
METAWORLD_TRIALS = 50


def run(out, env, trials, workers, *more):
    command = [*ROBOTRIAL, "run", "--env", env, "--policy", "expert", "--video", "none", *more]
    return [*command, "--trials", trials, "--workers", workers, "--out", out]


def speed(env, trials, workers):
    """Steps a second, and the trial table."""
    import polars as pl  # not at the top, where the bare loop would pay for it

    with tempfile.TemporaryDirectory() as out:
        seconds = measure(run(out, env, trials, workers)).seconds
        table = pl.read_parquet(Path(out) / "trials.parquet")
    return table["steps"].sum() / seconds, table


def bare_loop(starts_file):
    """Meta-World and its experts alone, on the same tasks and seeds, recording nothing."""
    from metaworld.env_dict import ALL_V3_ENVIRONMENTS
    from metaworld.policies import ENV_POLICY_MAP

    warnings.simplefilter("ignore")
    envs, steps = {}, 0
    for task, seed in json.loads(Path(starts_file).read_text()):
        if task not in envs:
            env = ALL_V3_ENVIRONMENTS[task]()
            env._set_task_called = env.seeded_rand_vec = True
            env._freeze_rand_vec = env._partially_observable = False
            del env.sawyer_observation_space
            envs[task] = env, ENV_POLICY_MAP[task]()
        env, expert = envs[task]
        env.seed(seed)
        observation, _ = env.reset()
        for _ in range(500):
            observation, _, _, _, info = env.step(expert.get_action(observation).clip(-1, 1))
            steps += 1
            if info["success"]:
                break
    print(steps)


def metaworld():
    rates = {"bare": [], 1: [], 2: []}
    with tempfile.NamedTemporaryFile("w") as starts:
        for _ in range(REPEATS):
            for workers in (1, 2):
                rate, table = speed("metaworld:MT10", METAWORLD_TRIALS, workers)
                rates[workers].append(rate)
            Path(starts.name).write_text(json.dumps(table.select("task", "seed").rows()))
            cost = measure([sys.executable, __file__, "bare", starts.name])
            steps = int(cost.output)
            rates["bare"].append(steps / cost.seconds)
    bare, one, two = (median(each) for each in rates.values())
    print(f"Meta-World MT10: {table['steps'].sum()} steps here, {steps} in the bare loop")
    print(f"  bare loop   {bare:6.0f} steps/s")
    print(f"  one worker  {one:6.0f} steps/s, {one / bare:.0%} of the bare loop (target 85%)")
    print(f"  two workers {two:6.0f} steps/s, {two / one:.2f} times one worker (target 1.7)")


def tabletop():
    rate = median(speed("tabletop", 200, 1)[0] for _ in range(REPEATS))
    print(f"tabletop, one worker, no cameras: {rate:.0f} steps/s (target 2,000)")


def memory():
    for trials in (1_000, 10_000):
        with tempfile.TemporaryDirectory() as out:
            peak = measure(run(out, "tabletop:pick-place", trials, 2, "--max-steps", 20)).total_mb
        print(f"peak memory over {trials:,} trials of 20 steps, two workers: {peak:.0f} MB")


def startup():
    seconds = median(measure([*ROBOTRIAL, "--help"]).seconds for _ in range(9))
    print(f"robotrial --help: {seconds:.2f} s (target 0.3)")
    with tempfile.TemporaryDirectory() as out:
        demos = [measure([*ROBOTRIAL, "demo", "--out", f"{out}/{n}"]) for n in range(REPEATS)]
    print(f"robotrial demo: {median(demo.seconds for demo in demos):.0f} s (target 120)")


if __name__ == "__main__":
    if sys.argv[1:2] == ["bare"]:
        bare_loop(sys.argv[2])
    else:
        known = {each.__name__: each for each in (metaworld, tabletop, memory, startup)}
        for name in sys.argv[1:] or known:
            known[name]()
