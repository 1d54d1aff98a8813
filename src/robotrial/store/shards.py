"""One study run in parts, each in a folder of its own. `joining` makes one run of them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from robotrial.core.errors import InputError
from robotrial.core.records import Finding
from robotrial.core.study import Shard, parse_shard
from robotrial.store.manifest import Manifest, is_run_folder, read_manifest

JOINED = "joined"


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
        code="one_shard",
        severity="warning",
        message=f"This is only shard {part.shard}, so the other shards' trials have no outcome "
        f"here. For the study's results, run: robotrial report {part.folder.resolve().parent}",
    )
