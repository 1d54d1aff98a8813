"""From paths to evidence: run folders, other tools' results and sheets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from robotrial import importers, store
from robotrial.api.recipes import read_recipe
from robotrial.core.errors import InputError
from robotrial.core.evidence import Evidence
from robotrial.core.layers import LayerResult
from robotrial.core.seeds import digest
from robotrial.store import shards
from robotrial.store.joining import join
from robotrial.store.layers import has_results, read_results

SourcePath = Path | str


@dataclass(frozen=True)
class ImportOptions:
    """What imported files do not say themselves; docs/importing.md has examples."""

    columns: Mapping[str, str] = field(default_factory=dict)
    success_values: Sequence[str] = ()
    failure_values: Sequence[str] = ()
    sheet: str | None = None
    real: Sequence[SourcePath] = ()


def read_sources(sources: Sequence[SourcePath], options: ImportOptions) -> list[Evidence]:
    """The trials. Each source is a path, or NAME=PATH to name the one policy in it."""
    if not sources:
        raise InputError("Give at least one run folder, results file or sheet.")
    named = [_split(source) for source in with_shards_joined(sources)]
    given = options.columns or options.success_values or options.failure_values or options.sheet
    if given and not any(importers.is_sheet(path) for _, path in named):
        raise InputError("--column, --sheet and the outcome values are for sheets; none is here.")
    real = {_split(source)[1].resolve() for source in options.real}
    if others := real - {path.resolve() for _, path in named if not store.is_run_folder(path)}:
        raise InputError(f"--real marks an imported source, which {others.pop()} is not.")
    with_trials = [(n, p) for n, p in named if store.is_run_folder(p) or not has_results(p)]
    return [_renamed(_read(path, options, real), name) for name, path in with_trials]


def read_layers(sources: Sequence[SourcePath]) -> list[LayerResult]:
    """The checks, offline metrics and probes that the sources hold besides trials."""
    places = (_split(source)[1] for source in with_shards_joined(sources))
    folders = {place.resolve(): place for place in places}
    return [
        result.model_copy(update={"recipe": read_recipe(as_given)})
        for folder, as_given in folders.items()
        for result in read_results(folder)
    ]


def with_shards_joined(sources: Sequence[SourcePath]) -> list[SourcePath]:
    """The sources, with one run folder in place of each study's shards. A lone shard stays.

    Shards that are named one by one must be of one study. Folders of shards need not be.
    """
    runs: list[tuple[int, list[shards.Part]]] = []
    loose: list[shards.Part] = []
    kept = dict(enumerate(sources))
    for index, source in enumerate(sources):
        path = _split(source)[1]
        if part := shards.read_part(path):
            runs += [] if loose else [(index, loose)]
            loose.append(part)
        elif parts := shards.parts_in(path):
            runs.append((index, parts))
        else:
            continue
        del kept[index]
    studies: dict[str, tuple[int, list[shards.Part]]] = {}
    for index, parts in runs:
        key = digest(shards.study_facts(parts[0].manifest))
        studies.setdefault(key, (index, []))[1].extend(parts)
    for index, parts in studies.values():
        folder = parts[0].folder if parts == loose[:1] else join(parts)
        name = _split(sources[index])[0]
        kept[index] = f"{name}={folder}" if name else folder
    return [kept[index] for index in sorted(kept)]


def _split(source: SourcePath) -> tuple[str | None, Path]:
    name, equals, place = str(source).partition("=")
    if equals and not Path(source).exists() and Path(place).exists():
        return name, Path(place)
    if not Path(source).exists():
        raise InputError(f"There is no file or folder {source}.")
    return None, Path(source)


def _read(path: Path, options: ImportOptions, real: set[Path]) -> Evidence:
    if store.is_run_folder(path):
        return _read_run(path)
    for_sheet = {name: value for name, value in vars(options).items() if name != "real"}
    evidence = importers.read_results(path, **(for_sheet if importers.is_sheet(path) else {}))
    return replace(evidence, layer="real") if path.resolve() in real else evidence


def _read_run(folder: Path) -> Evidence:
    evidence = replace(store.read_evidence(folder), recipe=read_recipe(folder))
    if part := shards.read_part(folder):
        return replace(evidence, findings=(shards.only_a_part(part), *evidence.findings))
    if evidence.name == shards.JOINED:
        return replace(evidence, name=folder.resolve().parent.name)
    return evidence


def _renamed(evidence: Evidence, name: str | None) -> Evidence:
    if not name:
        return evidence
    if len(evidence.policies) != 1:
        raise InputError(f"{evidence.name} holds several policies, so it cannot be named {name!r}.")
    return replace(
        evidence,
        trials=evidence.trials.with_columns(policy=pl.lit(name)),
        policies=(evidence.policies[0].model_copy(update={"name": name}),),
        baseline=None,
    )
