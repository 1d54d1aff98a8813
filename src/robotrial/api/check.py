"""`check`: faults of the data and the pipeline, found before any rollout."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from robotrial.api.layers import publish, results_folder
from robotrial.api.sides import without_hardware
from robotrial.api.study_file import assemble_study
from robotrial.checks import run_checks
from robotrial.core.dataset import DatasetEntry
from robotrial.core.errors import InputError
from robotrial.core.study import Study
from robotrial.core.summary import Summary
from robotrial.rollout.own_code import refuse_clashing_imports

Data = DatasetEntry | Mapping[str, Any] | Path | str

_NOBODY = "no policy"
_ABSENT = {"env": "", "policies": [{"name": _NOBODY, "policy": "idle"}]}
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
        out: The folder for the results and their report. Default: the study's, or a new one.

    Raises:
        InputError: The dataset, a policy or the environment cannot be opened.
    """
    if policy is not None and policies is not None:
        raise InputError("Give `policy` or `policies`, not both.")
    whole = assemble_study(
        study,
        _ABSENT,
        dataset=dataset,
        test_dataset=test_dataset,
        policies=policies if policy is None else policy,
        env=env,
        env_args=env_args,
        tasks=tasks,
        out=out,
    )
    whole = without_hardware(whole)
    if whole.dataset is None:
        raise InputError("Every check starts from demonstrations. Name them with --dataset.")
    if not (whole.env or whole.real) and (whole.env_args or whole.tasks):
        raise InputError("--env-arg and --task set up an environment. Name it with --env.")
    if whole.real and (env is not None or env_args or tasks):
        raise InputError("A study with `real` is checked without its robot. Leave out --env.")
    refuse_clashing_imports(whole)
    folder = results_folder(whole.out, "check")
    named = tuple(each for each in whole.policies if each.name != _NOBODY)
    measured = run_checks(
        whole.dataset,
        whole.test_dataset,
        named,
        None if whole.real else whole.env or None,  # a reset or a replay would move the arm
        whole.env_args,
        whole.tasks,
        quick=quick,
        timeout=whole.timeout,
    )
    return publish(folder, measured, whole.model_copy(update={"policies": named}))
