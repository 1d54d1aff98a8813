"""`eval_info.json`, as `lerobot-eval` writes it: by task, or as one list of episodes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from pathlib import Path

from robotrial.core.errors import InputError
from robotrial.core.evidence import UNNAMED_TASK, Evidence
from robotrial.core.records import Finding, PolicyRecord, ProtocolRecord
from robotrial.importers.common import (
    Count,
    Foreign,
    Row,
    checked,
    contradiction,
    names_in,
    quoted,
    scored,
    table_of,
)

FILE_NAME = "eval_info.json"
_PERCENT_ROUNDING = 0.051


class _Episode(Foreign):
    success: bool
    sum_reward: float | None = None
    seed: Count | None = None


class _Metrics(Foreign):
    successes: list[bool]
    sum_rewards: list[float | None] = []
    per_episode: list[_Episode] = []


class _Task(Foreign):
    task_group: str
    task_id: str
    metrics: _Metrics


class _Totals(Foreign):
    pc_success: float | None = None
    n_episodes: int | None = None


class _Info(Foreign):
    per_task: list[_Task] = []
    overall: _Totals | None = None
    per_episode: list[_Episode] = []
    aggregated: _Totals | None = None


def recognises(document: Mapping[str, object]) -> bool:
    """Whether this has either layout, at the top or under run names."""
    return _is_info(document) or any(_is_info(value) for value in document.values())


def read(document: Mapping[str, object], path: Path) -> Evidence:
    """One policy, named after the output folder, or one for each run name.

    Seeds are kept but declare no starts: an environment may ignore its seed.
    """
    name = (path.resolve().parent.name if path.name == FILE_NAME else "") or path.stem
    runs = {name: document} if _is_info(document) else document
    infos = {run: checked(_Info, info, "LeRobot") for run, info in runs.items() if _is_info(info)}
    rows = {run: list(_rows(run, info)) for run, info in infos.items()}
    trials = table_of([row for run in rows.values() for row in run])
    groups = sorted({task.task_group for info in infos.values() for task in info.per_task})
    return Evidence(
        name=name,
        trials=trials,
        policies=tuple(PolicyRecord(name=run) for run in names_in(trials, "policy")),
        layer="simulation",
        protocol=ProtocolRecord(environment=", ".join(groups) or None, success_rule="any_step"),
        findings=tuple(f for run in infos for f in _check_totals(run, infos[run], rows[run])),
    )


def _is_info(value: object) -> bool:
    return isinstance(value, dict) and ("per_task" in value or "per_episode" in value)


def _rows(policy: str, info: _Info) -> Iterator[Row]:
    tasks = [(f"{task.task_group}/{task.task_id}", _episodes(task)) for task in info.per_task]
    for task, episodes in tasks or [(UNNAMED_TASK, info.per_episode)]:
        for episode in episodes:
            reward = episode.sum_reward
            yield {
                "policy": policy,
                "task": task,
                "seed": episode.seed,
                "reward": reward if reward is not None and math.isfinite(reward) else None,
                "success_any_step": episode.success,
                **scored(episode.success),
            }


def _episodes(task: _Task) -> list[_Episode]:
    metrics = task.metrics
    rewards = metrics.sum_rewards or [None] * len(metrics.successes)
    detailed = [episode.success for episode in metrics.per_episode]
    if len(rewards) != len(metrics.successes) or detailed not in ([], metrics.successes):
        raise InputError(
            f"The lists of episodes of task {task.task_id} in {quoted(task.task_group)} disagree "
            "with each other. Use the file that LeRobot wrote."
        )
    return metrics.per_episode or [
        _Episode(success=success, sum_reward=reward)
        for success, reward in zip(metrics.successes, rewards, strict=True)
    ]


def _check_totals(run: str, info: _Info, rows: list[Row]) -> Iterator[Finding]:
    totals = info.overall or info.aggregated or _Totals()
    successes = sum(row["success"] is True for row in rows)
    found = f"{successes}/{len(rows)}"
    if totals.n_episodes not in (None, len(rows)):
        yield contradiction(run, f"n_episodes is {totals.n_episodes}", found)
    elif (
        rows
        and totals.pc_success is not None
        and abs(totals.pc_success - 100 * successes / len(rows)) > _PERCENT_ROUNDING
    ):
        yield contradiction(run, f"pc_success is {totals.pc_success:g}", found)
