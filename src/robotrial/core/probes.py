"""The results of probing a world action model. Every interval is 95%, and resamples trials."""

from __future__ import annotations

from typing import ClassVar, Literal, NamedTuple

from robotrial.core.layers import LayerResult
from robotrial.core.records import Record
from robotrial.core.world import Coupling


class Measure(NamedTuple):
    label: str
    unit: Literal["share", "px", "m", "dB", ""]
    better: Literal["lower", "higher"]


MEASURES = {
    "moved_right": Measure("Moved objects placed right", "share", "higher"),
    "moved_lost": Measure("Moved objects lost", "share", "lower"),
    "moved_frozen": Measure("Moved objects frozen", "share", "lower"),
    "moved_error": Measure("Position error, moved objects", "px", "lower"),
    "moved_overlap": Measure("Mask overlap, moved objects", "share", "higher"),
    "contacts": Measure("Contact events right", "share", "higher"),
    "object_lost": Measure("Objects lost", "share", "lower"),
    "object_error": Measure("Position error, all objects", "px", "lower"),
    "object_overlap": Measure("Mask overlap, all objects", "share", "higher"),
    "state_moved_right": Measure("Moved objects placed right (states)", "share", "higher"),
    "state_moved_lost": Measure("Moved objects lost (states)", "share", "lower"),
    "state_moved_frozen": Measure("Moved objects frozen (states)", "share", "lower"),
    "state_moved_error": Measure("Position error, moved objects (states)", "m", "lower"),
    "state_contacts": Measure("Contact events right (states)", "share", "higher"),
    "state_object_lost": Measure("Objects lost (states)", "share", "lower"),
    "state_object_error": Measure("Position error, all objects (states)", "m", "lower"),
    "state_gaps": Measure("Error in distances between things", "m", "lower"),
    "state_error": Measure("State error", "", "lower"),
    "latent_error": Measure("Latent error", "", "lower"),
    "moving_psnr": Measure("PSNR, moving regions", "dB", "higher"),
    "moving_ssim": Measure("SSIM, moving regions", "", "higher"),
    "psnr": Measure("PSNR", "dB", "higher"),
    "ssim": Measure("SSIM", "", "higher"),
}
"""Those that say most come first. docs/world.md defines each."""

CausalVerdict = Literal[
    "uses_future", "sensitive", "no_effect", "no_path", "undecided", "not_supported"
]
CAUSAL_WORDS = {
    "uses_future": "acts from its future",
    "sensitive": "sensitive to its future",
    "no_effect": "measured, no effect",
    "no_path": "no path by design",
    "undecided": "undecided",
    "not_supported": "not supported",
}


def amount(value: float, unit: str) -> str:
    """A measure's value as text."""
    return f"{value:.0%}" if unit == "share" else f"{float(f'{value:.3g}'):g} {unit}".strip()


class Mean(Record):
    """The interval is None where fewer than five trials had anything to add."""

    value: float
    interval: tuple[float, float] | None = None


class Score(Record):
    """One of `MEASURES`, for the model and for copying the last real frame or state."""

    measure: str
    horizon: int | None
    """Control steps ahead; None for all horizons together."""
    model: Mean | None
    copying: Mean | None
    gain: Mean | None
    """The paired difference, signed so that above 0 is better than copying."""
    trials: int
    count: int
    """Frames, objects or events."""

    @property
    def beats_copying(self) -> bool:
        return bool(self.gain and self.gain.interval and self.gain.interval[0] > 0)


class FinderError(Record):
    """How the finder does on true frames, brought down to the size of the imagined ones."""

    name: str
    camera: str
    objects: tuple[str, ...]
    frames: int
    missed: Mean | None
    """The share of objects, found in the full frame, that are not found at that size."""
    shift_px: Mean | None
    """How far the rest move."""
    error_px: Mean | None
    """From the simulator's own positions, where it gives them."""


class Quality(Record):
    """The imagined future against what the executed actions really led to."""

    sentence: str
    headline: str | None
    """The measure by which models are ranked."""
    scores: tuple[Score, ...]
    finder: FinderError | None
    not_measurable: tuple[str, ...]
    """Each names what is missing, and why."""

    def pooled(self, measure: str | None) -> Score | None:
        return next((s for s in self.scores if (s.measure, s.horizon) == (measure, None)), None)


class Success(Record):
    """Closed-loop trials under one condition, and the paired difference from its control."""

    condition: str
    trials: int
    successes: int
    interval: tuple[float, float] | None
    difference: float | None = None
    difference_interval: tuple[float, float] | None = None
    p_value: float | None = None
    verdict: str | None = None


class Modes(Record):
    """Joint and action-only inference on the same starts, under one condition."""

    joint: Success
    action_only: Success


class ActionQuality(Record):
    sentence: str
    modes: tuple[Modes, ...]
    """Nominal first. Empty for a model with no action-only mode."""


class Intervention(Record):
    """What one of `core.world.TREATMENTS` does, with the noise held fixed."""

    treatment: str
    status: Literal["changes", "no_effect", "not_supported", "not_measurable"]
    change: Mean | None = None
    """Root mean square over the actions, each dimension in its own standard deviations."""
    largest: float | None = None
    against_seeds: float | None = None
    """As a multiple of the change that another seed makes."""
    success: Success | None = None


class Reach(Record):
    """How much was tried, and so what effect could have gone unseen."""

    trials: int
    calls: int
    least_change: float
    """The mean change that counts as an effect, above the model's own unsteadiness."""
    least_share: float
    """An effect at fewer than this share of calls may have met none of those tried (95%)."""


class CausalUse(Record):
    sentence: str
    verdict: CausalVerdict
    declared: Coupling | None
    seed_spread: Mean | None
    toward_donor: Mean | None
    """The share of the difference between two donors' actions that comes with their futures."""
    donors: Literal["real", "imagined"] | None
    interventions: tuple[Intervention, ...]
    reach: Reach | None
    """None if no treatment could be tried."""


class Setting(Record):
    """One way to run the model. Latency is timed by robotrial, with no trial running."""

    name: str
    axis: str | None
    level: int | None
    p50_ms: float
    p95_ms: float
    calls: int
    cost: dict[str, float]
    """The means of what the model reports of a call."""
    success: Success | None


class Efficiency(Record):
    sentence: str
    settings: tuple[Setting, ...]
    """The default first."""


class DriftCurve(Record):
    """One measure against depth. Copying holds the last real frame from before the dream."""

    measure: str
    real_fed: tuple[Score, ...]
    own_fed: tuple[Score, ...]
    useful_steps: int | None
    """How far ahead its own predictions are shown to beat copying; None if not measured."""
    horizon: int | None
    """The first number of steps at which they are not; None if that was never reached."""


class Drift(Record):
    sentence: str
    curves: tuple[DriftCurve, ...]


class Clip(Record):
    """An MP4 in the result's folder: real on the left, imagined on the right."""

    file: str
    trial: int
    fed: Literal["real", "own"]


class WorldResult(LayerResult):
    """One model on all five dimensions."""

    kind: ClassVar[str] = "world"

    policy: str
    abilities: tuple[str, ...]
    offsets: tuple[int, ...]
    trials: int
    """The nominal trials that were followed."""
    quality: Quality
    actions: ActionQuality
    causal: CausalUse
    efficiency: Efficiency
    drift: Drift
    clips: tuple[Clip, ...] = ()
