"""`world`: the probes of world action models, and the check that comes before them."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from robotrial.analysis import StopMonitor, analyse
from robotrial.api.progress import RunProgress
from robotrial.api.recipes import Keeping
from robotrial.api.results import report
from robotrial.api.study_file import assemble_study
from robotrial.core.axes import AxisEntry
from robotrial.core.errors import InputError, unknown
from robotrial.core.evidence import Evidence
from robotrial.core.records import Finding
from robotrial.core.seeds import digest
from robotrial.core.study import PolicyEntry, Study
from robotrial.core.summary import Summary
from robotrial.report.wording import printable
from robotrial.rollout.futures import ProbedStudy
from robotrial.rollout.own_code import refuse_clashing_imports
from robotrial.rollout.run import run_study
from robotrial.store import is_run_folder, read_evidence, read_manifest
from robotrial.store.layers import put_results, read_results
from robotrial.world.conditions import axes_for
from robotrial.world.conformance import Profile, conform
from robotrial.world.finder import users_finder
from robotrial.world.probe import Looking, probe
from robotrial.world.subject import Bench, open_bench, open_subject

_TRIALS = 24
"""For each condition, over all tasks together."""
_NOT_FOR_PROBES = ("stop_early", "real", "dataset", "test_dataset", "horizon", "shard", "ray")
_NOT_A_WORLD_MODEL = (
    "is a world action model: that needs a `predict(observation, seed)` method which returns "
    "Prediction(actions, Future(…)). See docs/world.md, or use `robotrial run`."
)


def world(
    study: Study | Mapping[str, Any] | Path | str | None = None,
    *,
    finder: object = None,
    camera: str | None = None,
    progress: bool = True,
    **keys: Any,
) -> Summary:
    """Probe world action models, or resume doing so, and write the report.

        summary = robotrial.world(env="tabletop:pick-place", policy="reference:dreamer")
        summary.world[0].causal.verdict, summary.world[0].quality.sentence

    Args:
        study, progress, keys: As in `run`. `trials` defaults to 24 over all tasks, and each of
            `axes` is also crossed with the treatments of the future.
        finder: A function from a frame to {name: mask}, or FILE.py:NAME. Default: by colour.
        camera: The camera in which to look for objects. Default: the first that is imagined.

    Raises:
        InputError: A model breaks the protocol, or the study cannot give a right number.
        RunStopped: The rig or the disk failed. Finished trials are kept; the same call resumes.
    """
    whole = assemble_study(study, **keys)
    if unused := [key for key in _NOT_FOR_PROBES if getattr(whole, key)]:
        raise InputError(f"`world` has no use for `{unused[0]}`. Leave it out of this study.")
    looking = Looking(None if finder is None else users_finder(finder), camera)
    refuse_clashing_imports(whole)
    with open_bench(whole) as bench:
        profiles = {entry.name: _checked(bench, entry, looking) for entry in whole.policies}
        if not any(profiles.values()):
            raise InputError(f"No policy here {_NOT_A_WORLD_MODEL}")
        _check_looking(looking, profiles)
        folders = [_run(part, progress) for part in _parts(_with_trials(bench), profiles)]
        runs = [read_evidence(folder) for folder in folders]
        summary = analyse(runs, baseline=whole.baseline).summary
        for entry in whole.policies:
            if profile := profiles[entry.name]:
                its_run = next(r for r in runs if any(p.name == entry.name for p in r.policies))
                _probe(bench, entry, profile, looking, its_run, summary, progress)
    return report(*folders, baseline=whole.baseline, out=whole.out)


def check_world_model(policy: object, *, env: object, **keys: Any) -> tuple[Finding, ...]:
    """Check that a model keeps the protocol of docs/world.md, with a few calls and no trial.

    `policy`, `env` and `keys` are as in `run`. Raises InputError at the first breach, and returns
    what is merely worth knowing.
    """
    study = assemble_study(None, env=env, policies=[policy], **keys)
    if unused := study.model_fields_set - {"env", "policies", "env_args", "tasks"}:
        raise unknown("key for this check", min(unused), ("env_args", "tasks"))
    with open_bench(study) as bench:
        profile = _checked(bench, study.policies[0], Looking(None, None))
    if profile is None:
        raise InputError(f"Nothing shows that {study.policies[0].name!r} {_NOT_A_WORLD_MODEL}")
    return profile.findings


def _checked(bench: Bench, entry: PolicyEntry, looking: Looking) -> Profile | None:
    with open_subject(bench, entry) as subject:
        profile = conform(subject)
        if profile and looking.finder and profile.cameras:  # so that it fails before the trials
            [first] = bench.stage.probes(subject.entry, subject.traits, 1)
            looking.finder(first.images.get(looking.camera or "", first.images[profile.cameras[0]]))
        return profile


def _check_looking(looking: Looking, profiles: Mapping[str, Profile | None]) -> None:
    imagining = {name: each.cameras for name, each in profiles.items() if each and each.cameras}
    if (looking.finder or looking.camera) and not imagining:
        raise InputError("`finder` and `camera` are for imagined frames; no model here gives any.")
    for name, cameras in imagining.items():
        if looking.camera not in (None, *cameras):
            raise unknown(f"camera that {name!r} imagines:", str(looking.camera), cameras)


def _with_trials(bench: Bench) -> Study:
    study = bench.study
    if study.trials or study.start_seeds:
        return study
    stored = (t.stored_starts for t in bench.stage.benchmark.tasks if t.name in bench.tasks)
    trials = min([math.ceil(_TRIALS / len(bench.tasks)), *filter(None, stored)])
    return study.model_copy(update={"trials": trials})


def _parts(study: Study, profiles: Mapping[str, Profile | None]) -> list[Study]:
    """Every policy of a run meets every condition, so unlike models run apart, on equal starts."""
    groups: list[tuple[tuple[AxisEntry, ...], list[PolicyEntry]]] = []
    for entry in study.policies:
        axes = axes_for(profiles[entry.name], study.axes)
        if all(axes != other for other, _ in groups):
            groups.append((axes, []))
        next(entries for other, entries in groups if other == axes).append(entry)
    if len(groups) == 1:
        return [study.model_copy(update={"axes": groups[0][0]})]
    if study.out and is_run_folder(study.out):
        raise InputError(f"{study.out} holds a different study. Choose another --out.")
    return [
        study.model_copy(
            update={"axes": axes, "policies": tuple(entries), "baseline": None}
            | {"out": study.out and study.out / f"part-{number}"}
        )
        for number, (axes, entries) in enumerate(groups, 1)
    ]


def _run(study: Study, progress: bool) -> Path:
    probed = ProbedStudy.model_construct(study.model_fields_set, **dict(study))
    with RunProgress(progress) as watcher:
        return run_study(
            probed, Keeping(watcher, study), lambda rule, names: StopMonitor(rule, names).add
        )


def _probe(
    bench: Bench,
    entry: PolicyEntry,
    profile: Profile,
    looking: Looking,
    its_run: Evidence,
    summary: Summary,
    progress: bool,
) -> None:
    folder = its_run.folder
    assert folder is not None
    # Nothing vouches for a user's finder being the same as last time.
    inputs = None if looking.finder else _inputs(folder, looking, summary.effects, its_run)
    stored = (each for each in read_results(folder) if each.kind == "world")
    if inputs and any((each.subject, each.inputs) == (entry.name, inputs) for each in stored):
        return
    if progress:
        print(f"Probing {printable(entry.name)} on its nominal trials", file=sys.stderr)
    with open_subject(bench, entry) as subject:
        measured = probe(subject, profile, looking, its_run, summary)
    result = measured.result.model_copy(update={"inputs": inputs})
    put_results(folder, [replace(measured, result=result)])


def _inputs(folder: Path, looking: Looking, effects: Sequence[object], its_run: Evidence) -> str:
    outcomes = its_run.trials["success"].to_list()
    return digest(read_manifest(folder).deciding_facts(), looking.camera, outcomes, effects)
