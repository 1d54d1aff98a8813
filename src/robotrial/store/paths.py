"""Where things lie in a run folder. No name that a user chose is part of a path."""

from pathlib import Path

RUNS = Path("runs")
"""Where run folders go unless the user names one."""

MANIFEST = "manifest.json"
PLAN = "plan.parquet"
LOG = "events.jsonl"
TRIALS = "trials.parquet"
REPORT = "report.html"
LOCK = ".lock"
SEALED = "sealed"
"""The folder of all that could tell a trial's policy, while a study is blind."""


def steps_file(trial: int) -> str:
    """A thousand to a folder, which every file system lists quickly."""
    return f"steps/{trial // 1000:04d}/{trial:07d}.parquet"


def video_file(trial: int) -> str:
    return f"videos/{trial:07d}.mp4"


def frame_file(policy: int, camera: int) -> str:
    return f"frames/{policy}-{camera}.png"


def take_file(folder: str, trial: int, attempt: int, suffix: str) -> str:
    """At the console every attempt's files are kept, voided or not."""
    return f"{folder}/{trial:07d}-{attempt}{suffix}"


def reference_file(trial: int) -> str:
    """A start as it looked when this trial began."""
    return f"references/{trial:07d}.jpg"
