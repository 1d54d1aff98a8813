"""Times every command and its Python function, on a small input and on ten times the usual one.

    python benchmarks/width.py [--only run report-shards] [--way python] [--keep DIR]

Each cell is wall time, CPU time (workers included) and peak memory. A command is a whole process,
and its memory is that of all its processes together. A function is called in one new process on the
small input, which pays for the imports, then on the usual and on the large one; its memory is the
calling process's. Growth is its CPU time on the large input over that on the usual one, for ten
times the work: well above 10 is a fault. Rows are printed as they are measured, once each.

The small input is given to each command in one of its cases, and to its function in all.
"""

from __future__ import annotations

import argparse
import json
import os
import pickle
import resource
import sys
import tempfile
import time
from concurrent.futures import Executor, ProcessPoolExecutor
from pathlib import Path

from harness import ROBOTRIAL, measure, megabytes, print_header, print_row, visiting
from width_cases import CASES, Call, Case

BY_NAME = {case.name: case for case in CASES}
WAYS, SHOWN = ("command", "python"), ("small", "large")
_FIRST = {case.command: case for case in reversed(CASES)}.values()
WITH_START_UP = [*_FIRST, *map(BY_NAME.get, ("run-resumed", "export-lerobot"))]
WITH_START_UP += [BY_NAME[case.after] for case in WITH_START_UP if case.after]
"""On a small input a command's other cases would only time the same start-up again."""
Figures = tuple[float, float, float]
"""Wall time, CPU time and megabytes."""


def prepare(name: str, size: int, folder: Path) -> Call:
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    return BY_NAME[name].prepare(size)


def call_functions(file: Path) -> None:
    """In a process of its own. Prints a line of figures for each call."""
    import robotrial

    command, calls = pickle.loads(file.read_bytes())
    for folder, call in calls:
        os.chdir(folder)
        began, before = time.perf_counter(), cpu_seconds()
        getattr(robotrial, command)(*call.args, **call.options)
        peak = megabytes(resource.getrusage(resource.RUSAGE_SELF))
        print(json.dumps([time.perf_counter() - began, cpu_seconds() - before, peak]), flush=True)


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


class Bench:
    """`helper` makes the inputs and plays the servers' users, so that this process stays small."""

    def __init__(self, root: Path, helper: Executor) -> None:
        self.root, self.helper = root, helper

    def command(self, case: Case) -> dict[str, Figures]:
        found = {}
        for size, number in case.sizes.items():
            if size == "large" or (size == "small" and case in WITH_START_UP):
                folder, call = self._input(case, "command", size)
                words = [*ROBOTRIAL, *call.words(case.command)]
                cost = measure(words, cwd=folder, attend=self._user(case, [number]))
                found[size] = cost.seconds, cost.cpu_seconds, cost.total_mb
        return found

    def python(self, case: Case) -> dict[str, Figures]:
        calls = [self._input(case, "python", size) for size in case.sizes]
        file = self.root / f"{case.name}.calls"
        file.write_bytes(pickle.dumps((case.command, calls)))
        words = [sys.executable, __file__, "--call", file]
        cost = measure(words, attend=self._user(case, case.sizes.values()))
        return dict(zip(case.sizes, map(json.loads, cost.output.splitlines()), strict=True))

    def _input(self, case: Case, way: str, size: str) -> tuple[Path, Call]:
        folder = self.root / (case.after or case.name) / f"{way}-{size}"
        return folder, self.helper.submit(prepare, case.name, case.sizes[size], folder).result()

    def _user(self, case: Case, numbers):
        def attend(server):
            for number in numbers:
                with visiting(server) as link:
                    self.helper.submit(case.visit, link, number).result()

        return attend if case.visit else None


def cells(case: Case, found: dict[str, dict[str, Figures]]) -> list[str]:
    size = " or ".join(f"{case.sizes[each]:,}" for each in SHOWN if each in case.sizes)
    figures = (found.get(way, {}).get(each) for way in WAYS for each in SHOWN)
    texts = ["{:.2f} s, {:.2f} s, {:.0f} MB".format(*each) if each else "" for each in figures]
    cpu = {each: seconds for each, (_, seconds, _) in found.get("python", {}).items()}
    growth = f"{cpu['large'] / cpu['usual']:.1f}" if "large" in cpu else ""
    return [case.name, case.size.format(size), *texts, growth]


def chosen(only: list[str]) -> list[Case]:
    """Those that are named, or whose command is, and those that make their inputs."""
    asked = [case for case in CASES if not only or {case.name, case.command} & set(only)]
    return [case for case in CASES if case in asked or case.name in {c.after for c in asked}]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    names = dict.fromkeys(name for case in CASES for name in (case.command, case.name))
    parser.add_argument("--only", nargs="+", choices=names, default=[], metavar="NAME")
    parser.add_argument("--way", choices=WAYS, help="default: both")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the inputs")
    parser.add_argument("--call", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.call:
        call_functions(options.call)
        return
    sizes = (f"{way.title()}, {size}" for way in WAYS for size in SHOWN)
    print_header("Case", "Input, small or large", *sizes, "Growth")
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as helper:
        bench = Bench(Path(options.keep or scratch).resolve(), helper)
        for case in chosen(options.only):
            ways = [options.way] if options.way else WAYS
            print_row(*cells(case, {way: getattr(bench, way)(case) for way in ways}))


if __name__ == "__main__":
    main()
