"""Layers 1 and 2 around a run whose study names a dataset."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path

from robotrial.api.layers import publish, results_folder
from robotrial.api.progress import OfflineProgress
from robotrial.api.recipes import keep_study
from robotrial.api.results import report
from robotrial.checks import run_checks
from robotrial.core.checks import CheckResult
from robotrial.core.errors import CheckFailed, InputError
from robotrial.core.layers import Measured
from robotrial.core.records import Finding
from robotrial.core.study import Study
from robotrial.core.summary import Summary
from robotrial.offline import run_offline
from robotrial.rollout.apart import call_apart
from robotrial.rollout.crew import visible_device
from robotrial.rollout.open_loop import NeedsEnvironment
from robotrial.rollout.own_code import refuse_clashing_imports
from robotrial.store import is_run_folder, read_manifest
from robotrial.store.layers import put_results, read_results


def check_first(study: Study, despite_checks: bool) -> list[Measured]:
    """The quick checks. A fault of the pipeline stops the run; one of the data alone does not."""
    measured = _quick_checks(study)
    faults = [
        finding.message
        for result in (each.result for each in measured)
        if isinstance(result, CheckResult) and (result.policy or result.environment)
        for finding in result.findings
        if finding.severity == "error"
    ]
    if faults and not despite_checks:
        page = publish(results_folder(None, "check"), measured, study).report
        raise CheckFailed(
            "\n".join(("No trial was run, as the pipeline has a fault.", *faults))
            + f"\nThe evidence is in {page}. To run all the same, add --despite-checks."
        )
    return measured


def _quick_checks(study: Study) -> list[Measured]:
    """In a process of their own, since only its end frees a GPU for the workers."""
    assert study.dataset is not None
    refuse_clashing_imports(study.model_copy(update={"env": ""}) if study.real else study)
    # Where `real` is still set, `env` is the robot, which a reset or a replay would move.
    scene = (None, {}, None) if study.real else (study.env, study.env_args, study.tasks)
    inputs = study.dataset, study.test_dataset, study.policies
    call = partial(run_checks, *inputs, *scene, quick=True, timeout=study.timeout)
    if any(entry.live for entry in study.policies):
        return call()
    gpu = {"CUDA_VISIBLE_DEVICES": visible_device(study.devices[0])} if study.devices else {}
    return call_apart("The checks before the run", call, gpu)


def add_layers(folder: Path, study: Study, checked: list[Measured], progress: bool) -> None:
    """Store the checks beside the trials, and score offline whichever policies can be."""
    assert study.dataset is not None
    stored = {each.inputs for each in read_results(folder)}
    put_results(folder, checked)
    data = study.dataset, study.test_dataset, study.policies, study.horizon
    try:
        with OfflineProgress(progress) as watcher:
            measured = run_offline(
                *data,
                seed=study.seed,
                timeout=study.timeout,
                stored=stored,
                watcher=watcher,
                trials=read_manifest(folder) if is_run_folder(folder) else None,
            )
    except NeedsEnvironment:  # the checks have said so, and the report shows the layer as missing
        return
    except InputError as error:  # the trials are done, and must still be reported
        measured = [_with_warning(checked[0], f"Nothing was scored offline. {error}")]
    put_results(folder, measured)


def data_layers_only(
    study: Study, file: Path | None, despite_checks: bool, progress: bool
) -> Summary:
    """For a study whose `env` is a robot. `out` itself is left for the console's folder."""
    if study.dataset is None:
        raise InputError(
            "This study's `env` is a robot, which needs an operator: use `robotrial real`. For "
            "`run` to have work, name a `dataset`, or a simulator as `env` and the robot as "
            "`real.env`."
        )
    out = study.out and study.out.resolve()
    folder = results_folder(out and out.with_name(f"{out.name}-data"), "data")
    add_layers(folder, study, check_first(study, despite_checks), progress)
    keep_study(folder, study, file)
    return report(folder)


def _with_warning(measured: Measured, message: str) -> Measured:
    finding = Finding(code="not_scored_offline", severity="warning", message=message)
    findings = (*measured.result.findings, finding)
    return replace(measured, result=measured.result.model_copy(update={"findings": findings}))
