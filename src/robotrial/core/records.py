"""What is known about a set of trials besides their outcomes. None always means unknown."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, ConfigDict, JsonValue

from robotrial.core.environment import SuccessRule, Task
from robotrial.core.spec import Spec

Factor = str | int | float | bool
Severity = Literal["error", "warning", "note"]

STANDARD_FACTORS = (
    "model",
    "data",
    "training_steps",
    "action_representation",
    "sampling_steps",
    "control_rate",
)
REPLICATE_FACTOR = "training_seed"
"""Policies that differ only in this factor are replicates of one technique."""


class Record(BaseModel):
    """An immutable value that can be stored as JSON."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", defer_build=True, ser_json_inf_nan="strings"
    )


class Finding(Record):
    """Something that a reader should know before trusting a figure."""

    code: str
    severity: Severity
    message: str


class PolicyRecord(Record):
    """Which policy ran, and how."""

    name: str
    source: str | None = None
    identity: str | None = None
    """A hash of source, arguments and checkpoint. Equal identities are the same policy."""
    checkpoint: str | None = None
    checkpoint_hash: str | None = None
    dataset_revision: str | None = None
    code_commit: str | None = None
    code_dirty: bool | None = None
    factors: dict[str, Factor] = {}
    privileged: bool | None = None
    control: bool = False
    """The environment's expert, run only to show whether each level of an axis can be solved."""
    cameras: tuple[str, ...] | None = None
    action_steps: int | None = None
    ensemble: float | None = None
    mapping: tuple[JsonValue, ...] = ()
    threads: int | None = None
    copies: int | None = None
    first_frames: dict[str, str] = {}
    """Camera to a PNG in the run folder: the first frame as the policy saw it."""


class ProtocolRecord(Record):
    """The rules of the experiment. Results under different rules are not comparable."""

    environment: str | None = None
    environment_args: dict[str, JsonValue] | None = None
    environment_hash: str | None = None
    """Of the source, for an environment that is the user's own code."""
    simulator_versions: dict[str, str] | None = None
    tasks: tuple[Task, ...] | None = None
    """With the step limits that were in force."""
    success_rule: SuccessRule | None = None
    control_hz: float | None = None
    spec: Spec | None = None


class Provenance(Record):
    """Where and with what the trials ran."""

    created: str | None = None
    platform: str | None = None
    packages: dict[str, str] = {}
    renderer: str | None = None
    gpu: str | None = None
    workers: int | None = None


class Stopping(Record):
    """A rule, fixed before the first trial, for ending a comparison once it is decided."""

    on: Literal["success", "progress"]
    baseline: str
    budget: int
    """Planned pairs: the trials of one policy over all tasks."""
    alpha: float = 0.05
    """Two-sided, and split evenly over the candidates."""
