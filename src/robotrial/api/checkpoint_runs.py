"""One checkpoint's run, which may begin only on the terms of the others."""

from __future__ import annotations

import inspect
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any

import polars as pl

from robotrial.analysis import StopMonitor
from robotrial.api.progress import RunProgress
from robotrial.api.study_file import assemble_study
from robotrial.core.errors import InputError
from robotrial.core.events import Noted
from robotrial.core.evidence import Evidence
from robotrial.core.randomness import globals_restored
from robotrial.core.records import Finding
from robotrial.core.seeds import digest
from robotrial.core.study import PolicyEntry, Study
from robotrial.policies.live_weights import evaluation_mode, hash_weights
from robotrial.rollout.run import run_study
from robotrial.store import Manifest, RunWriter, read_manifest

STEPS = "training_steps"


def entry_at(step: int, policy: Any, weights: Any, keys: Mapping[str, Any]) -> PolicyEntry:
    """The policy, named after its step. A live one is identified by its weights as they are now."""
    if isinstance(step, bool) or not isinstance(step, Integral) or step < 0:
        raise InputError(f"`step` is a whole number from 0 up, not {step!r}.")
    if "name" in keys:
        raise InputError("A checkpoint is named after its step. Leave out `name`.")
    if inspect.isclass(policy):
        raise InputError(
            f"Pass an object of {policy.__name__}, or for saved weights its name as "
            f'"FILE.py:{policy.__name__}" with `checkpoint`.'
        )
    given = {"policy": policy, "name": f"step {step}", **keys}
    [entry] = assemble_study(None, env="", policies=[given]).policies
    settled: dict[str, object] = {"factors": entry.factors | {STEPS: int(step)}}
    if entry.live:
        settled["identity"] = digest(entry.identity, hash_weights(policy, weights))
    elif weights is not None:
        raise InputError("`weights` are a live policy's. Give a saved one's file as `checkpoint`.")
    return entry.model_copy(update=settled)


@contextmanager
def undisturbed(entry: PolicyEntry, weights: Any) -> Iterator[None]:
    """Training goes on afterwards exactly as if nothing had been evaluated."""
    with globals_restored(), evaluation_mode(entry.policy, weights):
        yield


class _Gatekeeper(RunProgress):
    """Only a run that has loaded its policy and environment knows what they are."""

    def __init__(self, shown: bool, check: Callable[[Manifest], None]) -> None:
        super().__init__(shown)
        self._check = check
        self.turned_away: Path | None = None

    def begin(self, folder: Path, trials: pl.DataFrame) -> None:
        try:
            self._check(read_manifest(folder))
        except InputError:
            self.turned_away = folder if (trials["status"] == "pending").all() else None
            raise
        super().begin(folder, trials)


def run_if(check: Callable[[Manifest], None], study: Study, progress: bool) -> Path:
    """Run the trials unless `check` raises, in which case no new run folder is left."""
    trials_only = study.model_copy(update=dict.fromkeys(("dataset", "test_dataset", "horizon")))
    keeper = _Gatekeeper(progress, check)
    try:
        with keeper:
            return run_study(trials_only, keeper, lambda rule, names: StopMonitor(rule, names).add)
    finally:
        if keeper.turned_away:
            shutil.rmtree(keeper.turned_away)


def check_same_terms(stored: Manifest, found: Manifest, free: tuple[str, ...] = ()) -> None:
    """All that decides a result must be equal, apart from the policy and the `free` keys."""
    before, after = (
        each.model_copy(update={"policies": ()}).deciding_facts() for each in (stored, found)
    )
    for key in after:
        if key not in free and before.get(key) != after[key]:
            values = f" from {before.get(key)} to {after[key]}"
            raise InputError(
                f"The earlier checkpoints ran on other terms: {key} changed"
                f"{values if len(values) < 80 else ''}. Restore that, or use another folder."
            )


def is_complete(run: Evidence) -> bool:
    return bool((run.trials["status"] == "scored").all())


def note_once(run: Evidence, finding: Finding) -> None:
    """So that every report of the folder says it."""
    assert run.folder is not None
    if finding not in run.findings:
        with RunWriter(run.folder) as writer:
            writer.log(Noted(finding=finding))
