"""Recorded demonstrations, whatever format they are stored in."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Protocol

import numpy as np
from pydantic import ConfigDict, model_validator

from robotrial.core.fields import Amount, Count, Listed
from robotrial.core.records import Finding, Record
from robotrial.core.spec import Array, Image, Part, Spec

ENVIRONMENT_STATE = "observation.environment_state"
"""LeRobot's column for the objects. A policy is shown it only if `state` names it."""


def lerobot_camera_name(key: str) -> str:
    """`observation.images.front` is `front`, and `observation.image` is `image`."""
    for prefix in ("observation.", "images.", "image.", "video."):
        key = key.removeprefix(prefix)
    return key


class DatasetEntry(Record):
    """A dataset as a study names it, with whatever its format does not say."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    dataset: str
    """A file, a folder or a hub id."""
    revision: str | None = None
    split: str | None = None
    episodes: Count | None = None
    """Use only so many, spread evenly over the dataset."""
    state: Annotated[tuple[str, ...] | None, Listed] = None
    action: Annotated[tuple[str, ...] | None, Listed] = None
    """The columns that make up each vector, end to end, whole or as in `state[0:2]`.

    Default: the format's usual ones.
    """
    cameras: dict[str, str] = {}
    """The dataset's name for a camera, to the name that policies and environments use."""
    state_parts: tuple[Part, ...] = ()
    action_parts: tuple[Part, ...] = ()
    control_hz: Amount | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, value: object) -> object:
        if isinstance(value, Mapping) and isinstance(value.get("dataset"), Path):
            return {**value, "dataset": str(value["dataset"])}
        return value if isinstance(value, Mapping | cls) else {"dataset": str(value)}


class DatasetRecord(Record):
    """Which data was read."""

    name: str
    format: str
    revision: str
    """A hub's commit, or a fingerprint of the content."""
    split: str | None = None
    episodes: int
    """Those that are there, whatever the metadata claims."""


@dataclass(frozen=True)
class Episode:
    """One demonstration. Row t holds what was seen before action t, as far as the source says."""

    id: str
    length: int
    action: Array | None
    state: Array | None
    """Both are float64, shaped (length, dims), or None where the source has none."""
    frames: Callable[[str, Sequence[int]], Iterator[Image]]
    """Decodes one camera's frames at ascending rows. An unreadable file raises `InputError`."""
    cameras: tuple[str, ...] = ()
    """Those whose files exist for this episode."""
    instruction: str = ""
    split: str | None = None
    timestamps: Array | None = None
    padding: Array | None = None
    """True on rows that only fill the episode up. They must never be scored."""
    columns: Mapping[str, Array] = field(default_factory=dict)
    """Every other numeric column, under the source's name."""
    task: str | None = None
    seed: int | None = None
    start: int | None = None
    """These three are known where robotrial exported the episode, and let its start be rebuilt."""

    def unpadded(self, column: Array) -> Array:
        """The column's real rows."""
        return column if self.padding is None else column[~self.padding]

    @property
    def world(self) -> Array | None:
        """The state, followed by that of the objects where it is recorded apart."""
        objects = self.columns.get(ENVIRONMENT_STATE)
        if self.state is None or objects is None:
            return self.state
        return np.hstack([self.state, objects.reshape(len(objects), -1)])


class Dataset(Protocol):
    """Reads one episode at a time, and decodes no frame until it is asked for."""

    @property
    def record(self) -> DatasetRecord: ...

    @property
    def spec(self) -> Spec:
        """Sizes, cameras and rate; parts only where the source or the entry declares them."""

    @property
    def action_names(self) -> tuple[str, ...]:
        """One for each dimension: the source's, or else the layout's labels."""

    @property
    def state_names(self) -> tuple[str, ...]: ...

    @property
    def splits(self) -> tuple[str, ...]:
        """The names that its episodes' `split` takes."""

    @property
    def statistics(self) -> Mapping[str, Mapping[str, Array]]:
        """As stored with the data: "action" or "state", then mean, std, min, max, q01, q99, …"""

    @property
    def whole(self) -> bool:
        """Whether it holds every episode that the stored statistics describe."""

    @property
    def others(self) -> tuple[str, ...]:
        """The paths of files in its folder that were left out, as datasets of another shape."""

    @property
    def findings(self) -> Sequence[Finding]:
        """What has been found wrong with the files so far. Reading adds to it."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int) -> Episode:
        """Raises `InputError`, naming the file, if the episode cannot be read."""

    def __iter__(self) -> Iterator[Episode]:
        """The readable episodes. Each of the others adds a finding."""
