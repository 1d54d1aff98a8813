import itertools
import json

import numpy as np
import pytest
from running import TOYS, cli, invoke

import robotrial
from robotrial.policies import model


def test_the_tail_sizes_the_buffer_and_warm_up_is_kept_apart(monkeypatch):
    """95 calls of 60 ms and 5 of 180 ms, on a clock that only the policy moves."""
    now, durations = [0.0], itertools.chain([9.0], itertools.cycle([0.06] * 19 + [0.18]))
    monkeypatch.setattr(model, "perf_counter", lambda: now[0])

    def policy(observation):
        now[0] += next(durations)
        return np.zeros((4, 2))

    timing = robotrial.latency(policy, env=f"{TOYS}:Walk", calls=100, control_hz=30)
    spread = timing.latency_ms
    assert (spread.p50.value, spread.p95.value) == pytest.approx((60, 180))
    assert spread.p95.interval == pytest.approx((60, 180))
    assert spread.p99.interval is None
    assert (timing.buffer_p95, timing.deadline_misses, timing.warmup_ms[0]) == (6, 5, 9000)
    assert timing.blocking_hz == pytest.approx(4 / (3 / 30 + 0.066))


def test_a_result_counts_only_once_it_is_on_the_host(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(model, "perf_counter", lambda: now[0])

    class OnDevice:
        def __array__(self, dtype=None, copy=None):
            now[0] += 0.05
            return np.zeros(2)

    timing = robotrial.latency(lambda observation: OnDevice(), env=f"{TOYS}:Walk", calls=5)
    assert timing.latency_ms.p50.value == pytest.approx(50)


def test_the_command_reports_peak_memory():
    args = ["latency", "--env", f"{TOYS}:Walk", "--policy", f"{TOYS}:Planner", "--calls", 80]
    timing = json.loads(cli(*args, "--policy-arg", "megabytes=300", "--json").stdout)
    assert (timing["calls"], timing["control_hz"]) == (80, 10)
    assert 300 < timing["peak_memory_mb"] < 600
    assert "action buffer" in invoke(*args).stdout


def test_a_key_that_timing_would_ignore_is_refused():
    with pytest.raises(robotrial.InputError, match="Unknown key for timing 'delay'"):
        robotrial.latency("idle", env="tabletop", delay=100)
