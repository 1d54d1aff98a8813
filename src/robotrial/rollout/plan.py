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

CONTROL = "expert (control)"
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


def make_plan(
    study: Study, tasks: Sequence[str], levels: Sequence[Condition] = (), control: bool = False
) -> pl.DataFrame:
    """One block for each start, holding every condition and policy.

    `levels` are the conditions of the study's axes, and `control` adds the expert. Each round
    takes the tasks in a random order: in runs of one task, a sequential test would decide on the
    first task alone.
    """
    conditions = (*conditions_of(study), *levels)
    policies = [entry.name for entry in study.policies]
    arms = [
        (condition, policy)
        for condition in conditions
        for policy in policies + [CONTROL] * (control and _is_controlled(condition))
    ]
    runs = np.array([[task in (c.tasks or (task,)) for c, _ in arms] for task in tasks])
    if (count := int(runs.sum()) * study.starts) > MOST_TRIALS:
        raise InputError(f"This study has {count:,} trials; the limit is {MOST_TRIALS:,}.")
    order = np.random.default_rng(derive_seed("order", study.seed))
    task = order.random((study.starts, len(tasks))).argsort(axis=1).ravel()
    index = study.first_start + np.repeat(np.arange(study.starts), len(tasks))
    block, arm = np.nonzero(runs[task])
    if levels and study.video != "none":
        sampled = _paired_video_sample(study, arms, runs, task)[block, arm]
    else:
        sampled = _video_sample(study, len(task), len(arms))[block]
    return pl.DataFrame(
        {
            "trial": np.arange(count),
            "policy": pl.Series([policy for _, policy in arms]).gather(arm),
            "task": pl.Series(tasks).gather(task[block]),
            "condition": pl.Series([condition.name for condition, _ in arms]).gather(arm),
            "start": index[block],
            "seed": _start_seeds(study, tasks, task, index)[block],
            "sampled": sampled,
        }
    )


def _is_controlled(condition: Condition) -> bool:
    return condition is NOMINAL or condition.controlled


def _start_seeds(study: Study, tasks: Sequence[str], task: Array, index: Array) -> Array:
    if study.start_seeds:
        return np.array(study.start_seeds).take(index)
    # From the task's name, so that adding tasks or trials leaves the existing starts as they are.
    first = np.array([derive_seed("start", study.seed, name) for name in tasks])
    return np.mod(first.take(task) + index, 2**31)  # type: ignore[no-any-return]


def _video_sample(study: Study, blocks: int, arms: int) -> Array:
    sampled = np.zeros(blocks, dtype=bool)
    if study.video != "none":
        wanted = study.video_sample or int(np.clip(_SAMPLED_TRIALS // arms, *_SAMPLED_STARTS))
        # Under early stopping, a larger sample reaches further into the plan.
        among = min(blocks, max(_ALWAYS_REACHED_STARTS, wanted)) if study.stop_early else blocks
        count = min(among, wanted)
        draw = np.random.default_rng(derive_seed("video", study.seed))
        sampled[draw.choice(among, count, replace=False)] = True
    return sampled


def _paired_video_sample(
    study: Study, arms: Sequence[tuple[Condition, str]], runs: Array, task: Array
) -> Array:
    """By block and arm: the last level of each axis on one start, and nominal on the same.

    Filming costs far more than a trial, so axes share that start wherever their tasks allow.
    """
    draw = np.random.default_rng(derive_seed("video", study.seed)).permutation(len(task))
    last = {condition.axis: condition for condition, _ in arms}
    sampled = np.zeros((len(task), len(arms)), dtype=bool)
    for arm, (condition, policy) in enumerate(arms):
        if policy != CONTROL and condition is last[condition.axis]:
            sampled[draw[runs[task[draw], arm]][0], arm] = True
    filmed = np.array(sampled.any(axis=1))
    filmed[draw[: study.video_sample or _SAMPLED_STARTS[0]]] = True
    sampled[:, : len(study.policies)] = filmed[:, None]  # the first arms are the nominal ones
    return sampled


def trials_of(
    plan: pl.DataFrame, conditions: Sequence[Condition], *, film_all: bool = False
) -> Iterator[Trial]:
    """The plan's rows as trials, made one at a time."""
    by_name = {condition.name: condition for condition in conditions}
    columns = plan.select("trial", "policy", "task", "condition", "start", "seed", "sampled")
    for trial, policy, task, condition, index, seed, sampled in columns.iter_rows():
        start = Start(int(index), seed)
        filmed = sampled or (film_all and policy != CONTROL)
        yield Trial(trial, policy, task, by_name[condition], start, filmed)
