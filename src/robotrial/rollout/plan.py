"""A study, expanded before anything runs into a fixed list of trials."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from robotrial.core.environment import Start
from robotrial.core.errors import InputError
from robotrial.core.seeds import derive_seed
from robotrial.core.spec import Array
from robotrial.core.study import MOST_TRIALS, Study
from robotrial.core.trial import NOMINAL, Condition, Delay, Trial

_SAMPLED_TRIALS = 12
_SAMPLED_STARTS = (2, 6)
_ALWAYS_REACHED_STARTS = 8


def conditions_of(study: Study) -> tuple[Condition, ...]:
    """Nominal always comes too, since an effect needs a control on the same starts."""
    return (NOMINAL, *(_delayed(level, study.overlap) for level in study.delay))


def _delayed(level: float | str, overlapped: bool) -> Condition:
    fixed = None if isinstance(level, str) else level
    return Condition(
        name="measured delay" if fixed is None else f"delay {fixed:g} ms",
        axis="delay",
        level=level,
        unit=None if fixed is None else "ms",
        changes=("clock",),
        delay=Delay(fixed, overlapped),
    )


def make_plan(study: Study, tasks: Sequence[str]) -> pl.DataFrame:
    """One block for each start, holding every condition and policy.

    Each round takes the tasks in a random order: in runs of one task, a sequential test would
    decide on the first task alone.
    """
    policies = [entry.name for entry in study.policies]
    conditions = [condition.name for condition in conditions_of(study)]
    arms, blocks = len(policies) * len(conditions), study.starts * len(tasks)
    if arms * blocks > MOST_TRIALS:
        raise InputError(f"This study has {arms * blocks:,} trials; the limit is {MOST_TRIALS:,}.")
    order = np.random.default_rng(derive_seed("order", study.seed))
    task = order.random((study.starts, len(tasks))).argsort(axis=1).ravel()
    index = np.repeat(np.arange(study.starts), len(tasks))
    trial = np.arange(arms * blocks)
    block = trial // arms
    return pl.DataFrame(
        {
            "trial": trial,
            "policy": pl.Series(policies).gather(trial % len(policies)),
            "task": pl.Series(tasks).gather(task[block]),
            "condition": pl.Series(conditions).gather(trial % arms // len(policies)),
            "start": index[block],
            "seed": _start_seeds(study, tasks, task, index)[block],
            "sampled": _video_sample(study, blocks, arms)[block],
        }
    )


def _start_seeds(study: Study, tasks: Sequence[str], task: Array, index: Array) -> Array:
    if study.start_seeds:
        return np.array(study.start_seeds).take(index)
    # From the task's name, so that adding tasks or trials leaves the existing starts as they are.
    first = np.array([derive_seed("start", study.seed, name) for name in tasks])
    return np.mod(first.take(task) + index, 2**31)  # type: ignore[no-any-return]


def _video_sample(study: Study, blocks: int, arms: int) -> Array:
    sampled = np.zeros(blocks, dtype=bool)
    if study.video != "none":
        among = min(blocks, _ALWAYS_REACHED_STARTS) if study.stop_early else blocks
        count = min(among, int(np.clip(_SAMPLED_TRIALS // arms, *_SAMPLED_STARTS)))
        draw = np.random.default_rng(derive_seed("video", study.seed))
        sampled[draw.choice(among, count, replace=False)] = True
    return sampled


def trials_of(
    plan: pl.DataFrame, conditions: Sequence[Condition], *, film_all: bool = False
) -> Iterator[Trial]:
    """The plan's rows as trials, made one at a time."""
    by_name = {condition.name: condition for condition in conditions}
    columns = plan.select("trial", "policy", "task", "condition", "start", "seed", "sampled")
    for trial, policy, task, condition, index, seed, sampled in columns.iter_rows():
        start = Start(int(index), seed)
        yield Trial(trial, policy, task, by_name[condition], start, sampled or film_all)
