"""One study run in parts, each in a folder of its own, and the run folder that joins them."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import polars as pl

from robotrial.core.errors import InputError
from robotrial.core.events import Noted
from robotrial.core.records import Finding
from robotrial.core.seeds import digest
from robotrial.core.study import Shard, parse_shard
from robotrial.core.words import counted
from robotrial.store import paths
from robotrial.store.layers import KINDS
from robotrial.store.manifest import Manifest, is_run_folder, read_manifest
from robotrial.store.reader import read_evidence, read_plan
from robotrial.store.writer import RunWriter

JOINED = "joined"
ONE_SHARD = "one_shard"
_STATE = ".joined-from"
_FILES = ("steps/*/*.parquet", "videos/*.mp4", "frames/*.png", "axis_checks.json")
_OWN_VIDEO = re.compile(rb'^\{"event":"filmed","trial":(\d+),.*\n', re.MULTILINE)


@dataclass(frozen=True)
class Part:
    """A shard's folder. It holds the whole plan, and the outcomes of its own share."""

    folder: Path
    shard: Shard
    manifest: Manifest


def shard_numbers(count: int) -> pl.Expr:
    """For each row of a plan, the shard that runs it. Blocks are dealt out in turn."""
    return pl.struct("task", "start").rle_id() % count + 1


def shard_folder(parent: Path, shard: Shard) -> Path:
    if is_run_folder(parent):
        raise InputError(f"{parent} holds a run. Give the shards another --out.")
    return parent / f"shard-{shard.number:0{len(str(shard.count))}}-of-{shard.count}"


def read_part(folder: Path) -> Part | None:
    """None unless the folder is a shard's."""
    manifest = read_manifest(folder) if is_run_folder(folder) else None
    if manifest is None or manifest.study.get("shard") in (None, JOINED):
        return None
    return Part(folder, parse_shard(manifest.study["shard"]), manifest)


def parts_in(parent: Path) -> list[Part]:
    return [part for folder in sorted(parent.glob("shard-*")) if (part := read_part(folder))]


def study_facts(manifest: Manifest) -> dict[str, Any]:
    """What all shards of one study have in common."""
    facts = manifest.deciding_facts() | {"the list of conditions": list(manifest.conditions)}
    return facts | {"shard": None}


def check_siblings(one: Part, other: Part) -> None:
    """Refuse two shards that are not separate parts of one run."""
    both = f"{one.folder} and {other.folder}"
    ours, theirs = study_facts(one.manifest), study_facts(other.manifest)
    if key := next((key for key in ours | theirs if ours.get(key) != theirs.get(key)), None):
        raise InputError(
            f"{both} are shards of different studies: {key} differs. Give each study its own --out."
        )
    if one.shard.count != other.shard.count or one.shard == other.shard:
        raise InputError(
            f"{both} overlap: they are shards {one.shard} and {other.shard}. "
            "Keep one N for a study, and each shard once."
        )


def only_a_part(part: Part) -> Finding:
    return Finding(
        code=ONE_SHARD,
        severity="warning",
        message=f"This is only shard {part.shard}, so the other shards' trials have no outcome "
        f"here. For the study's results, run: robotrial report {part.folder.resolve().parent}",
    )


def join(parts: Sequence[Part]) -> Path:
    """Make one run folder of the shards, or bring it up to date. They may still be running."""
    parts = sorted(parts, key=lambda part: part.shard)
    for index, part in enumerate(parts[1:]):
        check_siblings(parts[index], part)
    folder = _place(parts)
    state = digest([_state(part) for part in parts]).encode()
    if (folder / _STATE).is_file() and (folder / _STATE).read_bytes() == state:
        return folder
    plan = read_plan(parts[0].folder)
    if odd := next((part for part in parts[1:] if not read_plan(part.folder).equals(plan)), None):
        raise InputError(f"{parts[0].folder} and {odd.folder} are shards of different plans.")
    if is_run_folder(folder) and read_manifest(folder).study.get("shard") != JOINED:
        raise InputError(f"The shards are joined in {folder}, which holds another run. Move it.")
    with RunWriter(folder) as writer:
        (folder / _STATE).unlink(missing_ok=True)
        first = parts[0].manifest
        manifest = first.model_copy(update={"study": first.study | {"shard": JOINED}})
        writer.put_table(paths.PLAN, plan)
        writer.put(paths.MANIFEST, manifest.model_dump_json(indent=2).encode())
        # The logs come first, so whatever they mention is there to be linked.
        logs = [_whole_lines(part.folder) for part in parts]
        try:
            filmed_here = _link_files(folder, parts)
            _copy_layers(folder, parts[0])
        except OSError as error:
            raise InputError(f"Cannot join the shards in {folder}: {error.strerror}.") from None
        writer.put(paths.LOG, b"".join((*logs, *filmed_here)))
        trials = read_evidence(folder).trials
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
    return [(file.name, _stamp(file)) for file in files]


def _stamp(file: Path) -> tuple[int, int] | None:
    status = file.stat() if file.exists() else None
    return (status.st_size, status.st_mtime_ns) if status else None


def _whole_lines(folder: Path) -> bytes:
    log = (folder / paths.LOG).read_bytes() if (folder / paths.LOG).is_file() else b""
    return log[: log.rfind(b"\n") + 1]


def _files(folder: Path) -> dict[str, Path]:
    return {str(file.relative_to(folder)): file for each in _FILES for file in folder.glob(each)}


def _link_files(folder: Path, parts: Sequence[Part]) -> list[bytes]:
    """Mirror the shards' files. Returns the log lines of films made here that still hold."""
    wanted = {name: file for part in reversed(parts) for name, file in _files(part.folder).items()}
    here = _files(folder)
    current = {
        name for name in here if name in wanted and _stamp(here[name]) == _stamp(wanted[name])
    }
    own = {
        video: line[0]
        for line in _OWN_VIDEO.finditer(_whole_lines(folder))
        if (video := paths.video_file(int(line[1]))) not in wanted
        and paths.steps_file(int(line[1])) in current
    }
    for name in here.keys() - current - own.keys():
        here[name].unlink()
    for name in wanted.keys() - current:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(wanted[name].resolve(), folder / name)
        except OSError:  # another file system, or one without hard links
            shutil.copy2(wanted[name], folder / name)
    return list(own.values())


def _layer_folders(folder: Path, pattern: str = "[0-9]*") -> list[Path]:
    return [each for kind in KINDS for each in sorted((folder / kind.kind).glob(pattern))]


def _copy_layers(folder: Path, part: Part) -> None:
    """A leading zero sets these copies apart from results that were stored in the joined run."""
    for old in _layer_folders(folder, "0[0-9]*"):
        shutil.rmtree(old)
    for each in _layer_folders(part.folder):
        shutil.copytree(each, folder / each.parent.name / f"0{each.name}")


def _gaps(parts: Sequence[Part], trials: pl.DataFrame) -> Iterator[Finding]:
    count, given = parts[0].shard.count, {part.shard.number for part in parts}
    pending = trials.select(shard_numbers(count).filter(pl.col("status") == "pending"))[:, 0]
    gaps = {"Missing": set(pending) - given, "Unfinished": set(pending) & given}
    if len(pending):
        named = " ".join(f"{kind}: {_ranges(each)}." for kind, each in gaps.items() if each)
        yield Finding(
            code="shard_gaps",
            severity="warning",
            message=f"Not all {count} shards are complete. {named} That leaves "
            f"{counted(len(pending), 'trial')} with no outcome. Run those shards again.",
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
            "the first. Each start had all its policies on one machine.",
        )
