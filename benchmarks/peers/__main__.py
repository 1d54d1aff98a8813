"""Times robotrial beside lerobot-eval and vla-eval, as whole processes, on the same episodes.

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
    add("--drop-slower", action="store_true", help="run a peer once if 1.2 times the other's time")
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


def estimate(ledger: Ledger, works: dict[Row, Work], options: argparse.Namespace) -> None:
    """From a tool's own runs where it has any, and before them from the row's guess."""
    total = 0.0
    for row, work in works.items():
        seconds, scale = 0.0, work.episodes * work.steps / (row.work.episodes * row.work.steps)
        for tool in TOOLS:
            runs = ledger.timed(row, work, tool)
            each = wall(runs) if runs else row.guess[tool in SHIPPED] * scale
            seconds += each * due(ledger, row, work, tool, options)
        print(f"{row.name}: {work.episodes} × {work.steps} steps, {seconds / 60:.1f} min to go")
        total += seconds
    print(f"In all: {total / 60:.0f} min, less any peer that is dropped later.", flush=True)


def time_all(
    ledger: Ledger, stages: Stages, works: dict[Row, Work], options: argparse.Namespace
) -> None:
    """In rounds over all rows, so that the table is whole after the first."""
    for left in reversed(range(options.runs)):
        estimate(ledger, works, options)
        for row, work in works.items():
            stages.check(row)
            for tool in TOOLS:
                count = due(ledger, row, work, tool, options)
                if count > left or (count and not ledger.timed(row, work, tool)):
                    stages.time(row, work, tool)


def main() -> None:
    options = parse()
    options.out.mkdir(parents=True, exist_ok=True)
    rows = [row for row in ROWS if row.name in options.only]
    works = {row: row.scaled(row.work, options.scale) for row in rows}
    ledger = Ledger(options.out / "results.jsonl")
    stages = Stages(ledger, options.out.resolve())
    if options.redo:
        ledger.forget(rows, options.redo)
    if options.mode == "estimate":
        estimate(ledger, works, options)
        return
    if options.mode != "tables":
        prepare(rows)
    if options.mode is None:
        time_all(ledger, stages, works, options)
    for row in rows:
        if options.mode == "check":
            stages.check(row, again=True)
        elif options.mode == "tune":
            stages.tune(row, row.scaled(row.work.resized(*row.tune), options.scale), options.tool)
        elif options.mode == "profile":
            stages.profile(row, works[row])
    print(markdown(ledger, rows))


try:
    main()
except RunFailed as error:
    sys.exit(f"\n{error}")
