"""From paths to evidence: run folders, other tools' results and sheets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from robotrial import importers, store
from robotrial.core.errors import InputError
from robotrial.core.evidence import Evidence
from robotrial.core.layers import LayerResult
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
    named = [_split(source) for source in sources]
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
    folders = dict.fromkeys(_split(source)[1].resolve() for source in sources)
    return [result for folder in folders for result in read_results(folder)]


def _split(source: SourcePath) -> tuple[str | None, Path]:
    name, equals, place = str(source).partition("=")
    if equals and not Path(source).exists() and Path(place).exists():
        return name, Path(place)
    if not Path(source).exists():
        raise InputError(f"There is no file or folder {source}.")
    return None, Path(source)


def _read(path: Path, options: ImportOptions, real: set[Path]) -> Evidence:
    if store.is_run_folder(path):
        return store.read_evidence(path)
    for_sheet = {name: value for name, value in vars(options).items() if name != "real"}
    evidence = importers.read_results(path, **(for_sheet if importers.is_sheet(path) else {}))
    return replace(evidence, layer="real") if path.resolve() in real else evidence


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
