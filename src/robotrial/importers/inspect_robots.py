"""The JSON log of inspect-robots. Its `status: success` means only that nothing crashed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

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
    cut_short,
    harness_errors,
    listed,
    quoted,
    scored,
    table_of,
    unscored,
)

_SUCCESS_SCORERS = ("operator", "success_at_end", "success", "reached_goal_state")
_END_REASONS = {"success": "success", "max_steps": "timeout"}
_LAYERS: dict[bool | None, Literal["simulation", "real"]] = {True: "simulation", False: "real"}


class _Embodiment(Foreign):
    control_hz: float | None = None
    is_simulated: bool | None = None


class _Eval(Foreign):
    task: str
    policy: str
    embodiment: str
    created: str | None = None
    inspect_robots_version: str | None = None
    git_commit: str | None = None
    embodiment_info: _Embodiment = Field(default_factory=_Embodiment)
    max_steps: Count | None = None
    environment_id: str | None = None
    environment_revision: str | None = None
    policy_checkpoint: str | None = None
    grader: str | None = None


class _Scene(Foreign):
    scene_id: str
    epochs: list[dict[str, float | None]]
    error: str | None = None
    instruction: str | None = None
    operator_judgements: list[str | None] = []
    termination_reasons: list[str | None] = []


class _Log(Foreign):
    version: Literal[1]
    status: str
    eval: _Eval
    samples: list[_Scene]
    error: str | None = None


def recognises(document: Mapping[str, object]) -> bool:
    """Whether this is an evaluation log."""
    return "eval" in document and "samples" in document


def read(document: Mapping[str, object], path: Path) -> Evidence:
    """One trial for each epoch of each scene.

    A scene is not a start: every epoch has its own seed, which the log does not hold.
    """
    log = checked(_Log, document, "inspect-robots")
    spec = log.eval
    scorers = _success_scorers(log)
    shared: Row = {"policy": spec.policy, "task": spec.task, "max_steps": spec.max_steps}
    trials = table_of(
        [
            {**shared, "scene": scene.scene_id, "instruction": scene.instruction, **outcome}
            for scene in log.samples
            for outcome in _outcomes(scene, scorers[0])
        ]
    )
    habit = "inspect-robots leaves errors out of its rate, and counts unjudged trials as failures"
    version = spec.inspect_robots_version
    return Evidence(
        name=path.stem,
        trials=trials,
        policies=(
            PolicyRecord(
                name=spec.policy, checkpoint=spec.policy_checkpoint, code_commit=spec.git_commit
            ),
        ),
        layer=_LAYERS.get(spec.embodiment_info.is_simulated),
        protocol=_protocol(spec, scorers[0]),
        provenance=Provenance(
            created=spec.created, packages={"inspect-robots": version} if version else {}
        ),
        findings=(*harness_errors(trials, path.stem, habit), *_remarks(log, scorers, path.stem)),
    )


def _success_scorers(log: _Log) -> list[str]:
    """The scorers that tell success, the one to count first."""
    names = sorted({name for scene in log.samples for epoch in scene.epochs for name in epoch})
    if not names:
        cause = f" ({quoted(log.error)})" if log.error else ""
        raise InputError(f"This has no outcomes: no trial was scored{cause}.")
    found = [name for name in _SUCCESS_SCORERS if name in names]
    judged = any(any(scene.operator_judgements) for scene in log.samples)
    if len(found) > 1 and found[0] == "operator" and not judged:
        return found[1:]
    custom = [name for name in names if "success" in name.lower()]
    if not found and len(custom) != 1:
        raise InputError(
            f"It is not clear which scorer tells success: {listed(names)}. Score with one of "
            f"{listed(_SUCCESS_SCORERS)}, or give the outcomes as a sheet."
        )
    return found or custom


def _outcomes(scene: _Scene, scorer: str) -> Iterator[Row]:
    judgements = dict(enumerate(scene.operator_judgements))
    endings = dict(enumerate(scene.termination_reasons))
    for epoch, scores in enumerate(scene.epochs):
        score, steps, ending = scores.get(scorer), scores.get("episode_length"), endings.get(epoch)
        if score is None:
            yield unscored(scene.error or f"no {scorer} score")
        elif scorer == "operator" and judgements and judgements.get(epoch) is None:
            yield unscored("no operator judgement was recorded")  # which it scores as 0
        elif score not in (0, 1):
            raise InputError(
                f"Scorer {quoted(scorer)} gives {score:g} in scene {quoted(scene.scene_id)}, "
                "and a success is 0 or 1. Give the outcomes as a sheet."
            )
        else:
            yield {
                "steps": int(steps) if steps is not None and 0 <= steps < 2**63 else None,
                "end_reason": _END_REASONS.get(ending, "terminated") if ending else None,
                **scored(score == 1),
            }


def _protocol(spec: _Eval, scorer: str) -> ProtocolRecord:
    rules: dict[str, JsonValue] = {"scorer": scorer}
    if scorer == "operator" and spec.grader:
        rules["grader"] = spec.grader
    versions = {"environment": spec.environment_id, "revision": spec.environment_revision}
    return ProtocolRecord(
        environment=spec.embodiment,
        environment_args=rules,
        simulator_versions={key: value for key, value in versions.items() if value} or None,
        tasks=(Task(spec.task, spec.max_steps),) if spec.max_steps else None,
        success_rule="any_step" if scorer == "reached_goal_state" else None,
        control_hz=spec.embodiment_info.control_hz,
    )


def _remarks(log: _Log, scorers: list[str], name: str) -> Iterator[Finding]:
    if log.status != "success":
        cause = f" ({quoted(log.error)})" if log.error else ""
        yield cut_short(name, f"the evaluation's status is {quoted(log.status)}{cause}")
    if len(scorers) > 1:
        message = f"{name}: success is read from {scorers[0]}, and not from {listed(scorers[1:])}."
        yield Finding(code="scorer_chosen", severity="note", message=message)
