"""What an environment's methods must return, as a run and `check_environment` both demand it."""

from __future__ import annotations

import numpy as np

from robotrial.core.environment import Scene
from robotrial.core.errors import InputError
from robotrial.core.spec import Array, Spec


def checked_scene(scene: object) -> Scene:
    """Of what `reset` gave."""
    if not isinstance(scene, Scene | None):
        raise InputError(f"`reset` must return a Scene or None, not a {type(scene).__name__}.")
    return scene or Scene()


def checked_state(state: Array, spec: Spec) -> Array:
    """Of what `state` gave."""
    state = np.asarray(state)
    if state.ndim != 1:
        raise InputError(f"`state` must return a 1-D float array, not one of shape {state.shape}.")
    if spec.state is not None and len(state) != spec.state.size:
        raise InputError(
            f"`state` has {len(state)} numbers, but must always have {spec.state.size}."
        )
    return state
