"""What the benchmarks share: measuring a whole process, and talking to the servers that it starts.

Linux counts a parent's memory into its child's peak, so this imports nothing heavy.
"""

from __future__ import annotations

import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

ROBOTRIAL = (sys.executable, "-m", "robotrial")
DATA = Path(os.environ.get("ROBOTRIAL_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
_SAMPLE_SECONDS = 0.1


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    """Workers included."""
    largest_mb: float
    """The peak of the largest process."""
    total_mb: float
    """The peak of all processes together, sampled ten times a second."""
    output: str


def megabytes(usage) -> float:
    """The peak memory in a `resource.struct_rusage`."""
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def start(command: Sequence[object], **options) -> subprocess.Popen:
    """A process whose messages can be read, and which heeds Ctrl-C even in a background job."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True, **options)


def measure(
    command: Sequence[object],
    *,
    cwd: Path | None = None,
    attend: Callable[[subprocess.Popen], object] | None = None,
) -> Cost:
    """Run a command to its end, and exit with its messages if it fails.

    `attend` is for a server: it is given the process, and must end it, as `visiting` does.
    """
    with tempfile.TemporaryFile("w+") as output:
        began, totals = time.perf_counter(), [0]
        process = start(command, cwd=cwd, stdout=output)
        threading.Thread(target=_sample, args=(process, totals), daemon=True).start()
        with process:
            if attend:
                attend(process)
            messages = process.stderr.read()
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - began
            process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        printed = output.read()
    if status:
        sys.exit(f"{messages}{printed}{process.args} exited with {process.returncode}.")
    largest, cpu = megabytes(usage), usage.ru_utime + usage.ru_stime
    return Cost(seconds, cpu, largest, max(largest, max(totals) / 1e6), printed)


def _sample(process: subprocess.Popen, totals: list[int]) -> None:
    while process.returncode is None:
        with suppress(psutil.NoSuchProcess):
            root = psutil.Process(process.pid)
            family = (root, *root.children(recursive=True))
            totals.append(sum(each.memory_info().rss for each in family))
        time.sleep(_SAMPLE_SECONDS)


@contextmanager
def visiting(server: subprocess.Popen) -> Iterator[str]:
    """Yields the next link that `real` or `serve` announces, and presses Ctrl-C afterwards."""
    said = ""
    for line in server.stderr:
        said += line
        if link := re.match(r"(?:Console|Serving at) +(\S+)", line):
            break
    else:
        sys.exit(f"{said}{server.args} ended without a link.")
    try:
        yield link[1]
    finally:
        os.kill(server.pid, signal.SIGINT)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print(f"{'|---' * len(names)}|")
