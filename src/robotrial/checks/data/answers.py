"""What one check has to say."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from robotrial.core.checks import Check
from robotrial.core.records import Finding


@dataclass(frozen=True)
class Answer:
    name: str
    evidence: str
    findings: Sequence[Finding] = ()
    asked: bool = True

    @classmethod
    def skipped(cls, name: str, needs: str) -> Answer:
        return cls(name, f"Needs {needs}.", asked=False)

    def check(self) -> Check:
        """A check that fails shows what was found, without the fix that its finding gives."""
        for severity in ("error", "warning"):
            if found := [each for each in self.findings if each.severity == severity]:
                headlines = " ".join(f"{each.message.partition(': ')[0]}." for each in found)
                evidence = f"{headlines} {self.evidence}" if self.asked else headlines
                return Check(name=self.name, outcome=severity, evidence=evidence)
        outcome: Literal["pass", "skipped"] = "pass" if self.asked else "skipped"
        return Check(name=self.name, outcome=outcome, evidence=self.evidence)
