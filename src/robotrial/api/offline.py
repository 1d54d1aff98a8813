"""`offline`: a policy's actions against recorded ones, with nothing executed."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from time import monotonic
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from robotrial.api.layers import publish, results_folder
from robotrial.api.study_file import assemble_study
from robotrial.core.dataset import DatasetEntry
from robotrial.core.errors import InputError
from robotrial.core.study import Study
from robotrial.core.summary import Summary
from robotrial.offline import run_offline
from robotrial.report.wording import printable
from robotrial.store import is_run_folder
from robotrial.store.layers import read_results
from robotrial.store.manifest import read_manifest

_MOST_SAMPLES = 64
_SECONDS_BETWEEN_LINES = 30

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
        env="",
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
    return publish(folder, measured)


class OfflineProgress:
    """On standard error: a bar in a terminal or notebook, a few lines in a log."""

    def __init__(self, shown: bool) -> None:
        self._console = Console(stderr=True, quiet=not shown, markup=False, highlight=False)
        self._animated = shown and (self._console.is_terminal or self._console.is_jupyter)
        columns = (BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(compact=True))
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            *columns,
            console=self._console,
            transient=True,
            refresh_per_second=4,
            disable=not self._animated,
        )
        self._task = self._bar.add_task("Reading the dataset", total=None)
        self._last_line = monotonic()

    def __enter__(self) -> OfflineProgress:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._animated:
            self._bar.stop()

    def begin(self, policy: str, frames: int) -> None:
        self._console.print(f"Scoring {printable(policy)} on {frames:,} frames", soft_wrap=True)
        self._bar.reset(self._task, total=frames, description=printable(policy)[:40])

    def advance(self, frames: int) -> None:
        self._bar.advance(self._task, frames)
        if self._bar.finished:
            self._bar.update(self._task, description="Asking again at a sample")
        elif not self._animated and monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = monotonic()
            self._console.print(self._bar.make_tasks_table(self._bar.tasks))


def _check_count(name: str, value: int | None, most: int | None) -> None:
    if value is not None and not (type(value) is int and 1 <= value <= (most or value)):
        limit = f"to {most}" if most else "up"
        raise InputError(f"`{name}` is a whole number from 1 {limit}, not {value!r}.")
