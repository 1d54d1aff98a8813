"""Time and peak memory of `robotrial world` on a reference model, at two numbers of trials.

    python benchmarks/world_probe.py [--policy reference:dreamer] [--more 96]

The first run has default settings, and must take under three minutes on two cores. The second has
more trials, and must need no more memory.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile

from harness import ROBOTRIAL, Cost, measure, print_header, print_row

MOST_SECONDS = 180
MOST_GROWTH = 1.15


def probe(env: str, policy: str, trials: int | None) -> Cost:
    with tempfile.TemporaryDirectory() as out:
        command = [*ROBOTRIAL, "world", "--env", env, "--policy", policy, "--workers", 2, "--json"]
        cost = measure([*command, "--out", out, *(["--trials", trials] if trials else [])])
    [result] = json.loads(cost.output)["world"]
    figures = f"{cost.seconds:.0f} s", f"{cost.cpu_seconds:.0f} s", f"{cost.largest_mb:.0f} MB"
    print_row(result["trials"], *figures, result["causal"]["verdict"])
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="tabletop:pick-place")
    parser.add_argument("--policy", default="reference:dreamer")
    parser.add_argument("--trials", type=int, help="of the first run; default: the command's")
    parser.add_argument("--more", type=int, default=96, help="trials of the second run")
    options = parser.parse_args()
    print_header("Trials a condition", "Time", "CPU time", "Peak memory", "Verdict")
    few, many = (probe(options.env, options.policy, n) for n in (options.trials, options.more))
    if few.seconds > MOST_SECONDS:
        sys.exit(f"The first run took more than {MOST_SECONDS} s.")
    if many.largest_mb > MOST_GROWTH * few.largest_mb:
        sys.exit("Memory grew with the number of trials.")


if __name__ == "__main__":
    main()
