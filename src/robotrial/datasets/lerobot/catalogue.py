"""Which episodes the metadata lists, where their files are, and what their tasks say."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from robotrial.datasets.faults import ODD_METADATA, Faults, Unreadable
from robotrial.datasets.folder import Folder
from robotrial.datasets.lerobot.metadata import INFO, Info, Loose, fill
from robotrial.datasets.lerobot.tables import scanning

_V2_TABLE = re.compile(r"data/.*episode_(\d{1,9})\.parquet")


@dataclass(frozen=True, slots=True)
class Clip:
    """One camera's share of a video file, in seconds. In v2 it is the whole file."""

    file: str
    start: float = 0.0
    end: float | None = None


@dataclass(frozen=True, slots=True)
class Entry:
    index: int
    length: int | None
    table: str
    clips: Mapping[str, Clip]


class _EpisodeLine(Loose):
    episode_index: int
    length: int | None = None


class _TaskLine(Loose):
    task_index: int
    task: str


def list_episodes(folder: Folder, info: Info, faults: Faults) -> list[Entry]:
    videos = [key for key, feature in info.features.items() if feature.dtype == "video"]
    if info.codebase_version != "v3.0":
        return [_v2_entry(info, line, videos) for line in _v2_lines(folder, faults)]
    if "{episode_" in info.data_path:
        faults.add(ODD_METADATA, INFO, "its path templates have fields that v3.0 does not define")
    names = [name for name in folder.sizes if re.fullmatch(r"meta/episodes/.*\.parquet", name)]
    if not names:
        raise Unreadable("meta/episodes", "it is missing or empty")
    entries = []
    for name in names:
        with faults.noting():
            entries += _v3_entries(folder, name, info, videos, faults)
    return sorted(entries, key=lambda entry: entry.index)


def read_tasks(folder: Folder, info: Info) -> dict[int, str]:
    if info.codebase_version != "v3.0":
        lines = folder.json("meta/tasks.jsonl", list[_TaskLine], lines=True)
        return {line.task_index: line.task for line in lines}
    with scanning(folder, "meta/tasks.parquet") as scan:
        text = "task" if "task" in scan.collect_schema() else "__index_level_0__"
        table = scan.select("task_index", pl.col(text).cast(pl.String)).drop_nulls().collect()
    return dict(table.iter_rows())


def _v2_lines(folder: Folder, faults: Faults) -> list[_EpisodeLine]:
    """Those that are listed, and any other whose table is there."""
    found = (int(match[1]) for match in map(_V2_TABLE.fullmatch, folder.sizes) if match)
    lines = {index: _EpisodeLine(episode_index=index) for index in found}
    try:
        listed = folder.json("meta/episodes.jsonl", list[_EpisodeLine], lines=True)
    except Unreadable as error:
        faults.note(error)
    else:
        if unlisted := lines.keys() - {line.episode_index for line in listed}:
            faults.add(ODD_METADATA, "meta/episodes.jsonl", f"it omits episode {min(unlisted)}")
        lines |= {line.episode_index: line for line in listed}
    return [lines[index] for index in sorted(lines)]


def _v2_entry(info: Info, line: _EpisodeLine, videos: list[str]) -> Entry:
    index = line.episode_index
    place = {"episode_chunk": index // info.chunks_size, "episode_index": index}
    clips = {key: Clip(fill(info.video_path or "", video_key=key, **place)) for key in videos}
    return Entry(index, line.length, fill(info.data_path, **place), clips)


def _v3_entries(
    folder: Folder, name: str, info: Info, videos: list[str], faults: Faults
) -> list[Entry]:
    whole = ["episode_index", "length", "data/chunk_index", "data/file_index"]
    whole += [f"videos/{key}/{part}_index" for key in videos for part in ("chunk", "file")]
    times = [f"videos/{key}/{part}_timestamp" for key in videos for part in ("from", "to")]
    kinds = dict.fromkeys(whole, pl.Int64) | dict.fromkeys(times, pl.Float64)
    with scanning(folder, name) as scan:
        schema = scan.collect_schema()
        there = [key for key in kinds if key in schema or key == "episode_index"]
        table = scan.select(pl.col(key).cast(kinds[key]) for key in there).collect()
    if len(there) < len(kinds) or table.null_count().sum_horizontal().item():
        if table.height > 1:  # one episode can only lie at the start of the first file
            raise Unreadable(name, "it does not say where each episode's rows and frames are")
        faults.add(ODD_METADATA, name, "it lacks the columns for files and timestamps")
    paths: dict[tuple[str, int, int], str] = {}

    def path(template: str, prefix: str, row: Mapping[str, int], key: str = "") -> str:
        chunk, file = (row.get(f"{prefix}/{part}_index") or 0 for part in ("chunk", "file"))
        if (key, chunk, file) not in paths:
            place = {"chunk_index": chunk, "file_index": file}
            place |= {"episode_chunk": chunk, "episode_file": file}
            paths[key, chunk, file] = fill(template, video_key=key, **place)
        return paths[key, chunk, file]

    return [
        Entry(
            row["episode_index"] or 0,
            row.get("length"),
            path(info.data_path, "data", row),
            {
                key: Clip(
                    path(info.video_path or "", f"videos/{key}", row, key),
                    row.get(f"videos/{key}/from_timestamp") or 0.0,
                    row.get(f"videos/{key}/to_timestamp"),
                )
                for key in videos
            },
        )
        for row in table.iter_rows(named=True)
    ]
