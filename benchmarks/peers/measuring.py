"""Wall time, CPU time and peak memory of a command and all its descendants, on Linux."""

from __future__ import annotations

import contextlib
import ctypes
import resource
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import psutil

_SET_CHILD_SUBREAPER = 36
_REST = 50
"""The memory sampler rests this many times its own cost, so it takes a fiftieth of a core."""


class RunFailed(Exception):
    pass


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float
    """The largest sampled sum of proportional set sizes, which counts a shared page once."""


def measure(command: Sequence[str], environment: Mapping[str, str], log: Path) -> Cost:
    # Orphans, such as a fork server with its workers' CPU time, then become our children.
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    cpu, finished = _children_cpu(), Event()
    with log.open("w") as output, ThreadPoolExecutor(1) as pool:
        peak = pool.submit(_peak_bytes, finished)
        try:
            start = time.perf_counter()
            status = subprocess.call(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
            wall = time.perf_counter() - start
        finally:
            finished.set()
            _reap()
    if status:
        ending = "\n".join(log.read_text(errors="replace").splitlines()[-15:])
        raise RunFailed(f"exit status {status}; {log} ends:\n{ending}")
    return Cost(wall, _children_cpu() - cpu, peak.result() / 1e6)


def covered(intervals: Iterable[tuple[float, float]]) -> float:
    """The length of the union of intervals."""
    total, reached = 0.0, float("-inf")
    for start, end in sorted(intervals):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _peak_bytes(finished: Event) -> int:
    peak, rest = 0, 0.1
    while not finished.wait(rest):
        start, total = time.thread_time(), 0
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                total += process.memory_full_info().pss
        peak, rest = max(peak, total), max(0.1, _REST * (time.thread_time() - start))
    return peak


def _reap() -> None:
    _, left = psutil.wait_procs(psutil.Process().children(recursive=True), timeout=5)
    for process in left:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(left)
