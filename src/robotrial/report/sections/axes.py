"""The report's section on real results."""

from __future__ import annotations

from robotrial.core.summary import Summary
from robotrial.report.blocks import Section


def section(summary: Summary) -> Section | None:
    return None
