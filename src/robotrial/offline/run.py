"""Several policies on the same frames and horizon, one of them in memory at a time."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from contextlib import ExitStack, closing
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

SAMPLES = 8


class Watcher(Protocol):
    """Is told how far the work is."""

    def begin(self, policy: str, frames: int) -> None: ...

    def advance(self, frames: int) -> None: ...


@dataclass(frozen=True)
class _Candidate:
    entry: PolicyEntry
    record: PolicyRecord
    cameras: tuple[str, ...]
    chunk_steps: int | None


class _Bench:
    """Keeps the last policy loaded, so that a single one is loaded only once."""

    def __init__(self, dataset: Dataset, timeout: float) -> None:
        self._dataset, self._timeout = dataset, timeout
        self._stack = ExitStack()
        self._held: tuple[PolicyEntry, OpenLoop] | None = None

    def load(self, entry: PolicyEntry) -> OpenLoop:
        if self._held is None or self._held[0] is not entry:
            self.close()
            loop = OpenLoop(entry, self._dataset, self._timeout)
            self._held = entry, self._stack.enter_context(loop)
        return self._held[1]

    def close(self) -> None:
        self._held = None
        self._stack.close()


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
    watcher: Watcher | None = None,
) -> list[Measured]:
    """An `OfflineResult` for each policy that can be shown a dataset, unless it is `stored`.

    `test`, or else a held-out split of `dataset`, is what is scored. `stored` holds the `inputs`
    of earlier results. A policy that needs a simulator is left out with a note; if all do, that
    raises `NeedsEnvironment`.
    """
    scored, training = open_sides(dataset, test)
    most, samples = frames or MOST_FRAMES, samples or SAMPLES
    with closing(_Bench(scored, timeout)) as bench:
        candidates, notes = _audition(bench, policies)
        cameras = sorted({name for each in candidates for name in each.cameras})
        material = gather(scored, most, cameras)
        horizon = _settle_horizon(horizon, candidates, material)
        provenance = gather_provenance(None, 1)
        terms = (
            *(each and each.model_dump() for each in (dataset, test, training and training.record)),
            *(scored.record.revision, horizon, most, samples, seed, cameras, provenance.packages),
        )
        hashes = {each.entry.name: _inputs(each.record, terms) for each in candidates}
        known = {name for name, inputs in hashes.items() if inputs and inputs in stored}
        due = [each.entry for each in candidates if each.entry.name not in known]
        if not due:
            return []
        paper = _set_paper(scored, training, material, horizon, samples, seed)
        leaks = None if training is None else find_leaks(training, material.episodes)
        scripts = [_examine(bench.load(entry), paper, material, watcher) for entry in due]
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
    bench: _Bench, policies: Sequence[PolicyEntry]
) -> tuple[list[_Candidate], list[Finding]]:
    """Every policy is tried before the long work. The first comes last, and so stays loaded."""
    candidates: list[_Candidate] = []
    refusals: list[str] = []
    for entry in reversed(policies):
        try:
            candidates.insert(0, _candidate(entry, bench.load(entry)))
        except NeedsEnvironment as refusal:
            refusals.insert(0, str(refusal))
    if not candidates:
        raise NeedsEnvironment(refusals[0])
    code = "not_scored_offline"
    return candidates, [Finding(code=code, severity="note", message=each) for each in refusals]


def _candidate(entry: PolicyEntry, loop: OpenLoop) -> _Candidate:
    return _Candidate(entry, loop.record, loop.cameras, loop.chunk_steps)


def _settle_horizon(asked: int | None, candidates: Sequence[_Candidate], material: Material) -> int:
    """By default the shortest chunk, which every policy can be scored on."""
    chunks = [(each.chunk_steps, each.entry.name) for each in candidates if each.chunk_steps]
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


def _examine(loop: OpenLoop, paper: Paper, material: Material, watcher: Watcher | None) -> Script:
    if watcher:
        watcher.begin(loop.record.name, material.frames)
    try:
        return Examination(loop, paper).sit(watcher.advance if watcher else lambda frames: None)
    except RigFault as fault:
        raise RunStopped(f"Scoring {loop.record.name!r} could not go on. {fault}") from None


def _not_held_out(scored: Dataset) -> Iterator[Finding]:
    message = (
        f"Nothing says that {scored.record.name} was held out, so its error may be training error, "
        "and leakage was not looked for. Give the training set as --dataset, and held-out "
        "episodes as --test-dataset."
    )
    yield Finding(code="no_test_set", severity="warning", message=message)
