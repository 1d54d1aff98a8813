"""The steps of one trial, as the loop records them and the store keeps them."""

from __future__ import annotations

from dataclasses import dataclass

from robotrial.core.spec import Array


@dataclass(frozen=True)
class Calls:
    """One entry for each time that the policy was asked and its answer arrived."""

    observed_step: Array
    arrived_step: Array
    latency_ms: Array
    """The model's own time, until its result was on the host."""
    transit_ms: Array
    """The rest of the round trip: queue, copies and network."""
    warmup: Array
    chunk_steps: Array
    """The length of each call's chunk."""
    chunks: Array
    """(sum of `chunk_steps`, dims): every whole chunk, end to end, as the policy gave it."""


@dataclass(frozen=True)
class Steps:
    """One row for each executed action."""

    time: Array
    """Seconds since the reset; NaN where the control rate is unknown."""
    state: Array
    """Before the action."""
    proposed: Array
    """In the policy's terms, after any ensembling. NaN on a step that held still to wait."""
    mapped: Array
    """As handed to the environment."""
    executed: Array
    call: Array
    """The newest call that the action came from, or -1 on a step that held still."""
    success: Array
    progress: Array
    reward: Array
    """These three hold the values after the action, and NaN where there was none."""
    incidents: tuple[tuple[int, str, str], ...]
    """(step, kind, detail)."""
    calls: Calls
