"""Several policies on the same frames and horizon, one of them in memory at a time."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Protocol

from robotrial.core.dataset import Dataset, DatasetEntry
from robotrial.core.errors import InputError, RigFault, RunStopped
from robotrial.core.layers import Measured
from robotrial.core.records import Finding, PolicyRecord
from robotrial.core.seeds import digest
from robotrial.core.study import PolicyEntry
from robotrial.core.words import counted
from robotrial.datasets.leakage import find_leaks
from robotrial.offline.examination import Examination, Paper, Script, draw_sample
from robotrial.offline.marking import Marker
from robotrial.offline.material import MOST_FRAMES, Material, gather, left_out, open_sides
from robotrial.offline.neighbours import Neighbours
from robotrial.offline.opening import Opening
from robotrial.offline.yardstick import Yardstick
from robotrial.rollout.open_loop import NeedsEnvironment, OpenLoop
from robotrial.rollout.provenance import gather_provenance
from robotrial.rollout.reading import Loader, Reading, choose_reading
from robotrial.store.manifest import Manifest

SAMPLES = 8


class Watcher(Protocol):
    """Is told how far the work is."""

    def begin(self, policy: str, frames: int) -> None: ...

    def advance(self, frames: int) -> None: ...


@dataclass(frozen=True)
class _Candidate:
    reading: Reading
    record: PolicyRecord
    cameras: tuple[str, ...]
    chunk_steps: int | None


def run_offline(
    dataset: DatasetEntry,
    test: DatasetEntry | None,
    policies: Sequence[PolicyEntry],
    horizon: int | None,
    *,
    frames: int | None = None,
    samples: int | None = None,
    seed: int = 0,
    timeout: float = 60.0,
    stored: Container[str | None] = (),
    trials: Manifest | None = None,
    watcher: Watcher | None = None,
) -> list[Measured]:
    """An `OfflineResult` for each policy that can be shown a dataset, unless it is `stored`.

    `test`, or else a held-out split of `dataset`, is what is scored. `stored` holds the `inputs`
    of earlier results. `trials`, a run of the same policies, gives the environment that their
    mappings were written for. A policy that needs a simulator is left out with a note; if all do,
    that raises `NeedsEnvironment`.
    """
    scored, training, source = open_sides(dataset, test)
    most, samples = frames or MOST_FRAMES, samples or SAMPLES
    with closing(Loader(timeout)) as loader:
        candidates, notes = _audition(loader, policies, scored, source, trials)
        cameras = sorted({name for each in candidates for name in each.cameras})
        material = gather(scored, most, cameras)
        horizon = _settle_horizon(horizon, candidates, material)
        provenance = gather_provenance(None, 1)
        sources = dataset, test, None if training is None else training.record
        terms = (  # by content, since the path to it changes with the working directory
            *(each and each.model_dump(exclude={"dataset", "name"}) for each in sources),
            *(
                scored.record.revision,
                scored.record.split,
                horizon,
                most,
                samples,
                seed,
                cameras,
                provenance.packages,
            ),
        )
        hashes = {each.record.name: _inputs(each.record, terms) for each in candidates}
        known = {name for name, inputs in hashes.items() if inputs and inputs in stored}
        due = [each.reading for each in candidates if each.record.name not in known]
        if not due:
            return []
        paper = _set_paper(scored, training, material, horizon, samples, seed)
        leaks = None if training is None else find_leaks(training, material.episodes)
        scripts = [_examine(loader, each, paper, material, watcher) for each in due]
    unreadable = {key: why for each in scripts for key, why in each.unreadable.items()}
    readable = {each.id for each in material.episodes} - unreadable.keys()
    if not readable:
        raise InputError(f"No episode can be read. {next(iter(unreadable.values()))}")
    findings = [
        *material.findings,
        *([left_out(scored.record.name, list(unreadable.values()))] if unreadable else []),
        *(leaks.findings() if leaks else _not_held_out(scored)),
        *notes,
    ]
    trained_on = None if training is None else training.record
    marker = Marker(paper, readable, scored.record, trained_on, leaks, findings, provenance)
    # A file that could not be read may be mended without its fingerprint showing it.
    return [marker.mark(each, None if unreadable else hashes[each.record.name]) for each in scripts]


def _audition(
    loader: Loader,
    policies: Sequence[PolicyEntry],
    scored: Dataset,
    source: Dataset,
    trials: Manifest | None,
) -> tuple[list[_Candidate], list[Finding]]:
    """Every policy is tried before the long work. The first comes last, and so stays loaded."""
    candidates: list[_Candidate] = []
    refusals: list[str] = []
    env = trials.protocol.spec if trials else None
    for entry in reversed(policies):
        try:
            reading = choose_reading(_as_run(entry, trials), source, env, loader)
            reading = reading if reading.findings else Reading(reading.entry, scored)
            candidates.insert(0, _candidate(reading, loader.load(reading)))
        except RigFault as fault:
            raise _stopped(entry.name, fault) from None
        except NeedsEnvironment as refusal:
            refusals.insert(0, str(refusal))
    if not candidates:
        raise NeedsEnvironment(refusals[0])
    code = "not_scored_offline"
    return candidates, [Finding(code=code, severity="note", message=each) for each in refusals]


def _as_run(entry: PolicyEntry, trials: Manifest | None) -> PolicyEntry:
    """With the preset that its environment gave it, if it declares no mapping."""
    ran = (
        next((each for each in trials.policies if each.name == entry.name), None)
        if trials
        else None
    )
    if entry.mapping is None and ran and ran.mapping:
        return entry.model_copy(update={"mapping": ran.mapping})
    return entry


def _candidate(reading: Reading, loop: OpenLoop) -> _Candidate:
    return _Candidate(reading, loop.record, loop.cameras, loop.chunk_steps)


def _settle_horizon(asked: int | None, candidates: Sequence[_Candidate], material: Material) -> int:
    """By default the shortest chunk, which every policy can be scored on."""
    chunks = [(each.chunk_steps, each.record.name) for each in candidates if each.chunk_steps]
    steps, name = min(chunks, default=(asked or 1, ""))
    if asked and asked > steps:
        raise InputError(
            f"{name!r} gives {counted(steps, 'action')} a call, so it cannot be scored on a "
            f"horizon of {asked}. Lower --horizon, or leave it out."
        )
    return min(asked or steps, max(each.length for each in material.episodes))


def _inputs(record: PolicyRecord, terms: object) -> str | None:
    return record.identity and digest(
        record.name, record.identity, record.mapping, record.factors, terms
    )


def _set_paper(
    scored: Dataset,
    training: Dataset | None,
    material: Material,
    horizon: int,
    samples: int,
    seed: int,
) -> Paper:
    known = (material if training is None else gather(training, MOST_FRAMES)).episodes
    yardstick = Yardstick(scored, known)
    sample = draw_sample(material.episodes, Neighbours(known, yardstick, horizon))
    opening = Opening(known, yardstick, horizon)
    return Paper(material.episodes, yardstick, opening, horizon, samples, seed, sample)


def _examine(
    loader: Loader, reading: Reading, paper: Paper, material: Material, watcher: Watcher | None
) -> Script:
    loop = loader.load(reading)
    if watcher:
        watcher.begin(loop.record.name, material.frames)
    try:
        script = Examination(loop, paper).sit(watcher.advance if watcher else lambda frames: None)
    except RigFault as fault:
        raise _stopped(loop.record.name, fault) from None
    script.findings += reading.findings
    return script


def _stopped(policy: str, fault: RigFault) -> RunStopped:
    return RunStopped(f"Scoring {policy!r} could not go on. {fault}")


def _not_held_out(scored: Dataset) -> Iterator[Finding]:
    message = (
        f"Nothing says that {scored.record.name} was held out, so its error may be training error, "
        "and leakage was not looked for. Give the training set as --dataset, and held-out "
        "episodes as --test-dataset."
    )
    yield Finding(code="no_test_set", severity="warning", message=message)
