"""Times robotrial beside lerobot-eval and vla-eval, as whole processes, on the same episodes.

ACT has a ResNet-18, a transformer of width 128 and 11.9 million seeded random weights. Before any
timing, a short job must give every tool the same rewards and actions, and a mirrored picture must
give others. Untrained weights earn nothing on LIBERO, so there the actions are the whole evidence.

Every finished run is kept, so the same command resumes. `taskset` gives all tools fewer cores.
"""

from __future__ import annotations

import argparse
import compileall
import subprocess
import sys
from pathlib import Path

from contestants import environment
from ledger import Ledger, wall
from measuring import RunFailed
from rows import CHECKPOINTS, HERE, LIBERO_ASSETS, PROJECT, ROWS, Row, Work
from setups import OURS, SHIPPED, TOOLS
from stages import Stages
from tables import markdown


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("benchmarks/peers", description=__doc__)
    add, names = parser.add_argument, [row.name for row in ROWS]
    add("--only", nargs="+", choices=names, default=names, metavar="ROW", help=", ".join(names))
    add("--tool", nargs="+", choices=TOOLS, default=TOOLS, help="the tools to time or tune")
    add("--runs", type=int, default=3, help="of each tool; the median is shown (default: 3)")
    add("--scale", type=float, default=1.0, help="multiplies the work of each row")
    add("--drop-slower", action="store_true", help="repeat only the faster of the two peers")
    add("--redo", choices=TOOLS, help="forget this tool's timed runs first")
    add("--out", type=Path, default=CHECKPOINTS.parent, help="default: runs/peers")
    modes = parser.add_mutually_exclusive_group()
    for mode, text in {
        "check": "only test that the tools agree, even if they have before",
        "tune": "time each peer's configurations on a short job; later runs use the fastest",
        "profile": "split robotrial's CPU time into rendering, inference and so on",
        "estimate": "print how long the remaining runs would take",
        "tables": "print what has been measured",
    }.items():
        modes.add_argument(f"--{mode}", dest="mode", action="store_const", const=mode, help=text)
    options = parser.parse_args()
    if options.runs < 1 or not options.scale > 0:
        parser.error("--runs and --scale must be positive")
    return options


def prepare(rows: list[Row]) -> None:
    if any(row.work.simulator == "libero" for row in rows) and not LIBERO_ASSETS.is_dir():
        sys.exit(f"No LIBERO assets at {LIBERO_ASSETS}. Set ROBOTRIAL_TEST_DATA, or use --only.")
    for folder in (PROJECT / "src", HERE):
        compileall.compile_dir(folder, quiet=1)
    if not all((row.work.checkpoint / "policy_postprocessor.json").exists() for row in rows):
        subprocess.run([sys.executable, HERE / "checkpoints.py"], env=environment(), check=True)


def due(ledger: Ledger, row: Row, work: Work, tool: str, options: argparse.Namespace) -> int:
    """How many more runs this tool needs. robotrial runs at least once, as the reference."""
    wanted = options.runs if tool in options.tool else int(tool == OURS)
    if options.drop_slower and ledger.is_slower(row, work, tool):
        return 0
    return max(0, wanted - len(ledger.timed(row, work, tool)))


def estimate(ledger: Ledger, rows: list[Row], options: argparse.Namespace) -> None:
    """From a tool's own runs where it has any, and before them from the row's guess."""
    total = 0.0
    for row in rows:
        work = row.scaled(row.work, options.scale)
        seconds, scale = 0.0, work.episodes * work.steps / (row.work.episodes * row.work.steps)
        for tool in TOOLS:
            runs = ledger.timed(row, work, tool)
            each = wall(runs) if runs else row.guess[tool in SHIPPED] * scale
            seconds += each * due(ledger, row, work, tool, options)
        print(f"{row.name}: {work.episodes} × {work.steps} steps, {seconds / 60:.1f} min to go")
        total += seconds
    print(f"In all: {total / 60:.0f} min, less any peer that is dropped later.", flush=True)


def time_round(
    ledger: Ledger, stages: Stages, row: Row, left: int, options: argparse.Namespace
) -> None:
    """One run of each tool in turn, unless it needs no more than the `left` rounds to come."""
    stages.check(row)
    work = row.scaled(row.work, options.scale)
    for tool in TOOLS:
        count = due(ledger, row, work, tool, options)
        if count > left or (count and not ledger.timed(row, work, tool)):
            stages.time(row, work, tool)


def play(ledger: Ledger, rows: list[Row], options: argparse.Namespace) -> list[Row]:
    """In rounds over all rows, so the table is whole after the first. Returns the failed rows."""
    stages, failed = Stages(ledger, options.out.resolve()), []
    for left in reversed(range(1 if options.mode else options.runs)):
        if not options.mode:
            estimate(ledger, rows, options)
        for row in (row for row in rows if row not in failed):
            try:
                if options.mode == "check":
                    stages.check(row, again=True)
                elif options.mode == "tune":
                    short = row.scaled(row.work.resized(*row.tune), options.scale)
                    stages.tune(row, short, options.tool)
                elif options.mode == "profile":
                    stages.profile(row, row.scaled(row.work, options.scale))
                else:
                    time_round(ledger, stages, row, left, options)
            except RunFailed as error:
                print(f"FAILED: {error}")
                failed.append(row)
    return failed


def main() -> None:
    options, failed = parse(), []
    options.out.mkdir(parents=True, exist_ok=True)
    rows = [row for row in ROWS if row.name in options.only]
    ledger = Ledger(options.out / "results.jsonl")
    if options.redo:
        ledger.forget(rows, options.redo)
    if options.mode == "estimate":
        estimate(ledger, rows, options)
        return
    if options.mode != "tables":
        prepare(rows)
        failed = play(ledger, rows, options)
    print(markdown(ledger, rows))
    if failed:
        sys.exit(f"These rows failed, as shown above: {', '.join(row.name for row in failed)}.")


main()
