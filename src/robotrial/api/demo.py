"""`demo`: a whole study on the built-in scene, computed on the spot."""

from __future__ import annotations

from pathlib import Path

from robotrial.api.results import report
from robotrial.api.run import run
from robotrial.core.summary import Summary


def demo(out: Path | str | None = None, *, progress: bool = True) -> Summary:
    """Compare two imperfect scripted policies on the four tabletop tasks."""
    policies = ["shaky=expert:0.6", "steadier=expert:0.3"]
    summary = run(env="tabletop", policies=policies, trials=25, out=out, progress=progress)
    folder = summary.sources[0].folder
    can_film = all(finding.code != "no_video" for finding in summary.findings)
    return report(folder, film=2) if folder and can_film else summary
