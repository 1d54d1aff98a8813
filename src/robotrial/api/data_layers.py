"""Layers 1 and 2 around a run whose study names a dataset."""

from __future__ import annotations

from pathlib import Path

from robotrial.api.layers import publish, results_folder
from robotrial.api.offline import OfflineProgress
from robotrial.checks import run_checks
from robotrial.core.checks import CheckResult
from robotrial.core.errors import CheckFailed
from robotrial.core.layers import Measured
from robotrial.core.study import Study
from robotrial.offline import run_offline
from robotrial.rollout.open_loop import NeedsEnvironment
from robotrial.store.layers import put_results, read_results


def check_first(study: Study, despite_checks: bool) -> list[Measured]:
    """The quick checks. A fault of the pipeline stops the run; one of the data alone does not."""
    assert study.dataset is not None
    world = study.env, study.env_args, study.tasks
    measured = run_checks(study.dataset, study.test_dataset, study.policies, *world, quick=True)
    faults = [
        finding.message
        for result in (each.result for each in measured)
        if isinstance(result, CheckResult) and (result.policy or result.environment)
        for finding in result.findings
        if finding.severity == "error"
    ]
    if faults and not despite_checks:
        page = publish(results_folder(None, "check"), measured).report
        raise CheckFailed(
            "\n".join(("No trial was run, as the pipeline has a fault.", *faults))
            + f"\nThe evidence is in {page}. To run all the same, add --despite-checks."
        )
    return measured


def add_layers(folder: Path, study: Study, checked: list[Measured], progress: bool) -> None:
    """Store the checks beside the trials, and score offline whichever policies can be."""
    assert study.dataset is not None
    stored = {each.inputs for each in read_results(folder)}
    put_results(folder, checked)
    data = study.dataset, study.test_dataset, study.policies, study.horizon
    try:
        with OfflineProgress(progress) as watcher:
            measured = run_offline(
                *data, seed=study.seed, timeout=study.timeout, stored=stored, watcher=watcher
            )
    except NeedsEnvironment:  # the checks have said so, and the report shows the layer as missing
        return
    put_results(folder, measured)
