"""Runs studies on the toys without writing a page, which would double each test's time."""

import dataclasses
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from robotrial.analysis import StopMonitor, analyse
from robotrial.api.progress import RunProgress
from robotrial.api.study_file import assemble_study
from robotrial.cli import main
from robotrial.rollout.run import run_study
from robotrial.store import read_evidence, read_steps

TOYS = Path(__file__).with_name("toys.py")
COMMAND = [sys.executable, "-m", "robotrial"]


def toy(name, **args):
    return {"policy": f"{TOYS}:{name}", "name": name, "args": args}


class Run:
    def __init__(self, folder):
        self.folder = folder
        evidence = read_evidence(folder)
        self.trials, self.policies = evidence.trials, evidence.policies
        self.summary = analyse([evidence]).summary
        self.result = self.summary.results[0]
        self.codes = {finding.code for finding in self.summary.findings}

    def steps(self, trial=0):
        return read_steps(self.folder, trial)


def study(out, *policies, env="Walk", **keys):
    keys = {"workers": 1, "video": "none", **keys}
    env = f"{TOYS}:{env}" if isinstance(env, str) else env
    whole = assemble_study(None, env=env, policies=policies or [toy("toward")], out=out, **keys)
    with RunProgress(False) as watcher:
        return Run(run_study(whole, watcher, lambda rule, names: StopMonitor(rule, names).add))


def assert_same_run(first, second):
    """Equal in everything but timing and the number of attempts."""
    varying = ("latency_ms", "latency_counts", "warmup_ms", "attempts")
    assert first.trials.drop(varying).equals(second.trials.drop(varying))
    for trial in first.trials.filter(status="scored")["trial"]:
        a, b = (dataclasses.asdict(run.steps(trial)) for run in (first, second))
        for steps in (a, b):
            for name in ("latency_ms", "transit_ms", "warmup"):
                del steps["calls"][name]
        np.testing.assert_equal(a, b)


def cli(*args, cwd=None, **options):
    command = [*COMMAND, *map(str, args)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300, **options)


def invoke(*args, cwd="."):
    """As `cli`, but in this process, which saves a second. What workers print is not caught."""
    streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(cwd)
        patch.setattr(sys, "argv", ["robotrial", *map(str, args)])
        patch.setattr(sys, "stdout", streams[0])
        patch.setattr(sys, "stderr", streams[1])
        with pytest.raises(SystemExit) as ended:
            main()
    printed = [stream.buffer.getvalue().decode() for stream in streams]
    return subprocess.CompletedProcess(args, ended.value.code, *printed)
