"""The sections that a summary has besides its success rates, in the order of the report."""

from __future__ import annotations

from robotrial.core.summary import Summary
from robotrial.core.world import MODE_AXES
from robotrial.report.blocks import Section
from robotrial.report.sections import agreement, axes, checks, offline, real, world


def sections(summary: Summary) -> list[Section]:
    parts = (checks, offline, agreement, axes, world, real)
    return [section for part in parts if (section := part.section(summary))]


def without_sweeps(summary: Summary) -> Summary:
    """For the general tables, which the many conditions of a sweep or a probe would drown."""
    swept = axes.swept_conditions(summary)
    probed = {result.policy for result in summary.world}
    modes = [effect for effect in summary.effects if effect.axis in MODE_AXES]
    if all(effect.policy in probed for effect in modes):
        swept |= {effect.condition for effect in modes}
    kept = {
        name: tuple(each for each in getattr(summary, name) if each.condition not in swept)
        for name in ("results", "comparisons", "effects")
    }
    return summary.model_copy(update=kept)
