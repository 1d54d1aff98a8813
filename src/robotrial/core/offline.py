"""The results of layer 2: a policy's actions against recorded ones."""

from __future__ import annotations

from collections.abc import Hashable
from typing import ClassVar, Literal

from robotrial.core.dataset import DatasetRecord
from robotrial.core.layers import LayerResult
from robotrial.core.records import PolicyRecord, Record

BASELINES = {
    "copy_state": "copying the state",
    "repeat_last_action": "repeating the last action",
    "mean": "the mean action",
}
FAIR_BASELINES = ("copy_state", "mean")
"""The last action is no fair bar: a policy is not shown it, and smooth data nearly repeats it."""


class Figure(Record):
    """One number that sums up a policy's fit, and might be used to pick a checkpoint."""

    label: str
    value: float
    interval: tuple[float, float] | None = None
    """95%, from resampling whole episodes. None if there are too few, or all give the same."""
    better: Literal["lower", "higher"] = "lower"


class Dimension(Record):
    """One dimension of the action. Normalised figures are None where the data is constant."""

    name: str
    unit: str | None = None
    mse: float
    mae: float
    normalised_mse: float | None
    normalised_mae: float | None
    bias: float
    """The mean of predicted minus recorded."""
    bias_interval: tuple[float, float] | None = None
    drift: float | None = None
    """What the first actions' errors add up to over an episode. None unless they may be changes."""
    copied_from: str | None = None
    """The dimension of the state that copying the state puts here."""


class Segment(Record):
    """The error on some of the frames, beside that of policies that have learned nothing."""

    share: float
    mse: float
    baselines: dict[str, float]
    skill: dict[str, Figure]
    """1 − mse / the baseline's: 1 is perfect, and 0 is no better."""


class GripperTiming(Record):
    """The recorded openings, or closings, of one gripper. Errors are in steps; late is above 0."""

    gripper: str
    event: Literal["closes", "opens", "rises", "falls"]
    """The last two where the dataset does not say which way closes."""
    recorded: int
    missed: int
    extra: int
    mean_error: float | None
    mean_absolute_error: float | None


class Modes(Record):
    """A sample of frames, among which some have neighbouring demonstrations that part ways."""

    frames: int
    samples: int
    """Chunks drawn at each frame; 1 for a policy that always gave the same."""
    mse: float
    multimodal_share: float | None = None
    """None where there is no state, or too few demonstrations, to find neighbours with."""
    mse_multimodal: float | None = None
    mse_unimodal: float | None = None
    between_modes: float | None = None
    """The share of chunks at multimodal frames that lie midway between the two paths."""


class Leakage(Record):
    """The scored episodes that the training set also holds, or whose scene it holds."""

    duplicates: int
    same_scene: int
    mse_leaked: Figure | None
    mse_clean: Figure | None


class Imagined(Record):
    """One measure of a world action model's future, at each offset."""

    label: str
    offsets: tuple[int, ...]
    predicted: tuple[float | None, ...]
    copied: tuple[float | None, ...]
    """The same measure for a future that repeats the present."""


class OfflineResult(LayerResult):
    """One policy on one dataset. Errors are in the dataset's units."""

    kind: ClassVar[str] = "offline"

    policy: str
    record: PolicyRecord
    dataset: DatasetRecord
    horizon: int
    mse: float
    by_dimension: tuple[float, ...]
    by_horizon: tuple[float, ...]
    baselines: dict[str, float]
    figures: dict[str, Figure]
    """Every summary figure, "mse" among them, under names that are the same for each policy."""

    training: DatasetRecord | None = None
    """None where nothing was held out, so that the figures may be training error."""
    episodes: int | None = None
    frames: int | None = None
    """Those that were scored."""
    policy_errors: int = 0
    """Frames at which the policy gave no usable chunk. No figure includes them."""
    dimensions: tuple[Dimension, ...] = ()
    mae_by_horizon: tuple[float, ...] = ()
    baselines_by_horizon: dict[str, tuple[float, ...]] = {}
    segments: dict[str, Segment] = {}
    """Of "all", "moving" and "still", those that have frames."""
    gripper: tuple[GripperTiming, ...] = ()
    modes: Modes | None = None
    leakage: Leakage | None = None
    imagined: dict[str, Imagined] = {}
    references: dict[str, float] = {}
    """What some of `figures` are read against: the recording's own, or copying the last frame's."""

    @property
    def terms(self) -> Hashable:
        """Equal where two results scored the same numbers, so that their errors compare."""
        data, frames = self.dataset, (self.frames or 0) + self.policy_errors
        names = tuple(each.name for each in self.dimensions)
        return data.revision, data.split, data.episodes, frames, self.horizon, names
