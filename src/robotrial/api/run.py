"""`run`: every layer that a study has inputs for, short of the robot."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from robotrial.analysis import StopMonitor, check_gates
from robotrial.api.progress import RunProgress
from robotrial.api.recipes import Keeping
from robotrial.api.results import report
from robotrial.api.sides import without_hardware
from robotrial.api.study_file import assemble_study
from robotrial.core.errors import InputError, RunStopped
from robotrial.core.study import Study, parse_shard
from robotrial.core.summary import Summary
from robotrial.core.words import counted
from robotrial.rollout.run import run_study
from robotrial.store import read_evidence
from robotrial.store.layers import put_results

_DATA_KEYS = (
    *("dataset", "test_dataset", "horizon", "policy", "policies"),
    *("seed", "timeout", "devices", "out"),
)


def run(
    study: Study | Mapping[str, Any] | Path | str | None = None,
    *,
    min_rate: float | None = None,
    margin: float | None = None,
    despite_checks: bool = False,
    progress: bool = True,
    **keys: Any,
) -> Summary:
    """Run a study, or resume it, and write its report.

    A study that names a dataset gets the checks and offline metrics too. One with `real` gets all
    but its trials on the robot, which is never touched.

        summary = robotrial.run(env="metaworld:MT10", policy=model, trials=20)
        summary.results[0].rate, summary.results[0].interval, summary.report

    Args:
        study: A YAML file, a `Study`, or a mapping of its keys.
        min_rate, margin: Gates, as in `compare`.
        despite_checks: Run even if the checks against the study's dataset find a fault.
        progress: Whether to show progress on standard error.
        keys: Any key of a study (docs/study.md). These take precedence over `study`. A policy may
            be a live object, which is then called in this process and on this thread. With
            `shard`, the summary is incomplete: `report` joins the shards (docs/scale.md).

    Raises:
        InputError: The study cannot give a right number. The message names the fix.
        CheckFailed: The study names a dataset, and the pipeline does not match it.
        RunStopped: The rig or the disk failed. Finished trials are kept; the same call resumes.
    """
    given = assemble_study(study, **keys)
    whole = without_hardware(given)
    robot = Path(study) if given.real and isinstance(study, str | Path) else None
    check_gates(min_rate, margin, policies=len(whole.policies))
    if whole.shard and (min_rate, margin) != (None, None):
        raise InputError("One shard cannot decide a gate. Give it to `robotrial report` instead.")
    if whole.dataset is None and (whole.test_dataset or whole.horizon or despite_checks):
        raise InputError("`test_dataset`, `horizon` and --despite-checks need a `dataset`.")
    if whole.real:
        from robotrial.api.data_layers import data_layers_only

        _refuse_keys_of_trials(keys | {"min_rate": min_rate, "margin": margin})
        return data_layers_only(whole, robot, despite_checks, progress)
    if whole.dataset is None:
        folder = run_trials(whole, progress, robot)
    else:
        from robotrial.api.data_layers import add_layers, check_first

        checked = check_first(whole, despite_checks)
        folder = run_trials(whole, progress, robot)
        if whole.shard and parse_shard(whole.shard).number > 1:  # the first scores offline for all
            put_results(folder, checked)
        else:
            add_layers(folder, whole, checked, progress)
    if whole.shard:
        _require_outcomes(folder, whole.shard)
    return report(folder, min_rate=min_rate, margin=margin)


def _refuse_keys_of_trials(keys: Mapping[str, Any]) -> None:
    if given := [key for key, value in keys.items() if value is not None and key not in _DATA_KEYS]:
        raise InputError(
            f"This study's `env` is a robot, so `run` makes no trial and has no use for "
            f"`{given[0]}`. To simulate too, name a simulator as `env` and the robot as `real.env`."
        )


def _require_outcomes(folder: Path, shard: str) -> None:
    """A shard's summary is always incomplete, so it cannot tell a scheduler to try again."""
    lost = read_evidence(folder).trials.filter(status="unscored")
    if len(lost):
        raise RunStopped(
            f"A fault of the rig left {counted(len(lost), 'trial')} of shard {shard} with no "
            f"outcome. The last cause: {lost['error'][-1]}\nThe same command tries again."
        )


def run_trials(study: Study, progress: bool, robot: Path | None = None) -> Path:
    """`robot` is the study's file, if that also describes real trials."""
    # The data decides no trial, so a run may be resumed with a dataset that it did not have.
    trials_only = study.model_copy(update=dict.fromkeys(("dataset", "test_dataset", "horizon")))
    with RunProgress(progress) as watcher:
        keeping = Keeping(watcher, study, robot)
        return run_study(trials_only, keeping, lambda rule, names: StopMonitor(rule, names).add)
