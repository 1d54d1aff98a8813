"""The results of layer 1: data and pipeline checks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from robotrial.core.dataset import DatasetRecord
from robotrial.core.layers import LayerResult
from robotrial.core.records import Finding, PolicyRecord, Record
from robotrial.core.spec import Array


class Check(Record):
    """One question that was put to the data or the pipeline. Not asked is never passed."""

    name: str
    outcome: Literal["pass", "note", "warning", "error", "skipped"]
    evidence: str
    """What was measured or, if it was skipped, what it would need."""
    picture: str | None = None
    """A PNG beside the result."""
    caption: str | None = None


@dataclass
class Checked:
    """Checks as they are gathered. Each warning or error has a finding that gives the fix."""

    checks: list[Check] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    pictures: dict[str, bytes] = field(default_factory=dict)


class CheckResult(LayerResult):
    """Every check of one dataset, or of one policy and environment against it."""

    kind: ClassVar[str] = "checks"

    dataset: DatasetRecord
    test_dataset: DatasetRecord | None = None
    policy: PolicyRecord | None = None
    environment: str | None = None
    checks: tuple[Check, ...]

    def replaces(self, other: LayerResult) -> bool:
        """Whether both are of one subject. A dataset is the same by any path to its content."""
        if not isinstance(other, CheckResult):
            return False
        of_data = not (self.policy or self.environment or other.policy or other.environment)
        renamed = other.dataset.model_copy(update={"name": self.dataset.name})
        return self.subject == other.subject or (of_data and renamed == self.dataset)


@dataclass(frozen=True)
class Track:
    """What an environment's `restore(episode)` wants a replay compared on, if not `state()`."""

    recorded: Array
    """One row a step, from the restored one on. It may be shorter than the episode."""
    read: Callable[[], Array]
    """The same numbers, now."""
    names: tuple[str, ...]
    tolerance: float
    unit: str
