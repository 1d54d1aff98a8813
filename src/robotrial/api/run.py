"""`run`: closed-loop evaluation."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from robotrial.analysis import StopMonitor, check_gates
from robotrial.api.progress import RunProgress
from robotrial.api.results import report
from robotrial.api.study_file import assemble_study
from robotrial.core.study import Study
from robotrial.core.summary import Summary
from robotrial.rollout.run import run_study


def run(
    study: Study | Mapping[str, Any] | Path | str | None = None,
    *,
    min_rate: float | None = None,
    margin: float | None = None,
    progress: bool = True,
    **keys: Any,
) -> Summary:
    """Run a study, or resume it, and write its report.

        summary = robotrial.run(env="metaworld:MT10", policy=model, trials=20)
        summary.results[0].rate, summary.results[0].interval, summary.report

    Args:
        study: A YAML file, a `Study`, or a mapping of its keys.
        min_rate, margin: Gates, as in `compare`.
        progress: Whether to show progress on standard error.
        keys: Any key of a study (docs/study.md). These take precedence over `study`. A policy may
            be a live object, which is then called in this process and on this thread.

    Raises:
        InputError: The study cannot give a right number. The message names the fix.
        RunStopped: The rig or the disk failed. Finished trials are kept; the same call resumes.
    """
    whole = assemble_study(study, **keys)
    check_gates(min_rate, margin, policies=len(whole.policies))
    with RunProgress(progress) as watcher:
        folder = run_study(whole, watcher, lambda rule, names: StopMonitor(rule, names).add)
    return report(folder, min_rate=min_rate, margin=margin)
