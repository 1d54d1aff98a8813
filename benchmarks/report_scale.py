"""Time whole `robotrial report` processes on large made-up sources, with their peak memory.

    python benchmarks/report_scale.py [--trials 100000 1000000] [--repeats 3]

The targets are 3 s for 100,000 trials, and 20 s and 2 GB for 1,000,000. Two policies share their
starts over 20 tasks. The run folder has a full event log, with latencies, but no steps or videos.
"""

import argparse
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from harness import ROBOTRIAL, measure, print_header, print_row


def write(count, source):
    import made_up  # not in the process that measures, whose memory would count

    table = made_up.trials(count, {"old": 0.60, "new": 0.62}, tasks=20)
    (made_up.write_sheet if source.suffix else made_up.write_run)(table, source)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print_header("Source", "Trials", "Median time", "Peak memory", "Page")
    for count in options.trials:
        for name in ("sheet.csv", "run"):
            with tempfile.TemporaryDirectory() as scratch:
                with ProcessPoolExecutor(1) as pool:
                    pool.submit(write, count, Path(scratch) / name).result()
                command = [*ROBOTRIAL, "report", name]
                costs = [measure(command, cwd=scratch) for _ in range(options.repeats)]
                (page,) = Path(scratch).rglob("*.html")
                print_row(
                    name,
                    f"{count:,}",
                    f"{statistics.median(cost.seconds for cost in costs):.2f} s",
                    f"{max(cost.largest_mb for cost in costs) / 1e3:.2f} GB",
                    f"{page.stat().st_size / 1e6:.1f} MB",
                )


if __name__ == "__main__":
    main()
