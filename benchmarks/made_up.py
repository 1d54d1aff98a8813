"""Results and datasets of any size, made from a seed. Nothing is simulated."""

import numpy as np
import polars as pl
from toys import Glide

from robotrial import Start
from robotrial.core.environment import Task
from robotrial.core.events import Rollout, Verdict
from robotrial.core.records import PolicyRecord, ProtocolRecord, Provenance
from robotrial.core.trial import NOMINAL
from robotrial.datasets.export import Demonstration, Origin, write_lerobot
from robotrial.store import Manifest, RunWriter

STAGES = ("reached", "grasped", "lifted", "placed")
FAILURES = ("never_reached", "missed_grasp", "dropped", "timeout")
MAX_STEPS = 200


def trials(count, rates, tasks):
    """The policies of `rates` share their starts, on half of which they share their luck too."""
    random = np.random.default_rng(0)
    trial = np.arange(count)
    block, policy = np.divmod(trial, len(rates))
    luck = np.where(random.random(count) < 0.5, random.random(count)[block], random.random(count))
    success = luck < np.array(list(rates.values()))[policy]
    stage = np.where(success, len(STAGES), random.integers(len(STAGES), size=count))
    return pl.DataFrame(
        {
            "trial": trial,
            "policy": pl.Series(list(rates)).gather(policy),
            "task": pl.Series([f"task-{n:02d}" for n in range(tasks)]).gather(block % tasks),
            "start": block // tasks,
            "seed": random.permutation(count)[block] + 10**9,
            "success": success,
            "progress": stage / len(STAGES),
            "failure": pl.Series([*FAILURES, None]).gather(stage),
            "steps": np.where(success, random.integers(40, MAX_STEPS, count), MAX_STEPS),
        }
    )


def write_sheet(table, path):
    table.drop("trial", "seed").write_csv(path)


def write_run(table, folder):
    """With a full event log, latencies included, but no steps or videos."""
    tasks, policies = (table[name].unique(maintain_order=True) for name in ("task", "policy"))
    manifest = Manifest(
        study={},
        protocol=ProtocolRecord(
            environment="made-up",
            tasks=tuple(Task(name, MAX_STEPS, STAGES) for name in tasks),
            success_rule="any_step",
            control_hz=20,
        ),
        policies=tuple(PolicyRecord(name=name, identity=name) for name in policies),
        conditions=(NOMINAL,),
        provenance=Provenance(workers=1),
    )
    table = table.with_columns(
        trial=pl.int_range(pl.len()), condition=pl.lit(NOMINAL.name), sampled=False
    )
    plan = table.select("trial", "policy", "task", "condition", "start", "seed", "sampled")
    with RunWriter(folder) as writer:
        writer.begin(manifest, plan)
        for part in table.iter_slices():
            writer.log(*(event for row in part.iter_rows(named=True) for event in _events(row)))


def _events(row):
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


def write_rates(policies, tasks, path):
    """Simulated rates that follow the real ones loosely."""
    random = np.random.default_rng(1)
    task, policy = np.divmod(np.arange(policies * tasks), policies)
    real = random.uniform(0.1, 0.9, len(task))
    sim = (real + random.normal(0, 0.15, len(task))).clip(0, 1)
    names = {"policy": np.char.mod("p%d", policy), "task": np.char.mod("t%d", task)}
    pl.DataFrame(names | {"real": real.round(2), "sim": sim.round(2)}).write_csv(path)


def write_dataset(folder, episodes, seed, **sizes):
    """Unsteady demonstrations of `toys.Glide`, as a LeRobot dataset."""
    env = Glide(**sizes)
    shown = (_demonstration(env, Start(n, seed * 10**6 + n)) for n in range(episodes))
    write_lerobot(folder, Origin(env.spec, None, {}), shown)


def _demonstration(env, start):
    instruction, rows = env.reset(start).instruction, []
    for shake in np.random.default_rng(start.seed).normal(0, 0.05, (env.max_steps, env.dims)):
        state, frames = env.state(), {name: env.render(name) for name in env.spec.cameras}
        step = env.step(shake - 0.4 * state)
        rows.append((state, step.executed, step.success, frames))
    *columns, frames = zip(*rows, strict=True)
    arrays = map(np.array, columns)
    return Demonstration("glide", start.index, start.seed, True, instruction, *arrays, frames)
