"""The sections that a summary has besides its success rates, in the order of the report."""

from __future__ import annotations

from robotrial.core.summary import Summary
from robotrial.report.blocks import Section
from robotrial.report.sections import agreement, axes, checks, offline, real, world


def sections(summary: Summary) -> list[Section]:
    parts = (checks, offline, agreement, axes, world, real)
    return [section for part in parts if (section := part.section(summary))]


def without_sweeps(summary: Summary) -> Summary:
    """For the general tables, which the many levels of a sweep would drown."""
    swept = axes.swept_conditions(summary)
    kept = {
        name: tuple(each for each in getattr(summary, name) if each.condition not in swept)
        for name in ("results", "comparisons", "effects")
    }
    return summary.model_copy(update=kept)
