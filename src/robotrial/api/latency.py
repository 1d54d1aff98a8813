"""`latency`: how long a policy takes, and what that asks of a robot's control loop."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from robotrial import stats
from robotrial.api.study_file import assemble_study
from robotrial.core.errors import InputError, unknown
from robotrial.core.spec import Array
from robotrial.core.timing import Quantile, Spread, Timing
from robotrial.rollout.clock import delay_steps
from robotrial.rollout.stopwatch import Measurement, measure

_MOST_CALLS = 1_000_000
_KEYS = (
    "env_args",
    "tasks",
    "max_steps",
    "action_steps",
    "ensemble",
    "devices",
    "threads",
    "timeout",
)


def latency(
    policy: object, *, env: object, calls: int = 400, control_hz: float | None = None, **keys: Any
) -> Timing:
    """Time a policy on the observations that it meets in `env`, with nothing else running.

    Args:
        policy: As in a study: a name, a mapping of a policy's keys, or a live object.
        calls: How many to time after warm-up. The interval of P95 needs 72, and that of P99 368.
        control_hz: The robot's control rate. Default: the environment's.
        keys: Other keys of a study, such as `env_args`, `action_steps`, `threads` or `devices`.
    """
    if not 1 <= calls <= _MOST_CALLS:
        raise InputError(f"The number of calls must be from 1 to {_MOST_CALLS:,}, not {calls}.")
    if control_hz is not None and not 0 < control_hz < math.inf:
        raise InputError(f"The control rate must be above 0, not {control_hz}.")
    study = assemble_study(None, env=env, policies=[policy], **keys)
    if unused := study.model_fields_set - {"env", "policies", *_KEYS}:
        raise unknown("key for timing", min(unused), _KEYS)
    study = study.model_copy(update={"video": "none"})
    return _summarise(measure(study, calls), calls, control_hz)


def _summarise(measured: Measurement, calls: int, control_hz: float | None) -> Timing:
    def joined(column: str) -> Array:
        return np.concatenate([getattr(each, column) for each in measured.calls])

    role, footprint, warmup = measured.role, measured.footprint, joined("warmup")
    model, transit = (joined(name)[~warmup][:calls] for name in ("latency_ms", "transit_ms"))
    total = model + transit
    spread = _spread(total)
    chunk_steps = int(joined("chunk_steps").min())
    action_steps = role.record.action_steps or chunk_steps
    hz = control_hz or measured.control_hz
    deadline = 1000 * action_steps / hz if hz else None
    remote = role.player.traits.remote
    return Timing(
        policy=role.record.name,
        calls=len(total),
        warmup_ms=(*role.warmup_ms, *joined("latency_ms")[warmup]),
        latency_ms=spread,
        model_ms=_spread(model),
        transit_ms=_spread(transit) if remote and transit.any() else None,
        action_steps=action_steps,
        chunk_steps=chunk_steps,
        control_hz=hz,
        blocking_hz=_blocking_rate(total, action_steps, hz) if hz else None,
        deadline_ms=deadline,
        deadline_misses=int((total > deadline).sum()) if deadline else None,
        buffer_p95=delay_steps(spread.p95.value, hz) if hz else None,
        buffer_p99=delay_steps(spread.p99.value, hz) if hz else None,
        peak_memory_mb=None if remote else footprint.peak_memory / 1e6,
        peak_gpu_memory_mb=footprint.peak_gpu_memory and footprint.peak_gpu_memory / 1e6,
        threads=role.record.threads,
        provenance=measured.provenance,
    )


def _blocking_rate(latency_ms: Array, action_steps: int, hz: float) -> float:
    """A call may use the control period in which it is made; only the rest holds the robot up."""
    overrun = np.maximum(latency_ms / 1000 - 1 / hz, 0).mean()
    return float(action_steps / (action_steps / hz + overrun))


def _spread(milliseconds: Array) -> Spread:
    def quantile(share: float) -> Quantile:
        interval = stats.quantile_interval(milliseconds, share)
        return Quantile(value=stats.quantile(milliseconds, share), interval=interval)

    return Spread(p50=quantile(0.5), p95=quantile(0.95), p99=quantile(0.99))
