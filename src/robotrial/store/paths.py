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


def steps_file(trial: int) -> str:
    """A thousand to a folder, which every file system lists quickly."""
    return f"steps/{trial // 1000:04d}/{trial:07d}.parquet"


def video_file(trial: int) -> str:
    return f"videos/{trial:07d}.mp4"


def frame_file(policy: int, camera: int) -> str:
    return f"frames/{policy}-{camera}.png"
