"""`offline`: a policy's actions against recorded ones, with nothing executed."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from robotrial.api.layers import publish, results_folder
from robotrial.api.progress import OfflineProgress
from robotrial.api.study_file import assemble_study
from robotrial.core.dataset import DatasetEntry
from robotrial.core.errors import InputError
from robotrial.core.study import Study
from robotrial.core.summary import Summary
from robotrial.offline import run_offline
from robotrial.store import is_run_folder
from robotrial.store.layers import read_results
from robotrial.store.manifest import read_manifest

_MOST_SAMPLES = 64

_Named = DatasetEntry | Mapping[str, Any] | Path | str | None


def offline(
    study: Study | Mapping[str, Any] | Path | str | None = None,
    *,
    dataset: _Named = None,
    test_dataset: _Named = None,
    policy: Any = None,
    policies: Any = None,
    horizon: int | None = None,
    frames: int | None = None,
    samples: int | None = None,
    seed: int | None = None,
    timeout: float | None = None,
    out: Path | str | None = None,
    progress: bool = True,
) -> Summary:
    """Score policies on recorded demonstrations, and say where that error misleads.

        summary = robotrial.offline(dataset="demos", test_dataset="held-out", policy=model)
        summary.offline[0].mse, summary.offline[0].baselines, summary.findings

    Args:
        study: As for `run`; it needs no `env`. The other arguments take precedence over it.
        dataset: The training set. It is itself scored only if nothing is held out.
        test_dataset: What to score. Default: a split of `dataset` called test or val.
        policy, policies: As in a study. They are called in this process, on this thread.
        horizon: Steps of each chunk to score. Default: the shortest chunk among the policies.
        frames: Of a larger dataset, score random episodes up to about so many. Default: 100,000.
        samples: Chunks to draw for best-of-K and the energy score. Default: 8.
        out: A new folder, or one of robotrial's. Equal results in it are not computed again.
    """
    if policy is not None and policies is not None:
        raise InputError("Give `policy` or `policies`, not both.")
    _check_count("frames", frames, None)
    _check_count("samples", samples, _MOST_SAMPLES)
    whole = assemble_study(
        study,
        {"env": ""},
        dataset=dataset,
        test_dataset=test_dataset,
        policies=policies if policy is None else policy,
        horizon=horizon,
        seed=seed,
        timeout=timeout,
        out=out,
    )
    if whole.dataset is None:
        raise InputError("Name the demonstrations with --dataset: a file, a folder or a hub id.")
    folder = results_folder(whole.out, "offline")
    with OfflineProgress(progress) as watcher:
        measured = run_offline(
            whole.dataset,
            whole.test_dataset,
            whole.policies,
            whole.horizon,
            frames=frames,
            samples=samples,
            seed=whole.seed,
            timeout=whole.timeout,
            stored={each.inputs for each in read_results(folder)},
            trials=read_manifest(folder) if is_run_folder(folder) else None,
            watcher=watcher,
        )
    return publish(folder, measured, whole)


def _check_count(name: str, value: int | None, most: int | None) -> None:
    if value is not None and not (type(value) is int and 1 <= value <= (most or value)):
        limit = f"to {most}" if most else "up"
        raise InputError(f"`{name}` is a whole number from 1 {limit}, not {value!r}.")
