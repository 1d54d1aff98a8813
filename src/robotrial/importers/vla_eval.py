"""`<benchmark>_aggregate.json`, as vla-eval writes it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic import Field, JsonValue

from robotrial.core.environment import Task
from robotrial.core.errors import InputError
from robotrial.core.evidence import Evidence
from robotrial.core.records import Finding, PolicyRecord, ProtocolRecord, Provenance
from robotrial.importers.common import (
    Count,
    Foreign,
    Row,
    checked,
    contradiction,
    cut_short,
    harness_errors,
    limit_trials,
    quoted,
    scored,
    table_of,
    unscored,
)

_RATE_ROUNDING = 1e-4


class _Metrics(Foreign):
    success: bool | None = None


class _Episode(Foreign):
    metrics: _Metrics = Field(default_factory=_Metrics)
    steps: Count | None = None
    failure_reason: str | None = None
    failure_detail: str | None = None


class _Task(Foreign):
    task: str
    episodes: list[_Episode]


class _Config(Foreign):
    episodes_per_task: Count | None = None
    max_steps: Count | None = None
    params: dict[str, JsonValue] | None = None
    hz: float | None = None


class _Server(Foreign):
    model_server: str | None = None


class _Aggregate(Foreign):
    benchmark: str
    tasks: list[_Task]
    mode: str | None = None
    harness_version: str | None = None
    created_at: str | None = None
    config: _Config = Field(default_factory=_Config)
    server_info: _Server | None = None
    mean_success: float | None = None
    partial: bool = False


def recognises(document: Mapping[str, object]) -> bool:
    """Whether this is an aggregate."""
    return "benchmark" in document and "tasks" in document


def read(document: Mapping[str, object], path: Path) -> Evidence:
    """One policy, named after its model server: the file is named after the benchmark."""
    run = checked(_Aggregate, document, "vla-eval")
    server = run.server_info.model_server if run.server_info else None
    policy = server or path.stem
    limit = run.config.max_steps
    rows = [
        {"policy": policy, "task": task.task, "max_steps": limit, **outcome}
        for task in run.tasks
        for outcome in _outcomes(task, run)
    ]
    trials = table_of(rows)
    name = f"{path.resolve().parent.name}/{path.stem}"
    return Evidence(
        name=name,
        trials=trials,
        policies=(PolicyRecord(name=policy, source=server),),
        layer="simulation",
        protocol=_protocol(run),
        provenance=Provenance(
            created=run.created_at,
            packages={"vla-eval": run.harness_version} if run.harness_version else {},
        ),
        findings=(
            *harness_errors(trials, name, "vla-eval's own rate counts them as failures"),
            *_check_totals(run, name),
        ),
    )


def _outcomes(task: _Task, run: _Aggregate) -> Iterator[Row]:
    for episode in task.episodes:
        if episode.failure_reason:  # even "timeout", which is a slow server and not the step limit
            yield unscored(
                ": ".join(filter(None, [episode.failure_reason, episode.failure_detail]))
            )
        elif episode.metrics.success is None:
            raise InputError(
                f"An episode of {quoted(task.task)} has no `success` metric, so there is no "
                "success rate to read. Give its outcomes as a sheet."
            )
        else:
            yield {"steps": episode.steps, **scored(episode.metrics.success)}
    if run.partial and run.config.episodes_per_task:
        limit_trials(run.config.episodes_per_task * len(run.tasks))
        for _ in range(run.config.episodes_per_task - len(task.episodes)):
            yield {"status": "pending"}


def _protocol(run: _Aggregate) -> ProtocolRecord:
    config = run.config
    # Another seed draws other starts under the same rules.
    rules = {key: value for key, value in (config.params or {}).items() if key != "seed"}
    if run.mode:
        rules["mode"] = run.mode
    limit = config.max_steps
    return ProtocolRecord(
        environment=run.benchmark,
        environment_args=None if config.params is None else rules,
        tasks=tuple(Task(task.task, limit) for task in run.tasks) if limit else None,
        control_hz=None if run.mode in (None, "sync") else config.hz,  # unused in lockstep
    )


def _check_totals(run: _Aggregate, name: str) -> Iterator[Finding]:
    if run.partial:
        yield cut_short(name, "vla-eval marked these results as partial")
    outcomes = [
        episode.metrics.success
        for task in run.tasks
        for episode in task.episodes
        if episode.metrics.success is not None
    ]
    if not outcomes or run.mean_success is None:
        return
    if abs(run.mean_success - sum(outcomes) / len(outcomes)) > _RATE_ROUNDING:
        found = f"{sum(outcomes)}/{len(outcomes)}"
        yield contradiction(name, f"mean_success is {run.mean_success:g}", found)
