"""The counts and splits of meta/info.json, against what is there."""

from __future__ import annotations

import re

from robotrial.datasets.faults import FALSE_TOTAL, ODD_METADATA, Faults
from robotrial.datasets.lerobot.catalogue import Entry
from robotrial.datasets.lerobot.metadata import INFO, Info


def check_totals(
    info: Info, entries: list[Entry], tasks: int, videos: set[int], faults: Faults
) -> None:
    """`videos` holds each count that would be right: of the files listed, and of those there."""
    lengths = [entry.length for entry in entries if entry.length is not None]
    true = {
        "total_episodes": {len(entries)},
        "total_frames": {sum(lengths)} if len(lengths) == len(entries) else set(),
        "total_tasks": {tasks} - {0},
    }
    if info.codebase_version != "v3.0":
        true["total_videos"] = videos
        true["total_chunks"] = {len({entry.index // info.chunks_size for entry in entries})}
    for key, counts in true.items():
        if counts and (said := getattr(info, key)) not in (None, *counts):
            faults.add(FALSE_TOTAL, f"{key} in {INFO}", f"{said:,}, for {min(counts):,}")


def read_splits(info: Info, entries: list[Entry], faults: Faults) -> dict[str, range]:
    splits = {}
    end = entries[-1].index + 1 if entries else 0
    for name, text in (info.splits or {}).items():
        match = re.fullmatch(r"(\d{1,12}):(\d{1,12})", text)
        if match is None:
            faults.add(ODD_METADATA, f"the split {name}", f"{text[:20]!r} is not FIRST:END")
            continue
        splits[name] = range(int(match[1]), int(match[2]))
        if splits[name].stop > end:
            faults.add(FALSE_TOTAL, f"the split {name} in {INFO}", f"{text}, for 0:{end}")
    return splits
