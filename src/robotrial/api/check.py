"""`check`: faults of the data and the pipeline, found before any rollout."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from robotrial.api.layers import publish, results_folder
from robotrial.api.study_file import assemble_study
from robotrial.checks import run_checks
from robotrial.core.dataset import DatasetEntry
from robotrial.core.errors import InputError
from robotrial.core.study import Study
from robotrial.core.summary import Summary

Data = DatasetEntry | Mapping[str, Any] | Path | str

_UNUSED = {"env": "", "policies": ["idle"]}
"""A study must have these two, and a check need not."""


def check(
    study: Study | Mapping[str, Any] | Path | str | None = None,
    *,
    dataset: Data | None = None,
    test_dataset: Data | None = None,
    policy: Any = None,
    policies: Any = None,
    env: Any = None,
    env_args: Mapping[str, Any] | None = None,
    tasks: Sequence[str] | str | None = None,
    quick: bool = False,
    out: Path | str | None = None,
) -> Summary:
    """Check a dataset and, where they are given, policies and an environment against it.

        summary = robotrial.check(dataset="data/pusht", policy=model, env="pusht")
        summary.findings, summary.checks, summary.report

    Args:
        study: A YAML file, a `Study`, or a mapping of its keys. The other arguments are keys of a
            study (docs/study.md), and take precedence.
        quick: Look at a small sample only, as `run` does before its first trial.
        out: The folder for the results and their report. Default: a new one under runs/.

    Raises:
        InputError: The dataset, a policy or the environment cannot be opened.
    """
    if policy is not None and policies is not None:
        raise InputError("Give `policy` or `policies`, not both.")
    whole = assemble_study(
        _UNUSED if study is None else study,
        dataset=dataset,
        test_dataset=test_dataset,
        policies=policies if policy is None else policy,
        env=env,
        env_args=env_args,
        tasks=tasks,
    )
    if whole.dataset is None:
        raise InputError("Every check starts from demonstrations. Name them with --dataset.")
    if study is None and env is None and (env_args or tasks):
        raise InputError("--env-arg and --task set up an environment. Name it with --env.")
    folder = results_folder(out, "check")
    measured = run_checks(
        whole.dataset,
        whole.test_dataset,
        () if study is None and policy is None and policies is None else whole.policies,
        None if study is None and env is None else whole.env,
        whole.env_args,
        whole.tasks,
        quick=quick,
    )
    return publish(folder, measured)
