"""The policy protocol, and what a policy is shown."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from robotrial.core.spec import Array, Image


@dataclass(frozen=True)
class Calibration:
    """A pinhole camera in the OpenCV convention: x right, y down, z forward."""

    intrinsics: Array
    """3 × 3, in pixels."""
    camera_to_world: Array
    """4 × 4, in metres."""


@dataclass(slots=True)
class Observation:
    """What a policy sees at one step. Its arrays are the policy's to keep or change."""

    state: Array
    images: Mapping[str, Image] = field(default_factory=dict)
    instruction: str = ""
    step: int = 0
    task: str = ""
    raw: Any = None
    """The source's own observation, for a policy that declares `privileged`."""
    history: tuple[Observation, ...] = ()
    """For `history = n` above 1: the last n steps, oldest first, padded with the first step."""
    depth: Mapping[str, Array] = field(default_factory=dict)
    calibration: Mapping[str, Calibration] = field(default_factory=dict)


@dataclass(frozen=True)
class Future:
    """What a model imagines, in whichever forms it has. Axis 0 of every array is time."""

    offsets: tuple[int, ...]
    """Control steps from now, ascending and above 0: one for each entry of axis 0."""
    latent: Array | None = None
    """In the model's own terms. Where there is one, it is what an injected future is read from."""
    images: Mapping[str, Array] = field(default_factory=dict)
    """By camera: time × height × width × 3, uint8. The size may differ from the camera's."""
    states: Array | None = None
    """Laid out like `Observation.state`."""


@dataclass(frozen=True)
class Prediction:
    """Actions, with what the model imagined and what that cost."""

    actions: Array
    future: Future | None = None
    cost: Mapping[str, float] = field(default_factory=dict)


class Policy(Protocol):
    """Turns observations into actions. A plain function of the observation is a policy too.

    Optional attributes:
        cameras: the names it needs; `()` for none. Default: all.
        depth: the cameras whose depth and calibration it needs.
        history: how many consecutive steps it needs in `Observation.history`.
        action_steps: how many actions of a chunk to execute, unless the study says.
        spec: the `Spec` that it was built for, which is checked against the environment's.
        privileged: it reads `Observation.raw`.
        stateless: it remembers nothing between calls, so trials may share one copy.
        factors: what it knows of itself (model, data, training_steps, …).
        checkpoint: the file or folder that holds its weights.

    Optional methods:
        act_batch(observations): one answer for each. It implies `stateless`.
        observe(observation, executed): called on every step, before any `act` of that step, with
            the action executed just before it (None at first).
        close(): release connections and devices.
    """

    def reset(self, seed: int) -> None:
        """Forget the last trial. Draw all randomness of the next from `seed`."""

    def act(self, observation: Observation) -> Array | Prediction:
        """One action, shaped (dims,), or a chunk, shaped (steps, dims)."""
