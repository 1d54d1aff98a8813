"""Writes down each answer as a check and, where it is bad news, as a finding with its fix."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from robotrial.core.checks import Check, Checked
from robotrial.core.records import Finding, Severity
from robotrial.core.words import first_few

_MOST_NAMED = 4


@dataclass(frozen=True)
class Picture:
    png: bytes
    caption: str


@dataclass
class Notes:
    """The checks of one subject, whose name opens each finding."""

    subject: str
    checked: Checked = field(default_factory=Checked)
    mapped: bool = False
    """Whether the subject has a mapping already."""

    def passed(self, name: str, evidence: str, picture: Picture | None = None) -> None:
        self._add(Check(name=name, outcome="pass", evidence=evidence), picture)

    def skipped(self, name: str, needs: str) -> None:
        self._add(Check(name=name, outcome="skipped", evidence=needs), None)

    def found(
        self,
        name: str,
        code: str,
        severity: Severity,
        evidence: str,
        fix: str,
        picture: Picture | None = None,
    ) -> None:
        self._add(Check(name=name, outcome=severity, evidence=evidence), picture)
        message = f"{self.subject}: {evidence} {fix}"
        if self.mapped and fix.startswith("Add to"):
            message += " If its mapping has such a step already, correct that one instead."
        self.checked.findings.append(Finding(code=code, severity=severity, message=message))

    @property
    def alarms(self) -> int:
        return sum(finding.severity != "note" for finding in self.checked.findings)

    def _add(self, check: Check, picture: Picture | None) -> None:
        check = check.model_copy(update={"name": check.name[0].upper() + check.name[1:]})
        if picture is not None:
            file = f"{len(self.checked.pictures)}.png"
            self.checked.pictures[file] = picture.png
            check = check.model_copy(update={"picture": file, "caption": picture.caption})
        self.checked.checks.append(check)


def named(names: Sequence[str], dimensions: Iterable[int]) -> str:
    """The first few of these dimensions' names, and how many more there are."""
    return first_few([names[index] for index in dimensions], _MOST_NAMED)


def figure(value: float) -> str:
    """Three digits, and no exponent in the range that people read without one."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value + 0.0:.3g}"


def span(low: float, high: float) -> str:
    return figure(low) if figure(low) == figure(high) else f"{figure(low)} to {figure(high)}"
