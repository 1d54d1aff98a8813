"""Notices when MuJoCo's physics has blown up."""

from __future__ import annotations

import functools
from typing import Any

from robotrial.core.errors import PolicyFault

BLOWN_UP = "The actions made the physics unstable."


def require_stable(data: Any) -> None:
    """MuJoCo answers a blow-up by putting the scene back and going on, and only counts it."""
    if any(data.warning.number[_blow_up_warnings()].tolist()):
        raise PolicyFault(BLOWN_UP)


@functools.cache
def _blow_up_warnings() -> slice:
    from mujoco import mjtWarning

    return slice(int(mjtWarning.mjWARN_BADQPOS), int(mjtWarning.mjWARN_BADQACC) + 1)
