"""The sections that a summary has besides its success rates, in the order of the report."""

from __future__ import annotations

from robotrial.core.summary import Summary
from robotrial.report.blocks import Section
from robotrial.report.sections import agreement, axes, checks, offline, real, world


def sections(summary: Summary) -> list[Section]:
    parts = (checks, offline, agreement, axes, world, real)
    return [section for part in parts if (section := part.section(summary))]
