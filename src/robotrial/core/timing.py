"""What `latency` returns. Times are in milliseconds."""

from __future__ import annotations

from robotrial.core.records import Provenance, Record


class Quantile(Record):
    value: float
    interval: tuple[float, float] | None
    """At 95%, from order statistics. None where there are too few calls for it."""


class Spread(Record):
    p50: Quantile
    p95: Quantile
    p99: Quantile


class Timing(Record):
    """One policy's calls, made one at a time while the simulator stood still."""

    policy: str
    calls: int
    warmup_ms: tuple[float, ...]
    latency_ms: Spread
    """From asking until the result is on this host. Buffers and deadlines go by this."""
    model_ms: Spread
    transit_ms: Spread | None
    """Network and queue, where a server's own timing lets them be told from the model's."""
    action_steps: int
    chunk_steps: int
    control_hz: float | None
    blocking_hz: float | None
    """The control rate reached if the robot waits for each call."""
    deadline_ms: float | None
    """How long the actions of one call last."""
    deadline_misses: int | None
    """Calls that took longer, and would leave a robot idle even with overlapped inference."""
    buffer_p95: int | None
    buffer_p99: int | None
    """Actions that must still be queued when a call starts, to cover that share of calls."""
    peak_memory_mb: float | None
    """Of the process that holds the policy and one simulator. None for a server."""
    peak_gpu_memory_mb: float | None
    threads: int | None
    provenance: Provenance
