"""Makes one ordinary run folder of a study's shards."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from glob import iglob
from itertools import groupby, pairwise
from pathlib import Path

import polars as pl

from robotrial.core.errors import InputError
from robotrial.core.events import Noted
from robotrial.core.records import Finding
from robotrial.core.seeds import digest
from robotrial.core.words import counted
from robotrial.store import paths
from robotrial.store.layers import KINDS
from robotrial.store.log import whole_lines
from robotrial.store.manifest import is_run_folder, read_manifest
from robotrial.store.reader import read_evidence, read_plan
from robotrial.store.shards import (
    JOINED,
    Part,
    check_siblings,
    parts_in,
    shard_numbers,
    study_facts,
)
from robotrial.store.writer import RunWriter

_STATE = ".joined-from"
_FILES = ("steps/*/*.parquet", "videos/*.mp4", "frames/*.png", "axis_checks.json")
_NO_VIDEO = re.compile(rb'\{"code":"no_video","severity":"\w+","message":"')
_OWN_VIDEO = re.compile(rb'^\{"event":"filmed","trial":(\d+),.*\n', re.MULTILINE)


def join(parts: Sequence[Part]) -> Path:
    """Make one run folder of the shards, or bring it up to date. They may still be running."""
    parts = sorted(parts, key=lambda part: part.shard)
    for one, other in pairwise(parts):
        check_siblings(one, other)
    folder = _place(parts)
    state = digest([_state(part) for part in parts]).encode()
    if (folder / _STATE).is_file() and (folder / _STATE).read_bytes() == state:
        return folder
    plan = _common_plan(parts)
    if is_run_folder(folder):
        _check_replaceable(folder, parts)
    with RunWriter(folder) as writer:
        (folder / _STATE).unlink(missing_ok=True)
        first = parts[0].manifest
        manifest = first.model_copy(update={"study": first.study | {"shard": JOINED}})
        writer.put_table(paths.PLAN, plan)
        writer.put_manifest(manifest)
        # The logs come first, so whatever they mention is there to be linked.
        logs = _logs(parts)
        try:
            filmed_here = _link_files(folder, parts)
            _copy_layers(folder, parts[0])
        except OSError as error:
            raise InputError(f"Cannot join the shards in {folder}: {error.strerror}.") from None
        writer.put(paths.LOG, b"".join((*logs, *filmed_here)))
        trials = _read_joined(folder, parts)
        writer.log(*(Noted(finding=f) for f in (*_gaps(parts, trials), *_unlike_machines(parts))))
        writer.put_table(paths.TRIALS, trials)
        writer.put(_STATE, state)
    return folder


def _place(parts: Sequence[Part]) -> Path:
    """Beside the shards if they are all of one folder's, and under runs/ otherwise."""
    given, parent = [part.folder.resolve() for part in parts], parts[0].folder.parent
    if set(given) == {part.folder.resolve() for part in parts_in(parent)}:
        return parent / JOINED
    return paths.RUNS / f"{JOINED}-{digest(given)[:8]}"


def _state(part: Part) -> object:
    files = [part.folder / paths.MANIFEST, part.folder / paths.LOG, *_layer_folders(part.folder)]
    return [(file.name, _stamp(file) if file.exists() else None) for file in files]


def _stamp(file: Path | str) -> tuple[int, int]:
    status = os.stat(file)  # noqa: PTH116
    return status.st_size, status.st_mtime_ns


def _common_plan(parts: Sequence[Part]) -> pl.DataFrame:
    """A node that cannot render plans no videos, so each shard says which of its own it films."""
    plan, first = read_plan(parts[0].folder), (parts[0].folder / paths.PLAN).read_bytes()
    for part in parts[1:]:
        file = part.folder / paths.PLAN
        if file.is_file() and file.read_bytes() == first:
            continue
        theirs = read_plan(part.folder)
        if not theirs.drop("sampled").equals(plan.drop("sampled")):
            raise InputError(f"{parts[0].folder} and {part.folder} are shards of different plans.")
        own = shard_numbers(part.shard.count) == part.shard.number
        plan = plan.with_columns(sampled=pl.when(own).then(theirs["sampled"]).otherwise("sampled"))
    return plan


def _check_replaceable(folder: Path, parts: Sequence[Part]) -> None:
    """Once a shard's folder is deleted, an earlier join holds the only copy of its trials."""
    stored, count = read_manifest(folder), parts[0].shard.count
    if stored.study.get("shard") != JOINED or study_facts(stored) != study_facts(parts[0].manifest):
        raise InputError(f"The shards are joined in {folder}, which holds another run. Move it.")
    if len(parts) == count:
        return
    held = _shards_with(read_evidence(folder).trials, count, "scored")
    if gone := held - {part.shard.number for part in parts}:
        raise InputError(
            f"{folder} holds the trials of shards whose folders are gone: {_ranges(gone)}. "
            "Name it as the source to keep them, or remove it to join only what is left."
        )


def _logs(parts: Sequence[Part]) -> list[bytes]:
    """That one node could film nothing must not read as a fact about the whole run."""
    logs = [whole_lines(part.folder) for part in parts]
    if all(map(_NO_VIDEO.search, logs)):
        return logs
    return [_NO_VIDEO.sub(rb"\g<0>On some shards' nodes: ", log) for log in logs]


def _read_joined(folder: Path, parts: Sequence[Part]) -> pl.DataFrame:
    try:
        return read_evidence(folder).trials
    except InputError:
        (folder / paths.LOG).unlink()  # a copy, in which a repair would be lost
        for part in parts:
            read_evidence(part.folder)  # names the shard whose log is damaged
        raise


def _names(folder: Path) -> set[str]:
    """As text: there is one for each trial, and paths cost more to make than to link."""
    return {name for pattern in _FILES for name in iglob(pattern, root_dir=folder)}  # noqa: PTH207


def _link_files(folder: Path, parts: Sequence[Part]) -> list[bytes]:
    """Mirror the shards' files. Returns the log lines of films made here that still hold."""
    wanted = {name: f"{p.folder}/{name}" for p in reversed(parts) for name in _names(p.folder)}
    here = _names(folder)
    current = {n for n in here & wanted.keys() if _stamp(f"{folder}/{n}") == _stamp(wanted[n])}
    own = {
        video: line[0]
        for line in _OWN_VIDEO.finditer(whole_lines(folder))
        if (video := paths.video_file(int(line[1]))) not in wanted
        and paths.steps_file(int(line[1])) in current
    }
    for name in here - current - own.keys():
        (folder / name).unlink()
    for inside in {name.rpartition("/")[0] for name in wanted}:
        (folder / inside).mkdir(parents=True, exist_ok=True)
    for name in wanted.keys() - current:
        _link(wanted[name], f"{folder}/{name}")
    return list(own.values())


def _link(source: str, target: str) -> None:
    linked = os.path.islink(source)  # noqa: PTH114
    try:
        os.link(os.path.realpath(source) if linked else source, target)
    except OSError:  # another file system, or one without hard links
        shutil.copy2(source, target)


def _layer_folders(folder: Path, pattern: str = "[0-9]*") -> list[Path]:
    return [each for kind in KINDS for each in sorted((folder / kind.kind).glob(pattern))]


def _copy_layers(folder: Path, part: Part) -> None:
    """A leading zero sets these copies apart from results that were stored in the joined run."""
    for old in _layer_folders(folder, "0[0-9]*"):
        shutil.rmtree(old)
    for each in _layer_folders(part.folder):
        shutil.copytree(each, folder / each.parent.name / f"0{each.name}")


def _shards_with(trials: pl.DataFrame, count: int, *statuses: str) -> set[int]:
    return set(trials.select(shard_numbers(count).filter(pl.col("status").is_in(statuses)))[:, 0])


def _gaps(parts: Sequence[Part], trials: pl.DataFrame) -> Iterator[Finding]:
    count, given = parts[0].shard.count, {part.shard.number for part in parts}
    if lacking := _shards_with(trials, count, "pending", "unscored"):
        gaps = {"Missing": lacking - given, "Unfinished": lacking & given}
        named = " ".join(f"{kind}: {_ranges(each)}." for kind, each in gaps.items() if each)
        left = counted(trials["success"].null_count(), "trial")
        yield Finding(
            code="shard_gaps",
            severity="warning",
            message=f"Not all {count} shards are complete. {named} That leaves {left} with no "
            "outcome. Run those shards again.",
        )


def _ranges(numbers: set[int]) -> str:
    """As sbatch --array takes them."""
    runs = groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0])
    spans = ([number for _, number in run] for _, run in runs)
    return ",".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)


def _unlike_machines(parts: Sequence[Part]) -> Iterator[Finding]:
    machines = [
        {**each.packages, "platform": each.platform, "renderer": each.renderer, "GPU": each.gpu}
        for each in (part.manifest.provenance for part in parts)
    ]
    keys = dict.fromkeys(key for machine in machines for key in machine)
    if unlike := [key for key in keys if len({machine.get(key) for machine in machines}) > 1]:
        yield Finding(
            code="unlike_shards",
            severity="warning",
            message=f"The shards' machines differ in: {', '.join(unlike)}. The report describes "
            "the first. Each start had all its policies in one shard.",
        )
