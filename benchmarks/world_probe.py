"""Time and peak memory of `robotrial world` on a reference model, at two numbers of trials.

    python benchmarks/world_probe.py [--policy reference:dreamer] [--more 96]

The first run has default settings, and must take under three minutes on two cores. The second has
more trials, and must need no more memory.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

MOST_SECONDS = 180
MOST_GROWTH = 1.15


class Measurement(NamedTuple):
    trials: int
    seconds: float
    cpu_seconds: float
    peak_mb: float
    """Of the largest process."""
    verdict: str


def measure(env: str, policy: str, trials: int | None) -> Measurement:
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as output:
        command = [sys.executable, "-m", "robotrial", "world", "--env", env, "--policy", policy]
        command += ["--workers", "2", "--json", "--out", str(Path(scratch) / "run")]
        command += ["--trials", str(trials)] if trials else []
        begin = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=output).pid, 0)
        seconds = time.perf_counter() - begin
        if status:
            sys.exit(f"`robotrial world` exited with {os.waitstatus_to_exitcode(status)}.")
        output.seek(0)
        [result] = json.load(output)["world"]
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    cpu = usage.ru_utime + usage.ru_stime
    return Measurement(result["trials"], seconds, cpu, peak, result["causal"]["verdict"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="tabletop:pick-place")
    parser.add_argument("--policy", default="reference:dreamer")
    parser.add_argument("--trials", type=int, help="of the first run; default: the command's")
    parser.add_argument("--more", type=int, default=96, help="trials of the second run")
    options = parser.parse_args()
    few, many = (measure(options.env, options.policy, n) for n in (options.trials, options.more))
    print("| Trials a condition | Time | CPU time | Peak memory | Verdict |\n|---|---|---|---|---|")
    for trials, seconds, cpu, peak, verdict in (few, many):
        print(f"| {trials} | {seconds:.0f} s | {cpu:.0f} s | {peak:.0f} MB | {verdict} |")
    if few.seconds > MOST_SECONDS:
        sys.exit(f"The first run took more than {MOST_SECONDS} s.")
    if many.peak_mb > MOST_GROWTH * few.peak_mb:
        sys.exit("Memory grew with the number of trials.")


if __name__ == "__main__":
    main()
