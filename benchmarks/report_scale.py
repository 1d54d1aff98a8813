"""Time whole `robotrial report` processes on large made-up sources, with their peak memory.

    python benchmarks/report_scale.py [--trials 100000 1000000] [--repeats 3]

The targets are 3 s for 100,000 trials, and 20 s and 2 GB for 1,000,000. Two policies share their
starts over 20 tasks. The run folder has a full event log, with latencies, but no steps or videos.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

POLICIES = {"old": 0.60, "new": 0.62}
TASKS = [f"task-{number:02d}" for number in range(20)]
STAGES = ("reached", "grasped", "lifted", "placed")
FAILURES = ("never_reached", "missed_grasp", "dropped", "timeout")
MAX_STEPS = 200


def made_up_trials(count):
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    trial = np.arange(count)
    block, policy = np.divmod(trial, len(POLICIES))
    luck = np.where(random.random(count) < 0.5, random.random(count)[block], random.random(count))
    success = luck < np.array(list(POLICIES.values()))[policy]
    stage = np.where(success, len(STAGES), random.integers(len(STAGES), size=count))
    return pl.DataFrame(
        {
            "trial": trial,
            "policy": pl.Series(list(POLICIES)).gather(policy),
            "task": pl.Series(TASKS).gather(block % len(TASKS)),
            "start": block // len(TASKS),
            "seed": random.permutation(count)[block] + 10**9,
            "success": success,
            "progress": stage / len(STAGES),
            "failure": pl.Series([*FAILURES, None]).gather(stage),
            "steps": np.where(success, random.integers(40, MAX_STEPS, count), MAX_STEPS),
        }
    )


def write_sheet(count, path):
    made_up_trials(count).drop("trial", "seed").write_csv(path)


def write_run(count, folder):
    import polars as pl

    from robotrial.core.environment import Task
    from robotrial.core.records import PolicyRecord, ProtocolRecord, Provenance
    from robotrial.core.trial import NOMINAL
    from robotrial.store import Manifest, RunWriter

    trials = made_up_trials(count).with_columns(condition=pl.lit(NOMINAL.name), sampled=False)
    manifest = Manifest(
        study={},
        protocol=ProtocolRecord(
            environment="made-up",
            tasks=tuple(Task(name, MAX_STEPS, STAGES) for name in TASKS),
            success_rule="any_step",
            control_hz=20,
        ),
        policies=tuple(PolicyRecord(name=name, identity=name) for name in POLICIES),
        conditions=(NOMINAL,),
        provenance=Provenance(workers=1),
    )
    plan = trials.select("trial", "policy", "task", "condition", "start", "seed", "sampled")
    with RunWriter(folder) as writer:
        writer.begin(manifest, plan)
        for part in trials.iter_slices():
            writer.log(*(event for row in part.iter_rows(named=True) for event in events(row)))


def events(row):
    from robotrial.core.events import Rollout, Verdict

    key = {"trial": row["trial"], "attempt": 1}
    calls = row["steps"] // 8  # chunks of eight actions, and hardly two latencies alike
    yield Rollout(
        **key,
        end_reason="success" if row["success"] else "timeout",
        max_steps=MAX_STEPS,
        fingerprint=f"{row['seed']:016x}",
        instruction=f"do {row['task']}",
        success_any_step=row["success"],
        solved_at_start=False,
        success_step=row["steps"] if row["success"] else None,
        collisions=row["seed"] % 3,
        steps=row["steps"],
        calls=calls,
        latency_ms=tuple((400 + row["trial"] % 7 + 7 * call) / 10 for call in range(calls)),
        latency_counts=(1,) * calls,
    )
    yield Verdict(**key, success=row["success"], progress=row["progress"], failure=row["failure"])


def measure(source):
    """Seconds and peak gigabytes of one process."""
    command = [sys.executable, "-m", "robotrial", "report", source.name]
    began = time.perf_counter()
    process = subprocess.Popen(command, cwd=source.parent, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    if status:
        sys.exit(f"robotrial report failed on {source.name}.")
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| Source | Trials | Median time | Peak memory | Page |\n|---|--:|--:|--:|--:|")
    for count in options.trials:
        for name, write in (("sheet.csv", write_sheet), ("run", write_run)):
            with tempfile.TemporaryDirectory() as scratch:
                source = Path(scratch) / name
                # Built elsewhere, because a child's peak memory starts from its parent's.
                with ProcessPoolExecutor(1) as pool:
                    pool.submit(write, count, source).result()
                times, peaks = zip(*(measure(source) for _ in range(options.repeats)), strict=True)
                (page,) = Path(scratch).rglob("*.html")
                print(
                    f"| {name} | {count:,} | {statistics.median(times):.2f} s "
                    f"| {max(peaks):.2f} GB | {page.stat().st_size / 1e6:.1f} MB |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
