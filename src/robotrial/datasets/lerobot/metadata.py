"""The JSON files under meta/."""

from __future__ import annotations

import re
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from robotrial.core.spec import Spec

INFO = "meta/info.json"
_FIELD = re.compile(r"\{(\w+)(?::(0?\d?d))?\}")


class Loose(BaseModel):
    """Another tool's record, which may hold more than is read."""

    model_config = ConfigDict(defer_build=True)


class Feature(Loose):
    dtype: str
    shape: tuple[int, ...] = ()
    names: JsonValue = None
    info: dict[str, JsonValue] | None = None
    video_info: dict[str, JsonValue] | None = None

    @property
    def details(self) -> dict[str, JsonValue]:
        return self.info or self.video_info or {}

    @property
    def is_depth(self) -> bool:
        return any(self.details.get(key) for key in ("video.is_depth_map", "is_depth_map"))

    @property
    def is_numeric(self) -> bool:
        return self.dtype.startswith(("float", "int", "uint", "bool"))

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(_flatten(self.names))


def _flatten(names: JsonValue) -> list[str]:
    if isinstance(names, dict):
        by_position = all(isinstance(each, int) for each in names.values())
        return list(names) if by_position else _flatten(list(names.values()))
    if isinstance(names, list):
        return [name for each in names for name in _flatten(each)]
    return [] if names is None else [str(names)]


class Info(Loose):
    codebase_version: Literal["v2.0", "v2.1", "v3.0"]
    fps: Annotated[float, Field(gt=0, allow_inf_nan=False)]
    features: dict[str, Feature]
    data_path: str
    video_path: str | None = None
    chunks_size: Annotated[int, Field(gt=0)] = 1000
    splits: dict[str, str] | None = None
    total_episodes: int | None = None
    total_frames: int | None = None
    total_tasks: int | None = None
    total_videos: int | None = None
    total_chunks: int | None = None


class Slice(Loose):
    """A part of the state or the action in GR00T's modality.json."""

    start: int
    end: int
    original_key: str | None = None
    absolute: bool | None = None
    rotation_type: str | None = None


class Alias(Loose):
    original_key: str | None = None


class Modality(Loose):
    state: dict[str, Slice] = {}
    action: dict[str, Slice] = {}
    video: dict[str, Alias] = {}
    annotation: dict[str, Alias] = {}


class Origin(Loose):
    task: str | None = None
    start: int | None = None
    seed: int | None = None


class Export(Loose):
    """meta/robotrial.json, which `export` writes."""

    spec: Spec | None = None
    episodes: list[Origin] = []


def fill(template: str, **values: int | str) -> str:
    """A path from its template. `str.format` would also reach into attributes."""

    def field(match: re.Match[str]) -> str:
        value = values.get(match[1], match[0])
        return format(value, match[2] or "") if isinstance(value, int) else value

    return _FIELD.sub(field, template)
