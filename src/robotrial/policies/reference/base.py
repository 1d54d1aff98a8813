"""What all reference policies share: the action layout, and weights that identify them."""

from __future__ import annotations

from pathlib import Path
from typing import ClassVar

import numpy as np

from robotrial.core.errors import InputError
from robotrial.core.policy import Observation
from robotrial.core.spec import Array, Image, Layout, Part, Spec
from robotrial.policies.reference.motion import HAND
from robotrial.policies.reference.network import SHIPPED, Weights

ACTION = Layout.of(
    Part("position", 3, "0.02 m", "delta"),
    Part("yaw", 1, "0.15 rad", "delta"),
    Part("gripper", 1, mode="absolute", gripper="high_closes"),
    limit=1.0,
)


class Reference:
    """Loads weights/`name`.npz, or the checkpoint that is given."""

    name: ClassVar[str]
    # No state or frame size is declared: it reads the state's first numbers, and resizes frames.
    spec: ClassVar[Spec] = Spec(action=ACTION, control_hz=20.0)
    cameras: ClassVar[tuple[str, ...]] = ("front",)
    stateless: ClassVar[bool] = True

    def __init__(self, checkpoint: str | Path | None = None) -> None:
        self.checkpoint = Path(checkpoint or SHIPPED / f"{self.name}.npz")
        self.weights = Weights.load(self.checkpoint)
        self.factors = dict(self.weights.factors)

    def reset(self, seed: int) -> None:
        """There is nothing to forget."""

    def state(self, observation: Observation, size: int = HAND) -> Array:
        """The first `size` numbers of the state."""
        state = np.asarray(observation.state, dtype=np.float64)
        if state.ndim != 1 or len(state) < size:
            raise InputError(
                f"reference:{self.name} reads the first {size} numbers of tabletop's state, "
                f"but was given a state of shape {state.shape}."
            )
        return state[:size]

    def frame(self, observation: Observation) -> Image:
        if "front" not in observation.images:
            raise InputError(
                f"reference:{self.name} needs tabletop's 'front' camera, but was given: "
                f"{', '.join(observation.images) or 'none'}."
            )
        frame = np.asarray(observation.images["front"])
        if frame.dtype != np.uint8 or frame.shape[2:] != (3,):
            raise InputError(
                f"reference:{self.name} needs frames of height × width × 3 in uint8, "
                f"but was given {frame.shape} in {frame.dtype}."
            )
        return frame
