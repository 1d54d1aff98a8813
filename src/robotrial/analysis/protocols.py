"""Whether two policies were tried under the same rules. Unknown is never taken as equal."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from robotrial.analysis.merge import Entrant, Merged
from robotrial.analysis.wording import listing
from robotrial.core.evidence import UNNAMED_TASK, Evidence

VIEW_ARGS = ("state", "image_size", "cameras", "camera")
"""Environment arguments that only shape what the policy is shown, and so belong to the policy."""


@dataclass(frozen=True)
class Rules:
    """One policy's protocol, completed from its trials."""

    source: Evidence
    step_limits: dict[str, int | None]
    """By task."""


@dataclass(frozen=True)
class Agreement:
    """How two protocols compare."""

    differences: dict[str, str]
    """A fact's name to how it differs, in words."""
    unknown: tuple[str, ...]

    @property
    def reason(self) -> str:
        return "; ".join(self.differences.values())


def read_rules(merged: Merged) -> dict[str, Rules]:
    """By policy."""
    seen: dict[str, dict[str, int | None]] = {name: {} for name in merged.entrants}
    tried = (
        merged.trials.lazy()
        .filter(pl.col("status") != "skipped")
        .group_by("policy", "task", maintain_order=True)
        .agg(pl.col("max_steps").max())
    )
    for policy, task, limit in tried.collect().iter_rows():
        seen[policy][task] = limit
    return {name: _rules(entrant, seen[name]) for name, entrant in merged.entrants.items()}


def _rules(entrant: Entrant, seen: dict[str, int | None]) -> Rules:
    source = entrant.sources[0]
    declared: dict[str, int | None] = {t.name: t.max_steps for t in source.protocol.tasks or ()}
    return Rules(source, declared | {t: n or declared.get(t) for t, n in seen.items()})


def compare_rules(one: Rules, other: Rules) -> Agreement:
    a, b = one.source.protocol, other.source.protocol
    hashes = {a.environment_hash, b.environment_hash} - {None}
    # Each is None where unknown, empty where equal, and otherwise says how it differs.
    facts = {
        "environment": _values("environment", a.environment, b.environment),
        "environment_args": _arguments(a.environment_args, b.environment_args),
        "simulator_version": _entries("version of", a.simulator_versions, b.simulator_versions),
        "tasks": _tasks(one.step_limits, other.step_limits),
        "step_limit": _entries("step limit of", one.step_limits, other.step_limits),
        "success_rule": _values("success rule", a.success_rule, b.success_rule),
        "control_hz": _values("environment's control rate", a.control_hz, b.control_hz),
        # Only a user's own environment has a hash, so having none is not a gap.
        "environment_hash": "the environment's code differs" if len(hashes) > 1 else "",
        "layer": _values("setting", one.source.layer, other.source.layer) or "",
    }
    one_run = one.source is other.source and one.source.folder is not None
    return Agreement(
        differences={name: text for name, text in facts.items() if text},
        unknown=() if one_run else tuple(name for name, text in facts.items() if text is None),
    )


def _values(label: str, one: object, other: object) -> str | None:
    if one is None or other is None:
        return None
    return "" if one == other else f"the {label} differs ({one} against {other})"


def _entries(
    label: str, one: Mapping[str, object] | None, other: Mapping[str, object] | None
) -> str | None:
    """Compare the entries that both sides know, and name the first that differs."""
    if not one or not other:
        return None
    found = [_values(f"{label} {key}", one[key], other[key]) for key in one if key in other]
    differing = [text for text in found if text]
    if len(differing) > 1:
        return f"{differing[0]}, as with {len(differing) - 1} more"
    if differing:
        return differing[0]
    return "" if found and None not in found else None


def _arguments(one: Mapping[str, object] | None, other: Mapping[str, object] | None) -> str | None:
    if one is None or other is None:
        return None
    differing = [
        f"{key} {one.get(key, 'unset')} against {other.get(key, 'unset')}"
        for key in {**one, **other}
        if key not in VIEW_ARGS and one.get(key) != other.get(key)
    ]
    return f"the environment's arguments differ ({listing(differing)})" if differing else ""


def _tasks(one: Mapping[str, object], other: Mapping[str, object]) -> str | None:
    if any(set(tasks) <= {UNNAMED_TASK} for tasks in (one, other)):
        return None
    odd = sorted(one.keys() ^ other.keys())
    return f"the tasks differ (only one side has {listing(odd)})" if odd else ""
